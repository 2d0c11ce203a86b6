"""The file that an earlier run wrote: it is rerun first, and replaced only for a reason."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from pathlib import Path

from ..common.output import is_ours, read_test_file
from ..testcase.nodes import COLLABORATORS
from ..testcase.write.testfile import COLLABORATOR_COMMENT, UNCLEAN_COMMENT
from ..verify.messages import Job
from ..verify.verification import Verification, Verified
from .gaps import missing

MAX_LISTED = 10
# What gives each rung away in the text of a test or of a fixture that it names.
_SIGNS = {
    4: re.compile(r"\bpatch\b"),
    3: re.compile(r"Mock\(|SimpleNamespace\(|\bclass "),
    2: re.compile(r"\b(tmp_path|monkeypatch)\b"),
}


class BehaviourChanged(Exception):
    """Tests that covsearch wrote for the module no longer pass."""


def previous_text(path: Path) -> str | None:
    return read_test_file(path) if is_ours(path) else None


def rerun(text: str, shown: str, verification: Verification, tick: Callable[[], None]) -> Verified:
    """Raises BehaviourChanged unless every test still passes."""
    suite, failures = verification.rerun(_job(text), tick)
    if suite is not None:
        return suite
    listed = [f"  {test}: {why}" for test, why in list(failures.items())[:MAX_LISTED]]
    listed += [f"  and {len(failures) - MAX_LISTED} more"] * (len(failures) > MAX_LISTED)
    raise BehaviourChanged(
        "\n".join(
            [
                f"Behaviour change: tests in {shown} now fail, so it stays as it is.",
                *listed,
                "Fix the code, or if the change is meant, run again with --update.",
            ]
        )
    )


def is_improved(previous: Verified, suite: Verified) -> bool:
    """Whether the new suite covers something new or covers it cleanly, and no less in all."""
    before, after = missing(previous.figures), missing(suite.figures)
    is_cleaner = suite.figures.get("clean", 0) > previous.figures.get("clean", 100)
    return bool(before - after or is_cleaner) and len(after) <= len(before)


def _job(text: str) -> Job:
    lines = [*text.split("\n"), UNCLEAN_COMMENT, COLLABORATOR_COMMENT]
    mocked_from = lines.index(COLLABORATOR_COMMENT)
    unclean_from = min(lines.index(UNCLEAN_COMMENT), mocked_from)
    functions = {f.name: f for f in ast.parse(text).body if isinstance(f, ast.FunctionDef)}
    rungs = {}
    for name, function in functions.items():
        used = [function, *(functions[a.arg] for a in function.args.args if a.arg in functions)]
        source = "".join(map(ast.unparse, used))
        rung = next((rung for rung, sign in _SIGNS.items() if sign.search(source)), 1)
        rungs[name] = COLLABORATORS if function.lineno > mocked_from else rung
    unclean = [name for name, function in functions.items() if function.lineno > unclean_from]
    return Job(text, rungs, unclean=unclean)
