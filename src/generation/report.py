"""What a run achieved, and its form as JSON. docs/cli.md describes each field."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from ..campaign.supervisor import Moment, last_gain
from ..common.events import Observer
from ..instrument.mutants import Fault
from ..llm_client.summary import ModelSummary
from ..search.link import BUDGET_SPENT, FROM_DESCENDANT, FROM_SEARCH, FROM_SEED, Obstacle, Progress
from ..suite.score import Score
from ..upkeep.changes import Change
from ..upkeep.keeper import Upkeep
from ..verify.verification import Verified
from .details import Details
from .gaps import Gap, uncovered
from .untested import Untested

REPORT_VERSION = 1  # rises when a field is removed or changes its meaning
DIGITS = 3
BRIEF_SEARCH_SECONDS = 2.0  # too short to have tried every means, however little it found
STALLED_PROMISE = 0.2  # of what is left: a restart may still find some of it
CAUGHT, SHOWN = "a new test catches it", "an input shows it"
NOT_SHOWN = "no input showed it"  # so it may change nothing


class Crash(NamedTuple):
    exception: str
    message: str
    line: int
    source: str
    kind: str
    traceback: str
    likely: bool = True  # to be a bug, and not a misuse
    expected: str = ""  # the check that fails, or the call
    came: str = ""
    reason: str = ""  # why the code is to blame
    tests: Sequence[str] = ()  # in the findings' file, all of this cause

    @property
    def said(self) -> str:
        if not self.expected:
            return f"{self.exception}: {self.message}"
        return f"{self.reason}. Expected: {self.expected}. Came: {self.came}"


@dataclass
class ModuleResult:
    module: str
    source: Path
    import_root: Path
    file: Path | None  # None if there was nothing to add to the existing tests
    changed: bool
    suite: Verified
    coverage_before: float | None  # by the existing tests
    score: Score | None
    stop_reason: str
    progress: Progress
    timeline: list[Moment]
    startup_seconds: float
    search_seconds: float
    seconds: float
    restarts: int
    layers: list[str]
    llm: ModelSummary
    findings: list[Crash]
    findings_file: Path | None
    changed_lines: frozenset[int] | None  # with --diff
    details: Details | None
    upkeep: Upkeep = field(default_factory=Upkeep)
    score_before: Score | None = None  # of the tests that were there before the run
    bred: int = 0  # rows and functions that were added as variants of authored tests
    missed: list[Gap] = field(default_factory=list)
    unconfined: dict[str, str] = field(default_factory=dict)  # the owner's tests, each with why
    unjudged: list[int] = field(default_factory=list)  # the lines of the functions that those enter
    withheld: list[int] = field(
        default_factory=list
    )  # lines whose tests would pin a disputed result
    blocked: dict[str, int] = field(default_factory=dict)  # uncovered goals, by function
    obstacles: dict[str, Obstacle] = field(default_factory=dict)  # likewise
    unwritten: set[str] = field(default_factory=set)  # functions that only nonsense got further in
    clean_timeline: list[tuple[float, float]] = field(default_factory=list)  # seconds, percentage
    stages: dict[str, float] = field(default_factory=dict)  # seconds
    unverified: str = ""  # why its file could not be run under the project's own pytest
    is_omitted: bool = False  # by the project's settings for coverage.py, and so from the gates

    def follow(self, earlier: ModuleResult) -> None:
        """Take in the same module's first turn."""
        if not self.changed:
            self.changed, self.suite, self.score = earlier.changed, earlier.suite, earlier.score
        self.score, self.score_before = self.score or earlier.score, earlier.score_before
        self.bred += earlier.bred
        first, second = earlier.upkeep, self.upkeep
        added = [test for test in (*first.added, *second.added) if test not in second.replaced]
        replaced = [test for test in (*first.replaced, *second.replaced) if test not in first.added]
        self.upkeep = first._replace(added=added, replaced=replaced)
        done, offset = earlier.progress, earlier.search_seconds
        later = [m._replace(seconds=m.seconds + offset) for m in self.timeline]
        reached = max((moment.coverage for moment in earlier.timeline), default=0)
        self.timeline = earlier.timeline + [moment for moment in later if moment.coverage > reached]
        best = max((percent for _, percent in earlier.clean_timeline), default=0)
        cleaner = [(at + offset, percent) for at, percent in self.clean_timeline if percent > best]
        self.clean_timeline = earlier.clean_timeline + cleaner
        self.stages = _merged(earlier.stages, self.stages)
        self.progress = self.progress._replace(
            executions=self.progress.executions + done.executions
        )
        self.search_seconds += offset
        self.seconds += earlier.seconds
        self.llm = _merged(earlier.llm, self.llm)

    @property
    def is_yielding(self) -> bool:
        """Whether its time ran out while it was still finding things, or before it had begun to."""
        last = last_gain(self.timeline, self.clean_timeline) or self.search_seconds
        is_lively = last > self.search_seconds / 2 or self.search_seconds < BRIEF_SEARCH_SECONDS
        return self.stop_reason == BUDGET_SPENT and is_lively

    @property
    def was_gaining(self) -> bool:
        """Unlike `is_yielding`, not if a proper search has found nothing at all."""
        is_brief = self.search_seconds < BRIEF_SEARCH_SECONDS
        return self.is_yielding and (is_brief or bool(self.timeline or self.clean_timeline))

    @property
    def idle_seconds(self) -> float:
        """Of the search, after its last gain."""
        return self.search_seconds - (last_gain(self.timeline, self.clean_timeline) or 0)

    @property
    def promise(self) -> float:
        """What more time might gain, in lines and branches. A clean test counts again."""
        left = self.goals * (200 - self.coverage - self.clean_coverage) / 100
        return left if self.is_yielding else STALLED_PROMISE * left

    @property
    def missed_faults(self) -> dict[str, list[tuple[Fault, str]]]:
        """By function, what the earlier tests miss, or else the new ones, each with its fate."""
        score = self.score_before or self.score
        alive = {each[:3] for each in self.score.survivors} if self.score else None
        found: dict[str, list[tuple[Fault, str]]] = {}
        for fault in score.survivors if score else ():
            is_caught = alive is not None and fault[:3] not in alive
            fate = CAUGHT if is_caught else SHOWN if fault.shown_by else NOT_SHOWN
            found.setdefault(fault.function or self.module, []).append((fault, fate))
        return found

    @property
    def scores(self) -> str:
        """Before and after, if they differ."""
        found = (f"{each.percent:.0f}%" for each in (self.score_before, self.score) if each)
        return " -> ".join(dict.fromkeys(found))

    @property
    def not_covered(self) -> list[str]:
        figures = self.suite.figures
        lines = figures["statements"] if self.changed_lines is None else self.changed_lines
        return uncovered(figures, {*lines} - {*self.unjudged})

    @property
    def likely_findings(self) -> list[Crash]:
        return [finding for finding in self.findings if finding.likely]

    @property
    def coverage(self) -> float:
        return float(self.suite.figures["percent"])

    @property
    def clean_coverage(self) -> float:
        """By the generated tests that are clean."""
        return self.suite.figures.get("clean", 0.0)

    @property
    def coverage_without_rung_5(self) -> float:
        return float(self.suite.figures["by_rung"]["4"])

    @property
    def credit(self) -> dict[str, int]:
        """Lines and branches, by where the first test to cover them came from."""
        return {
            origin: sum(moment.gained for moment in self.timeline if moment.origin == origin)
            for origin in (FROM_SEARCH, FROM_SEED, FROM_DESCENDANT)
        }

    @property
    def goals(self) -> int:
        return int(self.suite.figures["lines"] + self.suite.figures["branches"])


