"""A module's dealings with its model: take the tests, breed from them, and say what is left."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from time import monotonic, sleep

from ..breeding import messages as bred
from ..breeding.client import Brood, breed
from ..campaign.campaign import Campaign
from ..common import events
from ..common.errors import EngineError
from ..common.output import shared_modules
from ..instrument.goals import BRANCH, LINE
from ..llm_seed.account import Account, Failed
from ..llm_seed.reply import Reply
from ..model.summary import ModelSummary
from ..sandbox.process import POLL_SECONDS
from ..suite.score import Score
from ..testcase.draft import Draft
from ..testcase.write.formatting import FormattingError
from ..testcase.write.guard import is_protection
from ..upkeep.admission import FAILS, FLAKES, HARMS
from ..upkeep.merging import laid_out_variants
from ..upkeep.suite_file import OWN_FIXTURES, is_test
from ..verify.borrowed_tools import lendable
from . import gaps
from .filing import Filing
from .variants import Room

BATCH = 40  # replies that are run as one file
ADMITTING_SHARE = 0.35  # of the budget, after which further replies are only seeds
# Of the time that is left, if the authored tests reach everything. Less, as they leave more.
BREEDING_SHARE, MOST_BREEDING_SECONDS, LEAST_BREEDING_SECONDS = 0.6, 45.0, 1.5
HELD_SHARE, MOST_HELD_SECONDS = 0.5, 90.0  # of the budget, for a live model's replies
# With this much reached by authored tests, the search ends once it has stalled for so long.
MOSTLY_REACHED, PATIENCE_SHARE, MOST_PATIENCE = 80, 0.08, 10.0
UNBOUNDED = 10**6  # lines
OPEN_ENDED_PATIENCE = 30.0  # whatever they reach, if the budget is only a ceiling


class Authoring:
    """Without a model, or with replies that hold no passing test, it changes nothing."""

    def __init__(self, campaign: Campaign, filing: Filing) -> None:
        self._campaign, self._filing, self._options = campaign, filing, campaign.options
        self._goals, self._budget = campaign.loaded.goals, campaign.budget
        self._waiting: list[Reply] = []  # to be run
        self._heard: list[Reply] = []
        self._faults: Sequence[bred.Fault] = ()
        self._killed: set[int] = set()  # by authored tests, and at the end by all that is written
        self._variants: list[bred.Variant] = []
        self._credited: set[str] = set()
        self._lines_given = self._told = self._gained = 0
        self._has_news = False  # tests that have not been bred from
        self._left_to_search, self._gained_at = -1, 0.0  # open goals, and when that last changed
        self._room = Room(0, 0)

    @property
    def has_tests(self) -> bool:
        return bool(self._filing.admission.kept)

    @property
    def killed(self) -> list[int]:
        """The mutants that the search's own tests need not notice."""
        return sorted(self._killed.union(*(each.kills for each in self._variants)))

    @property
    def aims(self) -> frozenset[int] | None:
        """What no clean test reaches, and the way to each surviving mutant."""
        plan = self._filing.plan
        if not self.has_tests:
            return plan.aims
        lines = {self._faults[mutant].line for mutant in self._alive - {*self.killed}}
        return frozenset(self._open | gaps.goals_on(self._goals, lines) - plan.declined)

    def begin(self) -> None:
        """Ask, and make what can be made of the replies that are at hand."""
        campaign = self._campaign
        campaign.meet_model(self._budget.deadline - self._reserve, wants_suites=True)
        if campaign.suites and self._wants_suite:
            campaign.suites.ask_for_suite(campaign.target.only)
        elif campaign.suites:
            campaign.suites.ask_for_rest(self.account())
        if not self._is_waiting:
            self._admit()
            self._breed()
        self._hold()

    def is_search_over(self, idle: float) -> bool:
        """Ask this often. `idle` is how long the search has gone without covering more."""
        if self._campaign.suites and not self._is_waiting:
            self._admit()
        self._hold()
        if self._is_waiting or not self._options.early_stop:
            return False
        if self._reached < MOSTLY_REACHED:
            return self._options.is_open_ended and idle > OPEN_ENDED_PATIENCE
        patience = min(PATIENCE_SHARE * self._budget.share, MOST_PATIENCE)
        left = len(self._open - self._campaign.archive.finished)
        if left != self._left_to_search:
            self._left_to_search, self._gained_at = left, monotonic()
        return (not left and self._has_news) or monotonic() - self._gained_at > patience

    def converse(self) -> None:
        """After the search: further rounds while each gains something, and then the variants."""
        campaign, suites, is_first = self._campaign, self._campaign.suites, True
        self._budget.hold(0)
        while True:
            before = len(self._open)
            while self._is_waiting and self._budget.left > self._reserve and not self._tick():
                sleep(POLL_SECONDS)
            self._admit()
            self._breed()
            has_gained = len(self._open) < before
            is_fresh = any(not reply.cached for reply in self._heard)
            if not (suites and is_fresh and (is_first or has_gained)) or campaign.is_interrupted():
                break
            account, is_first = self.account(), False
            if self._budget.left > 2 * self._reserve:
                suites.ask_for_rest(account)
            self._told = len(self._filing.admission.left_out)
            if not suites.has_turns:
                break
        self._tell_of_late_replies()
        if self.has_tests:
            # Where the replies are a small part of the suite, their length is no measure of it.
            is_bounded = self._reached >= MOSTLY_REACHED
            file = self._filing.keeper.file
            known = file.text + campaign.loaded.source
            self._room = (
                Room(self._lines_given, len(file.lines), known)
                if is_bounded
                else Room(UNBOUNDED, 0)
            )
            chosen = self._room.variants(self._variants, self._unclean, self._alive)
            self._filing.finish_authored(chosen, self._credited)
            self._variants = self._filing.admission.bred

    def killers(self, drafts: Sequence[Draft]) -> list[Draft]:
        """The search's own tests that are worth writing for the mutants that they kill."""
        killing = [draft for draft in drafts if draft.killed and self.has_tests]
        with suppress(FormattingError):
            lines = (
                self._filing.verification.render(killing, parametrize=False).lines
                if killing
                else {}
            )
            return self._room.drafts(killing, Counter(index for index, _ in lines.values()))
        return []

    def score(self, drafts: Iterable[Draft]) -> Score | None:
        """Of all that is written, given the search's own tests in it."""
        killed = {*self.killed, *(mutant for draft in drafts for mutant in draft.killed)}
        counted = {n: f for n, f in enumerate(self._faults) if f.verdict != bred.OUT_OF_REACH}
        checked = {n: fault for n, fault in counted.items() if fault.verdict != bred.UNTRIED}
        alive = [fault for n, fault in checked.items() if n not in killed]
        survivors = sorted((f.line, f.original, f.replacement) for f in alive if f.is_reached)
        return (
            Score(len(counted), len(checked), len(checked) - len(alive), survivors)
            if checked
            else None
        )

    def account(self) -> Account:
        file, source = self._filing.keeper.file, self._campaign.loaded.source.split("\n")
        missed: dict[int, str] = {}
        for goal in sorted(
            (self._goals.items[n] for n in self._open), key=lambda g: g.kind != LINE
        ):
            is_loop = source[goal.line - 1].strip().startswith(("for ", "async for "))
            ending = "has an item" if goal.outcome else "runs to its end"
            way = ending if is_loop else str(goal.outcome).lower()
            if goal.scope and goal.kind in (LINE, BRANCH):
                missed.setdefault(
                    goal.line, f"never {way}" if goal.kind == BRANCH else "never runs"
                )
        alive = (self._faults[mutant] for mutant in sorted(self._alive - {*self.killed}))
        failed = [
            Failed(each.test, each.source, f"`{each.part}`: " * bool(each.part) + each.detail)
            for each in self._filing.admission.left_out[self._told :]
            if each.reason in (FAILS, FLAKES, HARMS)
        ]
        support = (
            file.source(each)
            for each in file.tree.body
            if not (is_test(each) or is_protection(each) or isinstance(each, ast.Expr))
            if getattr(each, "name", "") not in (*OWN_FIXTURES, "keep")
        )
        return Account(
            dict(sorted(missed.items())),
            [(each.line, each.original, each.replacement) for each in alive if each.is_reached],
            failed,
            "\n".join(support) if file.authored else "",
            [name.rpartition("::")[2] for name in file.authored],
            [reply.text for reply in self._heard],
        )

    def rest_or_none(self) -> Account | None:
        """None if it is a whole suite that is wanted."""
        return None if self._wants_suite and not self._heard else self.account()

    def summary(self) -> ModelSummary:
        admission, module = self._filing.admission, self._campaign.target.module
        fields = ("test", "reason", "part", "detail")
        return {
            "gained_as_written": self._gained,
            "tests_kept": len(admission.kept),
            "tests_bred": len(admission.bred),
            "left_out": [
                {"module": module, **{name: getattr(each, name) for name in fields}}
                for each in admission.left_out
            ],
        }

    @property
    def _wants_suite(self) -> bool:
        """A function that has only the search's own tests is still open, whatever its coverage."""
        plan = self._filing.plan
        return not (self._filing.keeper.file.authored or plan.before or plan.changed_lines)

    @property
    def _is_waiting(self) -> bool:
        suites = self._campaign.suites
        if suites and self._campaign.seeder:
            self._waiting += self._campaign.seeder.unread()  # which asks again after a fault
        return bool(suites and suites.is_waiting)

    @property
    def _reserve(self) -> float:
        """The least in which a reply can be run, and the file finished."""
        return self._budget.finish_reserve(0) + 2 * self._campaign.verification_seconds(BATCH)

    @property
    def _reached(self) -> float:
        suite = self._filing.keeper.suite
        return suite.figures.get("clean", 0.0) if suite and self.has_tests else 0.0

    @property
    def _unclean(self) -> frozenset[int]:
        return self._filing.plan.missed | self._filing.plan.unclean

    @property
    def _open(self) -> frozenset[int]:
        return self._unclean.difference(*(each.goals for each in self._variants))

    @property
    def _alive(self) -> set[int]:
        """The mutants that were tried, and that no authored test kills."""
        untried = (bred.UNTRIED, bred.OUT_OF_REACH)
        return {n for n, f in enumerate(self._faults) if f.verdict not in untried} - self._killed

    def _hold(self) -> None:
        seeder = self._campaign.seeder
        is_due = bool(
            seeder
            and not seeder.synchronous
            and (seeder.has_turns or self._has_news or seeder.has_unread)
        )
        share = HELD_SHARE if self._campaign.suites else HELD_SHARE / 3
        self._budget.hold(is_due * min(share * self._budget.share, MOST_HELD_SECONDS))

    def _tick(self) -> bool:
        self._campaign.show(events.VERIFYING)
        return self._campaign.is_interrupted()

    def _admit(self) -> None:
        seeder, filing = self._campaign.seeder, self._filing
        self._waiting += seeder.unread() if seeder else ()
        until = monotonic() + ADMITTING_SHARE * self._budget.share
        is_stored = bool(self._campaign.suites and self._options.model.llm_cache)
        while self._waiting and monotonic() < until:
            if is_stored and (self._tick() or monotonic() > self._budget.deadline):
                return
            batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
            before = len(self._unclean)
            counts = filing.admit([reply.text for reply in batch])
            for reply, count in zip(batch, counts, strict=True):
                reply.kept, reply.has_reached_more = count, len(self._unclean) < before
                self._lines_given += reply.text.count("\n") * bool(count)
            self._gained += max(before - len(self._unclean), 0) * any(counts)
            self._has_news |= bool(
                {*filing.admission.kept} - {*filing.keeper.file.leaning}
            ) and any(counts)
            self._heard += batch

    def _tell_of_late_replies(self) -> None:
        options, count = self._options.model, len(self._waiting)
        if count and (self._campaign.suites or options.llm_cache) and not options.replay:
            self._campaign.observer.notice(
                f"Replies that came too late to be run: {count}. They are stored, for the next run."
            )
        elif count:
            self._campaign.observer.notice(
                f"Replies that there was no time to run as written: {count}. Raise --budget."
            )

    def _breed(self) -> None:
        campaign, options, filing = self._campaign, self._options, self._filing
        share = BREEDING_SHARE * max(self._reached / 100, 0.3) ** 2
        seconds = min(share * (self._budget.left - self._reserve), MOST_BREEDING_SECONDS)
        has_news, self._has_news = self._has_news, False
        if not has_news or seconds < LEAST_BREEDING_SECONDS or campaign.is_interrupted():
            return
        file, plan, path = filing.keeper.file, filing.plan, filing.home
        order = bred.Order(
            campaign.target,
            (),
            str(path),
            file.text,
            lendable(),
            shared_modules(path.parent),
            monotonic() + seconds,
            options.seed,
            lines=plan.lines,
            known_killed=self.killed,
            known_goals=sorted({*range(len(self._goals.items))} - self._open),
            leaning=file.leaning,
            parents=file.authored,
            explores=not self._variants,
            plants=options.mutation,
            most_runs=options.max_executions,
            bare=campaign.verifiers.bare,
        )
        try:
            brood = breed(campaign.python, str(options.project), order, self._tick)
        except EngineError as error:
            brood = Brood(errors=[str(error)])
        campaign.report_errors(brood.errors)
        known = {*self.killed}
        self._faults = brood.done.faults or self._faults
        verdicts = enumerate(brood.done.faults)
        self._killed |= {n for n, fault in verdicts if fault.verdict == bred.KILLED} - known
        self._variants += laid_out_variants(brood.variants, filing.verification.formatter)
        self._credited |= brood.credited
        campaign.observer.debug(
            f"breeding took {monotonic() - order.ends_at + seconds:.2f} of {seconds:.2f} s "
            f"(scoring {brood.done.scoring_seconds:.2f} s): {brood.done.runs} runs, "
            f"{len(brood.variants)} variants, {len(self._alive)} survivors before them"
        )
