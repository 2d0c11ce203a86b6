"""Repairs programs from CodeScope's code-repair records, and scores the outcome."""

from __future__ import annotations

import ast
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import mean
from time import monotonic
from typing import NamedTuple, TypedDict

from ...common.events import Observer
from ...common.records import Json, Record, text_field
from .mending import EDITS_SHARE, Help, Mending, diff_lines
from .messages import Example
from .oracle import Oracle, all_pass

LEAST_SECONDS = 2.0  # that are worth giving to one program


class Program(NamedTuple):
    uid: str
    language: str
    difficulty: str
    description: str = ""
    source: str = ""
    cases: Sequence[Example] = ()

    @property
    def is_python(self) -> bool:
        return self.language.lower().startswith(("python", "pypy"))


class Repair(TypedDict):
    """As the report has it."""

    src_uid: str
    difficulty: str
    outcomes: list[str]  # of the tests, before any patch
    already_passes: bool
    fixed: list[bool]  # at each try
    sizes: list[int]
    patches: list[str]


def program_of(data: Record) -> Program:
    program = Program(
        str(data["src_uid"]), text_field(data, "lang"), str(data.get("difficulty", ""))
    )
    if not program.is_python:
        return program
    cases = data["testcases"]
    cases = ast.literal_eval(cases) if isinstance(cases, str) else cases
    if not cases or not isinstance(cases, list | tuple):
        raise ValueError("it has no test")
    source = text_field(data, "source_code")
    description = str(data.get("description") or "")
    return program._replace(description=description, source=source, cases=list(map(_case, cases)))


def _case(case: Json) -> Example:
    if not isinstance(case, dict):
        raise TypeError("a test has no input and output")
    given, wanted = case["input"], case["output"]
    given = given[0] if isinstance(given, list) and given else given
    outputs: list[Json] = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
    if not isinstance(given, str) or not all(isinstance(text, str) for text in outputs):
        raise TypeError("a test's input or output is not text")
    return Example(given.replace("\r\n", "\n"), list(map(str, outputs)))


def repair_each(
    programs: Sequence[Program],
    python: str,
    helped: Help,
    tries: int,
    observer: Observer,
    deadline: float,
) -> Iterator[Repair]:
    for index, program in enumerate(programs):
        left, waiting = deadline - monotonic(), len(programs) - index
        if left <= 0:
            observer.warning(f"The budget was spent with {waiting} records to go.")
            return
        seconds = max(left / waiting, min(left, LEAST_SECONDS))
        yield _repaired(program, python, helped, tries, observer, seconds)


def _repaired(
    program: Program, python: str, helped: Help, tries: int, observer: Observer, seconds: float
) -> Repair:
    """Edits give the same patch every time, so only a model is tried more than once."""
    deadline = monotonic() + seconds
    helped = helped._replace(spec=helped.spec or program.description)
    with (
        tempfile.TemporaryDirectory() as empty,
        closing(Oracle(python, empty, cases=program.cases)) as oracle,
    ):
        mending = Mending(program.source, oracle, observer, deadline)
        passes = all_pass(mending.results)
        share = EDITS_SHARE if helped.model.model else 1
        by_edits = [] if passes else mending.by_edits(deadline - (1 - share) * seconds)
        asks = bool(helped.model.model) and not (passes or by_edits)
        tried = [mending.by_model(helped) if asks else by_edits for _ in range(tries)]
    patches = [found[0] if found else None for found in tried]
    return {
        "src_uid": program.uid,
        "difficulty": program.difficulty,
        "outcomes": [result.outcome for result in mending.results],
        "already_passes": passes,
        "fixed": [patch is not None for patch in patches],
        "sizes": [patch.size for patch in patches if patch],
        "patches": [
            "".join(diff_lines(program.source, p.source, program.uid)) for p in patches if p
        ],
    }


def scores(results: Sequence[Repair]) -> Iterator[dict[str, str | float | None]]:
    """For each difficulty, then for all. Programs that needed no repair do not count."""
    broken = [result for result in results if not result["already_passes"]]
    levels = sorted({each["difficulty"] for each in broken}, key=lambda level: (len(level), level))
    groups = [(level, [r for r in broken if r["difficulty"] == level]) for level in levels]
    for level, group in [*groups, ("all", broken)] if broken else ():
        sizes = [size for result in group for size in result["sizes"]]
        yield {
            "difficulty": level,
            "programs": len(group),
            "top_k": 100 * mean(any(result["fixed"]) for result in group),
            "avg_k": 100 * mean(mean(result["fixed"]) for result in group),
            "patch_size": mean(sizes) if sizes else None,
        }
