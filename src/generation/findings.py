"""Likely bugs, each with a failing test: what speaks for them, and what the suite must not pin."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..breeding.messages import Variant
from ..campaign.campaign import Campaign
from ..llm_seed.account import BUG, MISTAKE, UNSURE, Failed, verdicts_in
from ..search.link import CRASH, DOCTEST, HANG, LAW, Finding
from ..subject import syntax
from ..testcase.draft import Draft
from ..testcase.literals import snake_case
from ..testcase.write.removal import standing_alone
from ..upkeep.doubts import MOST_DOUBTS, Doubt, bare, with_claim
from ..upkeep.suite_file import Function, SuiteFile
from . import gaps
from .filing import Filing
from .findings_file import FindingsFile
from .report import Crash

TEST, PROPERTY = "test", "property"  # kinds, beside the search's own
DISMISSAL = re.compile(r"#\s*covsearch:\s*meant\b")  # on a finding's line, or its function's first
_IT_RAISES = "it raises "  # how our own claims begin
MOST_CRASHES = 6  # of one brood, that are run again
# An author who is right so many times for each failure has probably not misused the code.
PASSES_A_FAILURE = 4


class Weighed(NamedTuple):
    doubt: Doubt
    kind: str
    line: int
    reason: str  # why the code is to blame; empty if nothing says so


class Findings:
    """One module's. A failing test is dropped only if its author or the code's owner says so."""

    def __init__(self, campaign: Campaign, filing: Filing) -> None:
        self._campaign, self._filing = campaign, filing
        self._lines = campaign.loaded.source.split("\n")
        self._file = FindingsFile(campaign, filing.home, filing.verification.formatter)
        self._verdicts: dict[str, tuple[str, str]] = {}  # by the name of a test function
        self._crashes: list[tuple[Doubt, Variant]] = []
        self._told = 0  # crashes
        self._supported: set[int] = (
            set()
        )  # the first lines of functions whose docs dispute a result

    def revisit(self) -> None:
        """An earlier run's findings: those that pass by now join the suite."""
        if text := self._file.read():
            left_out = self._filing.admission.left_out
            count = len(left_out)
            self._filing.admit([text])
            del left_out[count:]

    def hear(self, replies: Iterable[str]) -> None:
        for test, verdict, reason in (each for text in replies for each in verdicts_in(text)):
            self._verdicts[test] = verdict, reason

    def examine(self, variants: Sequence[Variant]) -> None:
        """Has real pytest repeat those that crashed."""
        known = {variant.line for _, variant in self._crashes}
        new: dict[int, Variant] = {}
        for each in sorted(variants, key=lambda each: not each.is_request):
            if each.error and not each.is_odd and each.line not in known:
                new.setdefault(each.line, each)
        self._crashes += self._filing.admission.crashing([*new.values()][:MOST_CRASHES])

    def questions(self) -> list[Failed]:
        """For a model: the crashes that it has not been told of."""
        new, self._told = self._crashes[self._told :], len(self._crashes)
        return [Failed(doubt.test, v.source, doubt.came, v.line) for doubt, v in new]

    def line_of(self, test: str) -> int:
        return next((each.line for each in self._weighed() if each.doubt.test == test), 0)

    def disputed(self, found: Sequence[Finding] = ()) -> set[int]:
        """The goals through which a test of ours might come to expect a wrong result."""
        self._supported |= {each.line for each in found if each.kind == DOCTEST}
        lines: set[int] = set()
        for doubt, _, line, reason in self._weighed():
            if reason and (doubt.is_mismatch or self._is_raised(doubt)):
                whole = (f for f in self._functions if f.lineno == line)
                lines |= {line, *(n for f in whole for n in range(line, (f.end_lineno or 0) + 1))}
        goals = self._campaign.loaded.goals
        return {goal for goal in gaps.goals_on(goals, lines) if goals.items[goal].scope}

    def keep(self, found: Sequence[Finding]) -> tuple[list[Crash], Path | None]:
        """With the search's own. Tests of one cause make one finding, and the likely come first."""
        entries = [*self._of_search(found), *map(_entry, self._weighed())]
        entries.sort(key=lambda each: (not each[0].likely, each[0].kind != TEST, each[0].line))
        names, path = self._file.write([text for _, text in entries])
        firsts = {function.lineno for function in self._functions}
        merged: dict[object, Crash] = {}
        for (finding, _), name in zip(entries, names, strict=True):
            is_vague = finding.line in firsts and finding.kind in (TEST, PROPERTY)
            cause = (finding.line, finding.likely, name * is_vague or finding.exception)
            first = merged.setdefault(cause, finding)
            merged[cause] = first._replace(tests=[*first.tests, name])
        return [each for each in merged.values() if any(each.tests)], path

    def _weighed(self) -> list[Weighed]:
        admission = self._filing.admission
        is_credible = len(admission.kept) >= PASSES_A_FAILURE * len(admission.doubts)
        doubts = sorted(admission.doubts.values(), key=lambda each: not each.claim)
        found = [self._of_author(doubt, is_credible) for doubt in doubts[:MOST_DOUBTS]]
        for doubt, variant in self._crashes:
            is_sure = variant.is_request or doubt.exception in ("NameError", "UnboundLocalError")
            reason = f"{_IT_RAISES}{doubt.exception}" * is_sure
            found.append(Weighed(doubt, CRASH, variant.line, reason))
        judged = map(self._judged, filter(None, found))
        return [each for each in judged if each and not self._is_dismissed(each.line)]

    def _of_author(self, doubt: Doubt, is_credible: bool) -> Weighed | None:
        is_crash = bool(doubt.failure.inner) and not self._is_raised(doubt)
        if doubt.claim.startswith(_IT_RAISES) and doubt.claim != _IT_RAISES + doubt.exception:
            return None  # an earlier run's crash, which has become a proper refusal
        line = self._quoted_line(doubt.claim, doubt) or doubt.failure.inner or self._called(doubt)
        if doubt.test in self._filing.admission.laws:
            return Weighed(doubt, PROPERTY, line, "")  # the law may be what is wrong
        reason = doubt.claim or f"{_IT_RAISES}{doubt.exception}" * (is_crash and is_credible)
        reason = reason or "its docstring says otherwise" * (line in self._supported)
        return Weighed(doubt, TEST, line, reason)

    def _judged(self, weighed: Weighed) -> Weighed | None:
        verdict, reason = self._verdicts.get(weighed.doubt.test.rpartition("::")[2], ("", ""))
        if verdict == BUG:
            line = self._quoted_line(reason, weighed.doubt) or weighed.line
            return weighed._replace(
                line=line, reason=reason or weighed.reason or "the model says so"
            )
        return {MISTAKE: None, UNSURE: weighed._replace(reason="")}.get(verdict, weighed)

    def _of_search(self, found: Sequence[Finding]) -> list[tuple[Crash, str]]:
        """Hangs, and whatever real pytest repeats."""
        verification, entries = self._filing.verification, []
        known = {(each.line, each.doubt.test) for each in self._weighed() if each.reason}
        found = [each for each in found if not self._is_dismissed(each.line)]
        found = [f for f in found if f.kind != DOCTEST or all(f.line != line for line, _ in known)]
        failing = [each for each in found if each.kind != HANG]
        failing = [failing[index] for index in verification.failing(list(map(_draft, failing)))]
        for each in (*failing, *(each for each in found if each.kind == HANG)):
            text = verification.render([_draft(each)], parametrize=False).text
            details = standing_alone(text), each.kind, each.traceback, each.is_likely
            claim = _IT_RAISES + each.exception if each.kind == CRASH else each.message
            claim = " ".join(claim.split()) * (each.is_likely and each.kind != HANG)
            entries.append(
                (
                    Crash(each.exception, each.message, each.line, *details),
                    with_claim(bare(text), claim),
                )
            )
        return entries

    def _is_raised(self, doubt: Doubt) -> bool:
        """Whether the module raised its error on purpose."""
        inner = doubt.failure.inner
        raises = (
            part for f in self._functions for part in ast.walk(f) if isinstance(part, ast.Raise)
        )
        return any(each.lineno <= inner <= (each.end_lineno or 0) for each in raises)

    def _quoted_line(self, reason: str, doubt: Doubt) -> int:
        """Of the code that a reason quotes: its place nearest to where the test enters or fails."""
        for quote in re.findall(r"`([^`]{4,})`", reason):
            start = "".join(quote.partition("...")[0].split())
            for wanted in filter(None, (start, start[:25])):
                lines = [
                    n for n, line in enumerate(self._lines, 1) if wanted in "".join(line.split())
                ]
                if lines:
                    near = doubt.failure.inner or self._called(doubt)
                    return min(lines, key=lambda line: (line < near, abs(line - near)))
        return 0

    def _called(self, doubt: Doubt) -> int:
        """The first line of the module's function that the test names last."""
        file = SuiteFile(doubt.text)
        source = file.source(file.functions[doubt.test]).partition(":\n")[2]
        code = re.sub(r"#.*", "", source)
        firsts = {function.name: function.lineno for function in reversed(self._functions)}
        named = [firsts[word] for word in re.findall(r"\w+", code) if word in firsts]
        return named[-1] if named else 1

    def _is_dismissed(self, line: int) -> bool:
        around = (f for f in self._functions if f.lineno <= line <= (f.end_lineno or 0))
        heads = (n for f in around for n in range(f.lineno, max(f.body[0].lineno, f.lineno + 1)))
        return any(DISMISSAL.search(self._lines[n - 1]) for n in (line, *heads))

    @cached_property
    def _functions(self) -> list[Function]:
        tree = syntax.parse(self._campaign.loaded.source, self._campaign.python)
        return [part for part in ast.walk(tree) if isinstance(part, Function)]


def _entry(weighed: Weighed) -> tuple[Crash, str]:
    doubt, kind, line, reason = weighed
    text = with_claim(doubt.text, reason)
    message = doubt.came.removeprefix(f"{doubt.exception}: ")
    finding = Crash(doubt.exception, message, line, standing_alone(text), kind, "", bool(reason))
    expected = doubt.check + f", for {doubt.row}" * bool(doubt.row)
    return finding._replace(expected=expected, came=doubt.came, reason=reason), text


def _draft(finding: Finding) -> Draft:
    raises = f"does_not_raise_{snake_case(finding.exception)}"
    law = f"{snake_case(finding.exception)}_is_right"
    claim = {HANG: "loop_ends", DOCTEST: "docstring_is_right", LAW: law}.get(finding.kind, raises)
    return Draft(
        f"test_line_{finding.line}_{claim}",
        finding.case,
        (finding.check,) if finding.check else (),
        skipped="it never ends" if finding.kind == HANG else "",
    )
