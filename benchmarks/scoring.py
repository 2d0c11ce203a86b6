"""Scores written test files: real pytest under SlipCover, as the published figures were."""

import json
import os
import tokenize
from collections import defaultdict
from pathlib import Path
from typing import Any

from .confine import Jail
from .results import Score
from .subjects import HERE

# A suite takes about a second; this only ends a hang.
SUITE_TIMEOUT = 120
NO_SUITE = "no suite"
# Runs lie inside this repository, whose pytest settings must not apply to them.
ISOLATED = ("-c", os.devnull, "--rootdir", ".", "--confcutdir", ".")
PYTEST_OPTIONS = ("-q", "--tb=short", "-p", "no:cacheprovider")


def score(jail: Jail, folder: Path, python: Path, source: Path, *, strict: bool) -> Score:
    """Score the tests in `folder`/out against `source`, and leave missing.txt beside them."""
    if not any((folder / "out").glob("test_*.py")):
        return Score(problem=NO_SUITE)
    result = folder / "score.json"
    result.unlink(missing_ok=True)
    script = [python, HERE / "inside" / "measure.py", source, result]
    command = [*script, "out", *ISOLATED, *PYTEST_OPTIONS]
    finished = jail.run(folder, command, log=folder / "score.log", timeout=SUITE_TIMEOUT)
    if not result.exists():
        return Score(failing=1, problem="suite hung" if finished.killed else "suite crashed")
    judged = judge(json.loads(result.read_text()), strict=strict)
    if judged.measured:
        with tokenize.open(source) as file:
            (folder / "missing.txt").write_text(annotate(file.read(), judged), encoding="utf-8")
    return judged


def judge(measured: dict[str, Any], *, strict: bool) -> Score:
    """Turn what inside/measure.py saw into a score.

    When `strict`, one failing test voids the suite, even if it was marked as expected to fail.
    Otherwise whatever ran counts, which is to the other tool's advantage.
    """
    failing = measured["failed"] + (measured["xfailed"] if strict else 0)
    file = measured["file"] or {}
    percent = file["summary"]["percent_covered"] if file else 0.0
    problem = ""
    if strict and failing:
        problem = "failing tests"
    elif measured["status"] not in (0, 1) or not measured["tests"]:
        problem = "suite did not run"
    elif not file:
        problem = "module never imported"
    return Score(
        coverage=0.0 if problem else percent,
        measured=percent,
        tests=measured["tests"],
        failing=failing,
        xfailed=measured["xfailed"],
        accidental=measured["accidental"],
        problem=problem,
        missing_lines=file.get("missing_lines", []),
        missing_branches=file.get("missing_branches", []),
    )


def annotate(source: str, judged: Score) -> str:
    """The source, with `!!` before lines never run and `??` before those with a branch untaken."""
    missing = set(judged.missing_lines)
    untaken = defaultdict(list)
    for start, end in judged.missing_branches:
        untaken[start].append(str(end or "exit"))
    lines = []
    # Not splitlines(), which also breaks at form feeds and would shift the numbers.
    for number, text in enumerate(source.removesuffix("\n").split("\n"), 1):
        if number in missing:
            lines.append(f"!! {number:4} {text}")
        elif number in untaken:
            lines.append(f"?? {number:4} {text}  # never to {', '.join(untaken[number])}")
        else:
            lines.append(f"   {number:4} {text}")
    return "\n".join(lines) + "\n"
