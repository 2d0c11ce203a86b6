"""Repairs programs from CodeScope's code-repair records, and scores the outcome."""

from __future__ import annotations

import ast
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import mean
from time import monotonic
from typing import Any, NamedTuple

from ...common.events import Observer
from ...common.records import text_field
from .mending import Help, Mending, diff_lines
from .oracle import Oracle, all_pass


class Record(NamedTuple):
    uid: str
    language: str
    difficulty: str
    description: str = ""
    source: str = ""
    cases: Sequence[dict[str, Any]] = ()

    @property
    def is_python(self) -> bool:
        return self.language.lower().startswith(("python", "pypy"))


def record_of(data: dict[str, Any]) -> Record:
    record = Record(str(data["src_uid"]), text_field(data, "lang"), str(data.get("difficulty", "")))
    if not record.is_python:
        return record
    cases = data["testcases"]
    cases = ast.literal_eval(cases) if isinstance(cases, str) else cases
    if not cases:
        raise ValueError("it has no test")
    source = text_field(data, "source_code")
    description = str(data.get("description") or "")
    return record._replace(description=description, source=source, cases=list(map(_case, cases)))


def _case(case: dict[str, Any]) -> dict[str, Any]:
    given, wanted = case["input"], case["output"]
    given = given[0] if isinstance(given, list) and given else given
    wanted = [wanted] if isinstance(wanted, str) else wanted
    if not all(isinstance(text, str) for text in (given, *wanted)):
        raise TypeError("a test's input or output is not text")
    return {"input": given.replace("\r\n", "\n"), "output": wanted}


def repair_record(
    record: Record, python: str, helped: Help, tries: int, observer: Observer, seconds: float
) -> dict[str, Any]:
    """Edits give the same patch every time, so only a model is tried more than once."""
    deadline = monotonic() + seconds
    helped = helped._replace(spec=helped.spec or record.description)
    with (
        tempfile.TemporaryDirectory() as empty,
        closing(Oracle(python, empty, cases=record.cases)) as oracle,
    ):
        mending = Mending(record.source, oracle, observer, deadline)
        passes = all_pass(mending.results)
        share = 0.5 if helped.model.model else 1
        by_edits = [] if passes else mending.by_edits(deadline - (1 - share) * seconds)
        asks = bool(helped.model.model) and not (passes or by_edits)
        attempts = [mending.by_model(helped) if asks else by_edits for _ in range(tries)]
    patches = [found[0] if found else None for found in attempts]
    return {
        "src_uid": record.uid,
        "difficulty": record.difficulty,
        "outcomes": [result.outcome for result in mending.results],
        "already_passes": passes,
        "fixed": [patch is not None for patch in patches],
        "sizes": [patch.size for patch in patches if patch],
        "patches": ["".join(diff_lines(record.source, p.source, record.uid)) for p in patches if p],
    }


def scores(results: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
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