@dataclass
class RunResult:
    seed: int
    modules: list[ModuleResult] = field(default_factory=list)
    failures: list[Failed] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    interrupted: bool = False
    seconds: float = 0.0
    unreached: list[str] = field(default_factory=list)  # modules that the budget had no time for
    untested: list[Untested] = field(default_factory=list)  # every module that got no result
    budget_for_all: int = 0  # seconds that would give each module a turn
    mocks: str = "any"
    has_model: bool = False

    @property
    def llm(self) -> ModelSummary:
        unasked: ModelSummary = {"requests": 0, "accepted": 0}
        return reduce(_merged, (module.llm for module in self.modules), unasked)

    @property
    def counted(self) -> list[ModuleResult]:
        return [module for module in self.modules if not module.is_omitted]

    @property
    def _goals(self) -> int:
        return sum(m.goals for m in self.counted) + sum(each.goals for each in self.untested)

    @property
    def diff_coverage(self) -> float | None:
        """With --diff: the share of changed statements that are covered."""
        if any(each.changed is None for each in self.untested):
            return None
        changed = missed = sum(each.changed or 0 for each in self.untested)
        for module in self.counted:
            if module.changed_lines is None:
                return None
            changed += len(module.changed_lines.intersection(module.suite.figures["statements"]))
            missed += len(module.changed_lines.intersection(module.suite.figures["missing_lines"]))
        return 100 * (1 - missed / changed) if changed else 100.0

    @property
    def coverage(self) -> float:
        total = sum(module.goals for module in self.modules)
        if not total:
            return 100.0 if self.modules else 0.0
        return sum(module.coverage * module.goals for module in self.modules) / total

    @property
    def total_coverage(self) -> float:
        """As `coverage`, with the modules that got no suite counted as uncovered."""
        total = self._goals
        covered = sum(module.coverage * module.goals for module in self.counted)
        return covered / total if total else self.coverage

    @property
    def clean_coverage(self) -> float:
        """Of the same whole as `total_coverage`."""
        total = self._goals
        clean = sum(module.clean_coverage * module.goals for module in self.counted)
        return clean / total if total else self.coverage

    @property
    def score_before(self) -> Score | None:
        """Over all the modules. None if any has no score."""
        scores = [module.score_before for module in self.counted]
        if self.untested or None in scores:
            return None
        known = [each for each in scores if each and each.checked]
        mutants = sum(each.mutants for each in known)  # a sample stands for its whole module
        return Score(mutants, mutants, round(sum(s.mutants * s.percent / 100 for s in known)), [])

    @property
    def basis(self) -> str:
        """What `total_coverage` is a percentage of."""
        count, missing = len(self.counted) + len(self.untested), len(self.untested)
        whole = f"the lines and branches of {count} module{'s' * (count != 1)}"
        return whole + f", {missing} of them with no suite" * bool(missing)


