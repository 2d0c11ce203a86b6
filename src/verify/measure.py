"""coverage.py, watching the written tests. Every figure that the user sees comes from here."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, TypedDict

if TYPE_CHECKING:
    from coverage import Coverage, CoverageData
    from coverage.results import Analysis

RUNGS = (1, 2, 3, 4, 5)
CORE_OPTION_SINCE = (7, 9)
Arc = tuple[int, int]


class _Details(TypedDict, total=False):
    by_rung: dict[str, float]
    clean: float  # the percentage by the clean tests alone
    not_clean: tuple[list[int], list[list[int]]]  # the lines and branches that those miss
    needed: dict[str, list[list[int]]]  # those of them that each unclean test reaches, if any
    tests_by_line: dict[str, tuple[int, str]]  # the first to run it, and its rung


class Figures(_Details):
    percent: float
    lines: int
    covered_lines: int
    branches: int
    covered_branches: int
    missing_lines: list[int]
    missing_branches: list[list[int]]
    statements: list[int]
    arcs: list[tuple[int, int]]


class Counting(NamedTuple):
    """What the project's own settings for coverage.py leave out."""

    excluded: Sequence[str] = ()  # patterns of lines; if there are none, coverage.py's own apply
    partial: Sequence[str] = ()  # of branches that need not go both ways
    omitted: Sequence[str] = ()  # of files

    def apply_to(self, coverage: Coverage) -> None:
        for option, patterns in zip(("exclude_lines", "partial_branches"), self, strict=False):
            if patterns:
                coverage.set_option(f"report:{option}", list(patterns))


class Meter:
    def __init__(self, path: str, counting: Counting, imported: Collection[Arc] = ()) -> None:
        """`path` may be a folder, ending in a slash. `imported` is what an earlier meter saw."""
        import coverage  # only now, since it may have been lent

        self._path, self._imported = path, imported
        self._context = ""
        pattern = re.sub(r"[\[\]*]", "?", path) + "*" * path.endswith("/")
        self._coverage = coverage.Coverage(
            data_file=None, branch=True, config_file=False, include=[pattern]
        )
        counting.apply_to(self._coverage)
        # Or it loses track at each `await` of SQLAlchemy's. Only its C tracer can follow those.
        if all(map(find_spec, ("greenlet", "sqlalchemy", "coverage.tracer"))):
            self._coverage.set_option("run:concurrency", ["thread", "greenlet"])
        if coverage.version_info >= CORE_OPTION_SINCE:  # its newest core cannot tell rungs apart
            self._coverage.set_option("run:core", "ctrace")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage.start()

    def hand_over(self) -> dict[str, Collection[Arc]]:
        """Stop, and give what has run so far in each file."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage.stop()
            data = self._coverage.get_data()
        return {file: data.arcs(file) or () for file in data.measured_files()}

    def enter(self, rung: int, test: str = "", is_clean: bool = True) -> None:
        """What runs from now on is a test of this rung."""
        if (context := f"{rung}{'' if is_clean else '!'} {test}") != self._context:
            self._context = context
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._coverage.switch_context(context)

    def prepare(self) -> None:
        """Parse the source once, before the forks: coverage.py would for every figure."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage.stop()  # its own tracer would slow its parser
            reporter = self._coverage._get_file_reporter(self._path)
            reporter.lines()
            reporter.arcs()
            vars(self._coverage)["_get_file_reporter"] = lambda path: reporter
            self._coverage.start()
        self._tracer = sys.gettrace()
        sys.settrace(None)

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Once it is prepared, it sees nothing else: tracing pytest itself is most of the cost."""
        sys.settrace(self._tracer)
        try:
            yield
        finally:
            sys.settrace(None)

    def figures(self, by_test: bool) -> Figures:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage.stop()
            data = self._coverage.get_data()
            if self._imported:
                data.set_context("")
                data.add_arcs({os.path.realpath(self._path): self._imported})
            # The public reports would read and parse the source again for each rung.
            whole = self._coverage._analyze(self._path)
            figures, by_rung = figures_of(whole, data), {}
            if by_test:
                found = data.contexts_by_lineno(whole.filename).items()
                firsts = {line: min(each).partition(" ") for line, each in found if "" not in each}
                figures["tests_by_line"] = {
                    str(line): (int(kind[0]), test) for line, (kind, _, test) in firsts.items()
                }
            measured = {context[:1] for context in data.measured_contexts()}
            for rung in RUNGS:
                if rung == 1 or str(rung) in measured:
                    data.set_query_contexts(["^$", f"^[1-{rung}]"])
                    percent = self._coverage._analyze(self._path).numbers.pc_covered
                by_rung[str(rung)] = percent
            data.set_query_contexts(["^$", r"^\d "])
            clean = figures_of(self._coverage._analyze(self._path), data)
            figures["not_clean"] = clean["missing_lines"], clean["missing_branches"]
            figures["needed"] = dict(self._needed(whole, data, missing(clean) - missing(figures)))
        return {**figures, "by_rung": by_rung, "clean": clean["percent"]}

    def _needed(
        self, whole: Analysis, data: CoverageData, left: set[object]
    ) -> Iterator[tuple[str, list[list[int]]]]:
        reporter = self._coverage._get_file_reporter(self._path)
        for context in data.measured_contexts() if left else ():
            kind, _, test = context.partition(" ")
            if kind.endswith("!") and test:
                data.set_query_context(context)
                lines = reporter.translate_lines(data.lines(whole.filename) or [])
                arcs = reporter.translate_arcs(data.arcs(whole.filename) or [])
                reached = [[line] for line in lines if line in left]
                if reached := reached + [list(arc) for arc in arcs if arc in left]:
                    yield test, reached


def missing(figures: Figures) -> set[object]:
    return {*figures["missing_lines"], *map(tuple, figures["missing_branches"])}


def figures_of(analysis: Analysis, data: CoverageData) -> Figures:
    numbers, branches = analysis.numbers, analysis.missing_branch_arcs()
    return {
        "percent": numbers.pc_covered,
        "lines": numbers.n_statements,
        "covered_lines": numbers.n_executed,
        "branches": numbers.n_branches,
        "covered_branches": numbers.n_executed_branches,
        "missing_lines": sorted(analysis.missing),
        "missing_branches": sorted([a, b] for a, ends in branches.items() for b in ends),
        "statements": sorted(analysis.statements),
        "arcs": data.arcs(analysis.filename) or [],
    }


def unreached(figures: Figures) -> Figures:
    """The same module's figures when no test so much as imports it."""
    percent = 0.0 if figures["lines"] else 100.0
    return {
        **figures,
        "percent": percent,
        "by_rung": dict.fromkeys(map(str, RUNGS), percent),
        "clean": percent,
        "not_clean": (figures["statements"], figures["missing_branches"]),
        "covered_lines": 0,
        "covered_branches": 0,
        "missing_lines": figures["statements"],
        "arcs": [],
    }
