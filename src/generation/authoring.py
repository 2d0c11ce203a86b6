"""A module's dealings with its model: ask, take the tests, and say what is left."""

from __future__ import annotations

import ast
from time import monotonic, sleep

from ..campaign.campaign import Campaign
from ..common import events
from ..llm_client.summary import ModelSummary
from ..llm_seed.account import Account, Failed
from ..llm_seed.reply import Reply
from ..sandbox.process import POLL_SECONDS
from ..testcase.write.guard import is_protection
from ..upkeep.admission import FAILS, FLAKES, HARMS
from ..upkeep.suite_file import OWN_FIXTURES, is_test
from . import gaps
from .audit import MOSTLY_REACHED, Audit
from .filing import Filing
from .findings import Findings

BATCH = 40  # replies that are run as one file
ADMITTING_SHARE = 0.35  # of the budget, after which further replies are only seeds
HELD_SHARE, MOST_HELD_SECONDS = 0.5, 90.0  # of the budget, for a live model's replies
# If authored tests reach most of the module, the search ends once it has stalled for so long.
PATIENCE_SHARE, MOST_PATIENCE = 0.08, 10.0
OPEN_ENDED_PATIENCE = 30.0  # whatever they reach, if the budget is only a ceiling


class Authoring:
    """Without a model, or with replies that hold no passing test, it changes nothing."""

    def __init__(
        self, campaign: Campaign, filing: Filing, audit: Audit, findings: Findings
    ) -> None:
        self._campaign, self._filing, self._audit = campaign, filing, audit
        self._findings = findings
        self._options, self._budget = campaign.options, campaign.budget
        self.lines_given = 0  # in the replies that had a test to keep
        self._waiting: list[Reply] = []  # to be run
        self._heard: list[Reply] = []
        self._told = self._gained = 0  # tests that were left out; lines and branches
        self._has_news = False  # tests that have not been bred from
        self._left_to_search, self._gained_at = -1, 0.0  # open goals, and when that last changed

    def begin(self) -> None:
        """Ask, and make what can be made of the replies that are at hand."""
        campaign = self._campaign
        campaign.meet_model(self._budget.deadline - self._audit.reserve, wants_suites=True)
        if campaign.suites and (self._wants_suite or campaign.suites.has_stored_suite):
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
        if self._audit.reached < MOSTLY_REACHED:
            return self._options.is_open_ended and idle > OPEN_ENDED_PATIENCE
        patience = min(PATIENCE_SHARE * self._budget.share, MOST_PATIENCE)
        left = len(self._audit.open_goals - self._campaign.archive.finished)
        if left != self._left_to_search:
            self._left_to_search, self._gained_at = left, monotonic()
        return (not left and self._has_news) or monotonic() - self._gained_at > patience

    def converse(self) -> None:
        """After the search: further rounds, for as long as each reaches more."""
        campaign, suites, is_first = self._campaign, self._campaign.suites, True
        self._budget.hold(0)
        while True:
            before = len(self._audit.open_goals)
            while self._is_waiting and self._budget.left > self._audit.reserve and not self._tick():
                sleep(POLL_SECONDS)
            self._admit()
            self._breed()
            has_gained = len(self._audit.open_goals) < before
            is_fresh = any(not reply.cached for reply in self._heard)
            is_fresh |= bool(suites and suites.has_stored_suite and not suites.has_followed_up)
            if not (suites and is_fresh and (is_first or has_gained)) or campaign.is_interrupted():
                break
            account, is_first = self.account(), False
            if self._budget.left > 2 * self._audit.reserve:
                suites.ask_for_rest(account)
            self._told = len(self._filing.admission.left_out)
            if not suites.has_turns:
                break
        self._tell_of_late_replies()

    def account(self) -> Account:
        file = self._filing.keeper.file
        failed = [
            Failed(
                each.test,
                each.source,
                f"`{each.part}`: " * bool(each.part) + each.detail,
                self._findings.line_of(each.test),
            )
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
            gaps.in_words(self._campaign.loaded, self._audit.open_goals),
            self._audit.survivors,
            failed + self._findings.questions(),
            "\n".join(support) if file.authored else "",
            [name.rpartition("::")[2] for name in file.authored],
            [reply.text for reply in self._heard],
        )

    def rest_or_none(self) -> Account | None:
        """None if it is a whole suite that is wanted."""
        return None if self._wants_suite and not self._heard else self.account()

    def summary(self, seeds: ModelSummary) -> ModelSummary:
        """`seeds` is of the replies as the search read them, which may have lost their set-up."""
        admission, module = self._filing.admission, self._campaign.target.module
        fields = ("test", "reason", "part", "detail")
        seen = "\n".join(each.detail for each in admission.left_out)
        claims = seeds.get("disagreements", [])
        return {
            **seeds,
            "disagreements": [
                c for c in claims if not admission.kept or f"is {c['actual']}" in seen
            ],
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

    def _hold(self) -> None:
        seeder = self._campaign.seeder
        is_live = bool(
            seeder and not seeder.synchronous and (seeder.has_turns or seeder.has_unread)
        )
        is_due = self._has_news or (
            self._is_waiting or bool(self._waiting) if self._campaign.suites else is_live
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
            before = len(self._audit.open_goals)
            counts = filing.admit([reply.text for reply in batch])
            for reply, count in zip(batch, counts, strict=True):
                reply.kept, reply.has_reached_more = count, len(self._audit.open_goals) < before
                self.lines_given += reply.text.count("\n") * bool(count)
            self._gained += max(before - len(self._audit.open_goals), 0) * any(counts)
            self._has_news |= bool(
                {*filing.admission.kept} - {*filing.keeper.file.leaning}
            ) and any(counts)
            self._heard += batch
            self._findings.hear(reply.text for reply in batch)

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
        if self._has_news:
            self._audit.breed_again()
        self._has_news = False
