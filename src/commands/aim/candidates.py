"""A failing test from a bug report in prose, after LIBRO: sample, run, cluster and rank."""

from __future__ import annotations

import ast
import re
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common import output
from ...common.errors import UsageError
from ...common.events import Observer
from ...llm_seed.context import excerpt_at
from ...llm_seed.outline import Outline
from ...model.asking import Model
from ...subject.evidence import definitions
from ...subject.locate import parse_target
from ...testcase import verbatim
from ...testcase.read.recovery import code_blocks, statements
from ...testcase.write.formatting import Formatter
from ...testcase.write.guard import protected
from ...testcase.write.removal import without_protection
from ...verify.opening import opening_for
from ...verify.verification import Verification
from .aiming import AimedCampaign
from .frames import Sources

ASKING_SHARE = 0.75  # of the budget; the rest is for running the candidates
REPLY_TOKENS = 400
REPORT_CHARACTERS = 3000
INSTRUCTION_TOKENS = 1100  # with the report
# A test that fails like this is itself broken.
_BROKEN = ("NameError", "ImportError", "ModuleNotFoundError", "SyntaxError", "UnboundLocalError")
_MISUSE = re.compile(r"(positional|keyword) argument|^AttributeError: module |^fixture ")
_LIBRARY = sys.stdlib_module_names
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_PROMPT = """\
This is from the Python module {module}:

```python
{code}
```

A user has reported this bug:

{report}

Write one short pytest test that shows the bug: it must fail now, and pass once the bug is fixed.
Import what it needs from {module}. Reply with code alone."""


class Candidate(NamedTuple):
    text: str
    failure: str
    alike: int = 1  # candidates that fail the same way


class Sampling(NamedTuple):
    file: Path | None
    ranked: list[Candidate]
    counts: Counter[str]  # of tests: "written", "passing", "broken" and "failing"
    unverified: str


def suspect(report: str, sources: Sources) -> tuple[str, list[str]]:
    """The file that defines most of what the report names, and those definitions."""
    words = set(re.findall(r"\w+", report))
    as_code = set(re.findall(r"\w+(?=[(`])|(?<=[`.])\w+|\w+_\w+", report))
    best: tuple[float, str, list[str]] = (0, "", [])
    for path in sources.files:
        scopes = [scope for scope, _ in definitions(sources.read(path)[1]) if "<" not in scope]
        weights = {
            scope: sum(1 + 3 * (part in as_code) for part in scope.split(".") if part in words)
            for scope in scopes
        }
        named = sorted(filter(weights.get, scopes), key=lambda scope: -weights[scope])
        score = sum(weights[scope] for scope in named[:2]) + 3 * (Path(path).stem in words)
        best = max(best, (score, path, named or scopes), key=lambda each: each[0])
    if not best[0] and len(sources.files) != 1:
        raise UsageError(
            "The report names no function, class or module of this project.\n"
            "Run covsearch from the project's root, or name the code with --source."
        )
    return best[1] or sources.files[0], best[2]


def sample(
    report: str,
    sources: Sources,
    count: int,
    options: RunOptions,
    observer: Observer,
    interrupt: Event,
    began: float,
) -> Sampling:
    path, scopes = suspect(report, sources)
    (target,) = parse_target(path, str(options.project))
    deadline = began + options.budget
    with AimedCampaign(options, target, observer, interrupt, deadline) as campaign:
        target = campaign.target
        digest = zlib.crc32(report.encode(errors="replace"))  # so each report keeps its own file
        stem = f"{output.test_file_stem(target.label)}_report_{digest:08x}"
        file = output.choose(options.output_folder, stem, set(), options.project).path
        verification = campaign.verification(file)
        outline = Outline(campaign.loaded.source)
        focus = next(filter(None, map(outline.named, scopes)), None)
        room = max(options.model.context_tokens - INSTRUCTION_TOKENS, REPLY_TOKENS)
        code = excerpt_at(outline, {}, focus.body if focus else 1, room)
        prompt = _PROMPT.format(module=target.module, code=code, report=report[:REPORT_CHARACTERS])
        with closing(Model(options.model, began + ASKING_SHARE * options.budget)) as model:
            replies = model.answers([prompt] * count, REPLY_TOKENS)
        if model.fault:
            observer.warning(f"The model gave {len(replies)} of {count} replies: {model.fault}.")
        names = campaign.loaded.names
        opening = opening_for(target, file.parent, str(options.project))
        setting = target.module, opening, campaign.loaded.isolation
        formatter = Formatter(options.project, file, observer.warning)
        tests = Counter(
            formatter.format(protected(text, *setting))
            for reply in replies
            for text in _tests_in(reply, target.module, names)
        )
        counts = Counter({"written": tests.total()})
        failing: list[Candidate] = []
        for text, copies in tests.most_common():
            if failing and (monotonic() > deadline or interrupt.is_set()):
                break
            kind, failure = _run(verification, text)
            counts[kind] += copies
            failing += [Candidate(text, failure, copies)] * (kind == "failing")
    ranked = _ranked(failing, report)
    if ranked:
        output.write_test_file(file, ranked[0].text)
    return Sampling(file if ranked else None, ranked, counts, verification.bare_because)


