"""What is said about a module once its suite is written."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from textwrap import shorten

from ..campaign.supervisor import FAILED
from ..common.output import shown
from ..generation.report import CAUGHT, NOT_SHOWN, SHOWN, ModuleResult, RunResult
from ..llm_client.summary import ModelSummary
from ..search import link
from ..suite.score import Score
from ..upkeep.admission import FAILS
from .advice import advice
from .text import counted

MAX_LISTED = 12  # the report has them all
MAX_SURVIVORS = 3
MAX_LEFT_OUT = 5
MAX_TRACEBACK_LINES = 4
MAX_MESSAGE_CHARACTERS = 100
_WHY = {
    link.BUDGET_SPENT: "the budget was spent",
    link.EXECUTIONS_SPENT: "--max-executions was reached",
    link.ALL_COVERED: "nothing was left to search for",
    link.SATURATED: "more time was unlikely to find more",
    link.INTERRUPTED: "it was interrupted",
    FAILED: "no worker stayed alive",
}


def module_summary(result: ModuleResult) -> Iterator[tuple[str, str]]:
    """Lines, each with its style."""
    figures = result.suite.figures
    yield from _findings([result])
    yield (
        f"\n{result.module}: {_coverages(result)} by coverage.py "
        f"({figures['covered_lines']}/{figures['lines']} lines, "
        f"{figures['covered_branches']}/{figures['branches']} branches)",
        "bold green",
    )
    if result.coverage_before is not None:
        yield f"  {_percent(result.coverage_before)} by the existing tests alone", ""
    elif result.coverage_without_rung_5 < result.coverage:
        without = _percent(result.coverage_without_rung_5)
        yield f"  {without} without the tests that patch the module's collaborators", ""
    yield f"  {_file(result)}", ""
    yield (
        f"  Searched {counted(result.progress.executions, 'test case')} in "
        f"{result.search_seconds:.1f} s, and stopped because "
        f"{_WHY.get(result.stop_reason, result.stop_reason)}",
        "",
    )
    yield from _early_stop(result)
    yield from _model(result)
    if places := result.not_covered:
        which = "" if result.changed_lines is None else ", of the changed lines"
        yield f"  Not covered{which}: {_some(places)}", "yellow"
    if result.withheld:
        lines = _some(list(map(str, result.withheld)))
        yield f"  No test is written for these until the findings are settled: {lines}", "yellow"
    yield from _mutants(result)
    if others := len(result.findings) - len(result.likely_findings):
        assert result.findings_file is not None
        said = f"{counted(others, 'failing test')} with too little evidence to show"
        yield f"  {said}: {shown(result.findings_file)}", "dim"
    if result.file:
        yield f"  Run: {_command(result.file)}", "dim"


def module_line(result: ModuleResult) -> str:
    """For one module of many."""
    parts = [_coverages(result), counted(result.suite.tests, "test")]
    parts += [f"mutation score {result.scores}"] if result.scores else []
    parts += [counted(len(result.likely_findings), "finding")] if result.likely_findings else []
    where = _why_no_file(result) if result.file is None else shown(result.file)
    if result.file and len(result.upkeep.added) != result.suite.tests:
        where += f" ({_edits(result) if result.changed else 'unchanged'})"
    return f"{result.module}: {', '.join(parts)}; {where}"


def run_summary(result: RunResult) -> Iterator[tuple[str, str]]:
    if not (result.modules or result.failures or result.interrupted):
        yield "No module is left to test after --diff, --exclude and --shard.", ""
    if result.unreached:
        yield f"The budget was spent before {_some(result.unreached)}.", "yellow"
    if result.modules and len(result.modules) + len(result.untested) > 1:
        yield from _findings(result.modules)
        tests = counted(sum(module.suite.tests for module in result.modules), "test")
        files = counted(sum(module.changed for module in result.modules), "file")
        is_alone = all(module.coverage_before is None for module in result.modules)
        clean = f"{_percent(result.clean_coverage)} clean, " * is_alone
        whole = f"{_percent(result.total_coverage)} in all"
        yield f"\n{counted(len(result.modules), 'module')}: {clean}{whole}", "bold green"
        yield f"  Of {result.basis}", ""
        yield f"  {tests}; {files} written in {result.seconds:.1f} s", ""
        if last := next((module for module in result.modules if module.file), None):
            assert last.file is not None
            yield f"Run: {_command(last.file.parent)}", "dim"
    if result.modules and result.diff_coverage is not None:
        yield f"Changed lines run by tests: {_percent(result.diff_coverage)}", "bold"
        yield (
            "New tests expect what the new code does. `covsearch compare` checks that.",
            "dim",
        )
    elif not result.interrupted and result.modules and (lines := list(advice(result))):
        yield "Lines and branches left, by cause:", "yellow"
        yield from ((line, "") for line in lines)


def _findings(modules: Sequence[ModuleResult]) -> Iterator[tuple[str, str]]:
    likely = [(module, each) for module in modules for each in module.likely_findings]
    if not likely:
        return
    files = list({module.findings_file for module, _ in likely if module.findings_file})
    where = shown(files[0].parent if files[1:] else files[0])
    yield f"\n{counted(len(likely), 'finding')}, as failing tests in {where}:", "bold red"
    for module, finding in likely[:MAX_LISTED]:
        said = finding.reason or f"{finding.exception}: {finding.message}"
        yield f"  {module.module}, line {finding.line}: {_cut(said, 3)}", "red"
        if finding.expected:
            yield f"    expected: {_cut(finding.expected, 2)}", ""
            yield f"    came: {_cut(finding.came, 2)}", ""
        for line in finding.traceback.splitlines()[1:-1][-MAX_TRACEBACK_LINES:]:
            yield f"  {line}", "dim"
    if (more := len(likely) - MAX_LISTED) > 0:
        yield f"  and {more} more, which --report lists", ""
    yield "  If one is meant, put `# covsearch: meant` on its line.", "dim"


def _cut(text: str, lines: int = 1) -> str:
    return shorten(text, lines * MAX_MESSAGE_CHARACTERS, placeholder=" ...")


def _file(result: ModuleResult) -> str:
    if result.file is None:
        return f"{_why_no_file(result).capitalize()}, so no file was written"
    tests = counted(result.suite.tests, "test")
    if not result.changed:
        return f"Unchanged: {shown(result.file)}: {tests}, and nothing new found"
    if len(result.upkeep.added) != result.suite.tests:
        return f"Changed {shown(result.file)}: {tests}; {_edits(result)}"
    how = "not verified" if result.unverified else f"passed in {result.suite.runs} pytest runs"
    return f"Wrote {shown(result.file)}: {tests}, {how}"


def _edits(result: ModuleResult) -> str:
    upkeep = result.upkeep
    accepted = {change.test: bool(change.edits) for change in upkeep.accepted}
    counts = {
        "added": len(upkeep.added),
        "updated": sum(accepted.values()),
        "removed": len(accepted) - sum(accepted.values()),
        "replaced by clean ones": len(upkeep.replaced),
    }
    return (
        ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        or "moved to the shared guard"
    )


def _why_no_file(result: ModuleResult) -> str:
    if result.coverage_before is not None or result.changed_lines is not None:
        return "found nothing to add"
    if result.suite.dropped_tests:
        return "no test passed steadily under pytest"
    if result.stop_reason == link.ALL_COVERED:
        return "found no result or public value to check"
    return "found no call that runs and leaves something to check"


def _early_stop(result: ModuleResult) -> Iterator[tuple[str, str]]:
    lines, branches = result.suite.figures.get("not_clean", ([], []))
    left = len(lines) + len(branches)
    is_alone = result.coverage_before is None and not result.llm.get("tests_kept")
    if result.stop_reason == link.SATURATED and left and result.search_seconds and is_alone:
        yield (
            f"  Its last {result.idle_seconds:.1f} s gained nothing on the lines and branches "
            f"with no clean test ({left}). --no-early-stop goes on",
            "dim",
        )


def _model(result: ModuleResult) -> Iterator[tuple[str, str]]:
    llm, credit = result.llm, result.credit
    if not (llm["requests"] or llm.get("replies")):
        return
    parts = [counted(llm["requests"], "request")]
    if llm.get("cached"):
        parts.append(f"{llm['cached']} from the cache")
    parts.append(f"{llm['accepted']} accepted")
    if llm.get("tokens"):
        parts.append(counted(llm["tokens"], "token"))
    if llm.get("cost") is not None:
        parts.append(f"cost {llm['cost']:.4f}")
    yield f"  Model: {', '.join(parts)}", ""
    yield (
        f"  First covered by: search {credit[link.FROM_SEARCH]}, replies {credit[link.FROM_SEED]}, "
        f"their descendants {credit[link.FROM_DESCENDANT]} (lines and branches)",
        "",
    )
    yield from _authored(llm)


def _authored(llm: ModelSummary) -> Iterator[tuple[str, str]]:
    left_out = llm.get("left_out", [])
    if kept := llm.get("tests_kept"):
        bred = llm.get("tests_bred", 0)
        yield f"  Kept {counted(kept, 'test')} as the model wrote them, and bred {bred} more", ""
    if left_out:
        reasons = Counter(each["reason"] for each in left_out)
        yield f"  Left out: {', '.join(f'{why} {n}' for why, n in reasons.items())}", "yellow"
    named = [each for each in left_out if each["reason"] != FAILS]  # those are among the findings
    for each in sorted(named, key=lambda each: not each["detail"])[:MAX_LEFT_OUT]:
        said = filter(None, (each["test"], each["part"], each["detail"] or each["reason"]))
        yield f"    {': '.join(map(_cut, said))}", "dim"
    if len(left_out) > len(named[:MAX_LEFT_OUT]):
        yield "    --report names each", "dim"


def _mutants(result: ModuleResult) -> Iterator[tuple[str, str]]:
    before, score = result.score_before, result.score
    if before and before.checked and (result.changed or result.coverage_before is not None):
        yield f"  Mutation score of the tests that were there, {_tally(before)}", ""
        if score and result.changed:
            yield f"  Mutation score with the new ones, {_tally(score)}", ""
    elif score and score.checked:
        yield f"  Mutation score {_tally(score)}", ""
    faults = [(name, *each) for name, found in result.missed_faults.items() for each in found]
    most = MAX_LISTED if result.coverage_before is not None else MAX_SURVIVORS
    # One that is known to matter, and is still missed, is what its reader can act on.
    chosen = sorted(faults, key=lambda each: (SHOWN, CAUGHT, NOT_SHOWN).index(each[2]))[:most]
    for function, group in groupby((each for each in faults if each in chosen), itemgetter(0)):
        yield f"    {function}", "dim"
        for _, fault, fate in group:
            fits = max(len(fault.was), len(fault.now)) <= MAX_MESSAGE_CHARACTERS
            sides = (fault.was, fault.now) if fits else (fault.original, fault.replacement)
            change = " -> ".join(sides)
            yield f"      survives at line {fault.line}: {change} ({fate})", "dim"
    if (more := len(faults) - most) > 0:
        yield f"    and {more} more in covered code; --report lists them", "dim"


def _tally(score: Score) -> str:
    sample = f", a sample of {score.mutants}" if score.checked < score.mutants else ""
    checked = counted(score.checked, "planted fault")
    late = f", without {counted(score.tests_unseen, 'test')} that a larger --budget would run"
    sample += late * bool(score.tests_unseen)
    return f"{_percent(score.percent)}: {score.killed} of {checked}{sample}"


def _coverages(result: ModuleResult) -> str:
    clean, whole = result.clean_coverage, _percent(result.coverage)
    if result.coverage_before is not None or not result.suite.tests:
        return whole
    return f"{_percent(clean)} clean, {whole} in all"


def _percent(value: float) -> str:
    return "100%" if value == 100 else f"{min(value, 99.9):.1f}%"


def _some(items: list[str]) -> str:
    more = len(items) - MAX_LISTED
    return ", ".join(items[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def _command(tests: Path) -> str:
    words = [shown(tests)]
    if "[" in words[0]:  # pytest takes no such path, but can find the tests from above it
        words = [words[0].partition("[")[0].rpartition("/")[0] or "."]
        words += ["-k", tests.name] if tests.suffix == ".py" else []
    return f"python -m pytest {shlex.join(words)}"
