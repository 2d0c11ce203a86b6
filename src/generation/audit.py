"""What a module's authored tests miss, and the tests that are bred from them to catch it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from time import monotonic

from ..breeding import messages as bred
from ..breeding.client import Brood
from ..campaign.campaign import Campaign
from ..instrument.goals import mask_of
from ..instrument.mutants import Fault
from ..suite.score import Score
from ..testcase.draft import Draft
from ..testcase.nodes import HELPER, VERBATIM, walk
from ..testcase.write.formatting import FormattingError
from ..testcase.write.printer import case_source
from ..upkeep.merging import laid_out_variants
from ..verify.messages import function_of
from . import gaps
from .existing import some
from .filing import Filing
from .findings import Findings
from .nurseries import brood_of, order_for
from .variants import Room

# Of the time that is left, if the authored tests reach everything. Less, as they leave more.
BREEDING_SHARE, MOST_BREEDING_SECONDS, LEAST_SECONDS = 0.6, 45.0, 1.5
AUDIT_SHARE, MOST_AUDIT_SECONDS = 0.65, 600.0  # an owner's tests are scored, whatever they reach
ALL_REACHED, SEARCH_SHARE = 95, 0.2  # with so many percent, this more is not kept for the search
RESCORING_SHARE = 0.3  # for a file of our own, from which nothing is bred
MOSTLY_REACHED = 80  # percent; with less, the search's own tests are the main part of the file
MAX_SAID = 80  # characters of why a test failed
USUAL_TESTS = 40  # that are still to be verified


class Audit:
    """Authored tests are the owner's and the model's. With none, it only scores our own file."""

    def __init__(
        self,
        campaign: Campaign,
        filing: Filing,
        findings: Findings,
        owners: Mapping[str, Sequence[str]],
    ) -> None:
        """`owners` has, for each of their files, the tests that run any of the module."""
        self._campaign, self._filing, self._owners = campaign, filing, owners
        self._findings = findings
        self._options, self._goals = campaign.options, campaign.loaded.goals
        self._mutants: Sequence[bred.Judged] = ()
        self._killed: set[int] = set()  # by tests that were not bred
        self._found: list[bred.Variant] = []
        self._variants = self._found  # in the end, only those that are written
        self.is_void = False  # the owner's tests cannot be run again and again
        self._unseen = 0  # tests
        self._credited: set[str] = set()
        self._shown: dict[int, str] = {}  # a test for each mutant that an input is known to show
        self._first: Brood | None = None  # of the tests that were there before the run
        self._room = Room.for_a_search()
        source = campaign.loaded.source
        self._is_repeat = filing.keeper.file.is_audited(source, self._options.budget)

    @property
    def has_authored(self) -> bool:
        return bool(self._owners or self._filing.admission.kept)

    @property
    def reached(self) -> float:
        """The percentage of the module that they cover cleanly, at least."""
        suite, before = self._filing.keeper.suite, self._filing.plan.before
        ours = suite.figures.get("clean", 0.0) if suite and self.has_authored else 0.0
        return max(ours, before["percent"] if before and self._owners else 0.0)

    @property
    def killed(self) -> list[int]:
        """The mutants that the search's own tests need not notice."""
        return sorted(self._killed.union(*(each.kills for each in self._variants)))

    @property
    def open_goals(self) -> frozenset[int]:
        """Those that no clean test reaches."""
        return self._wanted.difference(*(each.goals for each in self._variants))

    @property
    def survivors(self) -> list[Fault]:
        alive = (self._mutants[mutant] for mutant in sorted(self._alive - {*self.killed}))
        return [each.fault for each in alive if each.is_reached]

    @property
    def aims(self) -> frozenset[int] | None:
        """For the search: the open goals, and the way to each surviving mutant."""
        plan = self._filing.plan
        if not self.has_authored:
            return plan.aims
        lines = {self._mutants[mutant].fault.line for mutant in self._alive - {*self.killed}}
        return frozenset(self.open_goals | gaps.goals_on(self._goals, lines) - plan.declined)

    @property
    def reserve(self) -> float:
        """The least time in which new tests can be run, and the file finished."""
        campaign = self._campaign
        return campaign.budget.finish_reserve(0) + 2 * campaign.verification_seconds(USUAL_TESTS)

    def begin(self) -> None:
        """Scores the tests that are there already, and breeds from the owner's."""
        if self._owners:
            self._first = self._run(
                AUDIT_SHARE + SEARCH_SHARE * (self.reached >= ALL_REACHED),
                MOST_AUDIT_SECONDS,
                breeds=True,
            )
            self._tell_of_lost_tests()
        elif self._filing.keeper.passing and self._options.mutation:
            self._first = self._run(RESCORING_SHARE, MOST_BREEDING_SECONDS, breeds=False)

    def _tell_of_lost_tests(self) -> None:
        """All of them passed in their first run. A score without most of them would be false."""
        tests = list(self._first.tests.values()) if self._first else []
        lost = [
            f"{each.name} ({each.problem.splitlines()[0][:MAX_SAID]})"
            for each in tests
            if each.problem and not each.is_ours
        ]
        if 2 * len(lost) > len(tests):
            self._first, self._mutants, self.is_void = None, (), True
        if lost:
            outcome = (
                "there is no score"
                if self.is_void
                else "the faults in their reach may go uncounted"
            )
            said = f"These tests fail when they are run again in one process, so {outcome}"
            self._campaign.observer.warning(f"{said}: {some(lost)}.")

    def breed_again(self) -> None:
        """The file has gained authored tests."""
        self._is_repeat = False
        share = BREEDING_SHARE * max(self.reached / 100, 0.3) ** 2
        self._run(share, MOST_BREEDING_SECONDS, breeds=True)

    def write_variants(self, lines_given: int) -> None:
        """`lines_given` are those of the model's replies."""
        file = self._filing.keeper.file
        if self._is_repeat:
            self._room = Room.for_nothing()
        elif self._owners:
            self._room = Room.for_an_audit()
        elif self.reached >= MOSTLY_REACHED:
            self._room = Room.beside_replies(lines_given, len(file.lines), file.text)
        if self.has_authored:
            disputed = self._findings.disputed()
            free = [each for each in self._variants if disputed.isdisjoint(each.reached)]
            chosen = self._room.variants(free, self._wanted, self._alive)
            self._filing.finish_authored(chosen, self._credited)
            self._variants = self._filing.admission.bred

    def welcome(self, drafts: Sequence[Draft]) -> list[Draft]:
        """An odd test of the search's is no better than an author's that uses internals."""
        missed = mask_of(self._filing.plan.missed)
        if self._owners and self.reached >= MOSTLY_REACHED:
            return [each for each in drafts if each.is_clean and not each.is_odd]
        is_strict = bool(self._room.known)
        return [d for d in drafts if not is_strict or d.reached & missed or self._room.welcomes(d)]

    def killers(self, drafts: Sequence[Draft]) -> list[Draft] | None:
        """The search's own tests that are worth writing for their mutants, beside authored ones."""
        killing = [draft for draft in drafts if draft.killed]
        for draft in killing:
            self._shown |= dict.fromkeys(draft.killed, case_source(draft.case))
        # One that grew from a reply would repeat a fake or a helper that the file has.
        killing = [
            d for d in killing if all(p.kind not in (HELPER, VERBATIM) for p in walk(d.case))
        ]
        if self.has_authored and killing:
            with suppress(FormattingError):
                lines = self._filing.verification.render(killing, parametrize=False).lines
                return self._room.drafts(killing, Counter(index for index, _ in lines.values()))
        return [] if self.has_authored else None

    def note_in_file(self) -> None:
        """So that a rerun on the same code adds no more, whatever it then happens to find."""
        keeper = self._filing.keeper
        if self._owners and keeper.added and not self._is_repeat:
            keeper.file = keeper.file.audited(self._campaign.loaded.source, self._options.budget)

    def score(self, drafts: Iterable[Draft]) -> Score | None:
        """Of all that is written, given the search's own tests in it."""
        killed = {*self.killed, *(mutant for draft in drafts for mutant in draft.killed)}
        return self._score(self._mutants, killed)

    def score_before(self) -> Score | None:
        done = self._first.done if self._first else bred.Done()
        killed = {n for n, each in enumerate(done.mutants) if each.verdict == bred.KILLED}
        score = self._score(done.mutants, killed)
        return score and score._replace(seconds=done.scoring_seconds)

    def _score(self, mutants: Sequence[bred.Judged], killed: Collection[int]) -> Score | None:
        counted = {n: each for n, each in enumerate(mutants) if each.verdict != bred.OUT_OF_REACH}
        checked = [n for n, each in counted.items() if each.is_sampled]
        alive = [
            n for n, each in counted.items() if each.verdict != bred.UNTRIED and n not in killed
        ]
        best_last = sorted(self._found, key=lambda each: not each.is_odd)
        shown = self._shown | {n: each.source for each in best_last for n in each.kills}
        reached = (n for n in alive if counted[n].is_reached)
        survivors = sorted(counted[n].fault._replace(shown_by=shown.get(n, "")) for n in reached)
        is_known = bool(checked or (mutants and not counted))
        return (
            Score(
                len(counted),
                len(checked),
                sum(n in killed for n in checked),
                survivors,
                self._unseen,
            )
            if is_known
            else None
        )

    @property
    def _wanted(self) -> frozenset[int]:
        return self._filing.plan.missed | self._filing.plan.unclean

    @property
    def _alive(self) -> set[int]:
        """The mutants that were tried, and that only a bred test may have killed."""
        untried = (bred.UNTRIED, bred.OUT_OF_REACH)
        return {
            n for n, each in enumerate(self._mutants) if each.verdict not in untried
        } - self._killed

    def _run(self, share: float, most_seconds: float, breeds: bool) -> Brood | None:
        campaign, options, filing = self._campaign, self._options, self._filing
        seconds = min(share * (campaign.budget.left - self.reserve), most_seconds)
        if seconds < LEAST_SECONDS or campaign.is_interrupted():
            return None
        file, known, began = filing.keeper.file, self.killed, monotonic()
        order = order_for(
            campaign, filing.home, file.text if file.functions else "", seconds
        )._replace(
            paths=list(self._owners),
            only=[
                f"{file}::{function_of(t.partition('::')[2])}"
                for file, tests in self._owners.items()
                for t in tests
            ],
            lines=filing.plan.lines,
            known_killed=known,
            known_goals=sorted({*range(len(self._goals.items))} - self.open_goals),
            leaning=file.leaning,
            parents=file.authored,
            explores=not (self._variants or self._is_repeat),
            plants=options.mutation,
            breeds=breeds,
            most_runs=options.max_executions,
        )
        brood = brood_of(campaign, order)
        self._findings.examine(brood.variants)
        # After the first time, those that were killed are known, so they are no fair sample.
        pairs = zip(brood.done.mutants, self._mutants or brood.done.mutants, strict=False)
        is_whole = all(each.verdict != bred.UNTRIED for each in brood.done.mutants)
        now = [new._replace(is_sampled=is_whole or old.is_sampled) for new, old in pairs]
        self._mutants = now or self._mutants
        judged = enumerate(brood.done.mutants)
        self._killed |= {n for n, each in judged if each.verdict == bred.KILLED} - {*known}
        self._found += laid_out_variants(brood.variants, filing.verification.formatter)
        self._credited |= brood.credited
        self._unseen = brood.done.unseen
        problems = Counter(each.problem for each in brood.tests.values() if each.problem)
        campaign.observer.debug(
            f"breeding took {monotonic() - began:.2f} of {seconds:.2f} s, and scoring "
            f"{brood.done.scoring_seconds:.2f} s: {len(brood.tests)} tests, "
            f"{brood.done.runs} runs, "
            f"{len(self._alive)} survivors, {len(brood.variants)} variants; {dict(problems)}"
        )
        return brood