def _tests_in(reply: str, module: str, names: Collection[str]) -> Iterator[str]:
    """A file for each test of the reply, with the imports that the model left out."""
    body = [each for block in code_blocks(reply) for each in statements(block)]
    tests = [each for each in body if isinstance(each, _FUNCTIONS) and each.name.startswith("test")]
    kinds = (ast.Import, ast.ImportFrom, ast.ClassDef, *_FUNCTIONS)
    # A copy of the module's own code would hide the bug, or plant another.
    own = [each for each in body if isinstance(each, kinds) and getattr(each, "name", "") in names]
    rest = [each for each in body if each not in tests and each not in own]
    loose = [each for each in rest if not isinstance(each, kinds)]
    if not tests and loose:
        wrapper = ast.parse("def test_reported_bug(): pass").body[0]
        vars(wrapper)["body"] = loose
        tests, loose = [wrapper], []  # type: ignore[list-item]
    setup = [s for s in rest if isinstance(s, kinds) or (s in loose and isinstance(s, ast.Assign))]
    setup = [s for s in setup if not _is_misimport(s, module, names)]
    for test in tests:
        tree = ast.Module([*setup, test], [])
        free = sorted(verbatim.names_read(tree) - verbatim.names_bound(tree, nested=True))
        top = module.partition(".")[0]
        lines = [f"import {name}" for name in free if name == "pytest" or name in _LIBRARY]
        lines += [f"import {module}"] * (top in free and top not in names)
        lines += [f"from {module} import {n}" for n in free if n in names and n not in _LIBRARY]
        imports = [s for s in setup if isinstance(s, ast.Import | ast.ImportFrom)]
        others = [each for each in (*setup, test) if each not in imports]
        yield "\n".join([*lines, *map(ast.unparse, imports + others)]) + "\n"


def _is_misimport(statement: ast.stmt, module: str, names: Collection[str]) -> bool:
    """Models often guess the module's name. Without the import, the right one is added."""
    if not isinstance(statement, ast.ImportFrom):
        return False
    home = (statement.module or "").partition(".")[0]
    is_known = home in (*_LIBRARY, "pytest", module.partition(".")[0])
    return not is_known and all(alias.name in names for alias in statement.names)


def _run(verification: Verification, text: str) -> tuple[str, str]:
    failures = verification.failures_of(text)
    if failures is None:
        return "broken", ""
    if not failures:
        return "passing", ""
    first = failures[0]
    is_plain = all(failure.stage in ("call", "match") for failure in failures)
    if not is_plain or first.reason.startswith(_BROKEN) or _MISUSE.search(first.reason):
        return "broken", ""
    quoted = first.line and f"AssertionError: {text.splitlines()[first.line - 1].strip()}"
    return "failing", quoted or first.reason.partition("\n")[0]


def _ranked(candidates: list[Candidate], report: str) -> list[Candidate]:
    """The best of each cluster: by agreement with the report, then its size, then brevity."""
    words = set(re.findall(r"\w+", report))

    def agreement(candidate: Candidate) -> tuple[bool, float]:
        exception = candidate.failure.partition(":")[0]
        parts = ast.walk(ast.parse(without_protection(candidate.text)))
        values = [str(p.value) for p in parts if isinstance(p, ast.Constant)]
        quoted = sum(value in words or (len(value) > 1 and value in report) for value in values)
        return exception in words, round(quoted / len(values), 1) if values else 0.0

    clusters: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        key = re.sub(r"""\d+|(['"]).*?\1""", "", candidate.failure)
        clusters.setdefault(key, []).append(candidate)
    best = [
        max(members, key=lambda c: (agreement(c), -len(c.text)))._replace(
            alike=sum(member.alike for member in members)
        )
        for members in clusters.values()
    ]
    return sorted(best, key=lambda c: (agreement(c), c.alike, -len(c.text)), reverse=True)