def report_data(result: RunResult) -> dict[str, object]:
    modules = result.modules
    return {
        "version": REPORT_VERSION,
        "seed": result.seed,
        "coverage": round(result.coverage, DIGITS),
        "total_coverage": round(result.total_coverage, DIGITS),
        "diff_coverage": result.diff_coverage and round(result.diff_coverage, DIGITS),
        "executions": sum(module.progress.executions for module in modules),
        "startup_seconds": round(sum(module.startup_seconds for module in modules), DIGITS),
        "search_seconds": round(sum(module.search_seconds for module in modules), DIGITS),
        "seconds": round(result.seconds, DIGITS),
        "interrupted": result.interrupted,
        "sandbox": {"layers": modules[0].layers if modules else []},
        "llm": result.llm,
        "modules": [_module_data(module) for module in modules],
        "failures": [{"module": each.module, "reason": each.reason} for each in result.failures],
        "unreached": result.unreached,
        "warnings": result.warnings,
    }


def _module_data(result: ModuleResult) -> dict[str, object]:
    suite, figures = result.suite, result.suite.figures
    return {
        "module": result.module,
        "source": str(result.source),
        "file": result.file and str(result.file),
        "changed": result.changed,
        "tests": suite.tests,
        "added": list(result.upkeep.added),
        "replaced": list(result.upkeep.replaced),
        "behaviour_changes": [
            *(_change_data(c, "updated" if c.edits else "removed") for c in result.upkeep.accepted),
            *(_change_data(change, "failing") for change in result.upkeep.changes),
        ],
        "coverage_before": result.coverage_before and round(result.coverage_before, DIGITS),
        "mutation_before": result.score_before and _score_data(result.score_before),
        "bred": result.bred,
        "missed": [gap._asdict() for gap in result.missed],
        "unconfined_tests": result.unconfined,
        "unjudged_lines": result.unjudged,
        "mutation": result.score and _score_data(result.score),
        "coverage": round(result.coverage, DIGITS),
        "clean_coverage": round(result.clean_coverage, DIGITS),
        "coverage_without_rung_5": round(result.coverage_without_rung_5, DIGITS),
        "coverage_by_rung": {rung: round(pct, DIGITS) for rung, pct in figures["by_rung"].items()},
        "lines": figures["lines"],
        "covered_lines": figures["covered_lines"],
        "branches": figures["branches"],
        "covered_branches": figures["covered_branches"],
        "paths": result.progress.paths,
        "missing_lines": figures["missing_lines"],
        "missing_branches": figures["missing_branches"],
        "stop_reason": result.stop_reason,
        "discovery_estimate": result.progress.discovery_estimate,
        "executions": result.progress.executions,
        "plateaus": result.progress.plateaus,
        "restarts": result.restarts,
        "search_seconds": round(result.search_seconds, DIGITS),
        "seconds": round(result.seconds, DIGITS),
        "stages": {stage: round(seconds, DIGITS) for stage, seconds in result.stages.items()},
        "verification": {
            "runs": suite.runs,
            "unverified": result.unverified or None,
            "dropped_tests": suite.dropped_tests,
            "dropped_checks": suite.dropped_checks,
        },
        "findings": [finding._asdict() for finding in result.findings],
        "findings_file": result.findings_file and str(result.findings_file),
        "llm": result.llm,
        "credit": result.credit,
        "timeline": [
            {
                **moment._asdict(),
                "seconds": round(moment.seconds, DIGITS),
                "coverage": round(moment.coverage, DIGITS),
            }
            for moment in result.timeline
        ],
        "clean_timeline": [
            {"seconds": round(seconds, DIGITS), "coverage": round(percent, DIGITS)}
            for seconds, percent in result.clean_timeline
        ],
    }


def _change_data(change: Change, state: str) -> dict[str, object]:
    fields = ("test", "cause", "subject", "call", "before", "now", "is_owners")
    return {**{name: getattr(change, name) for name in fields}, "state": state}


def _score_data(score: Score) -> dict[str, object]:
    survivors = [each._asdict() for each in score.survivors]
    figures = {"score": round(score.percent, DIGITS), "seconds": round(score.seconds, DIGITS)}
    return {**score._asdict(), **figures, "survivors": survivors}


def _merged(first: Any, second: Any) -> Any:
    """Two modules' model summaries as one: numbers add up, and lists are joined."""
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _merged(first.get(key), second.get(key)) for key in first | second}
    if all(type(each) in (int, float) for each in (first, second)):
        return first + second
    if isinstance(first, list) and isinstance(second, list):
        return first + [each for each in second if each not in first]
    return first if second is None else second


class RunObserver(Observer):
    def finished(self, result: ModuleResult, is_alone: bool) -> None:
        """`is_alone` if the run has no other module. A module may finish twice."""


class Failed(NamedTuple):
    module: str
    reason: str
    status: int  # the exit status that it calls for
    is_always_fatal: bool = False  # even if it is only a member of a package that was named
