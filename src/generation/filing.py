"""Gets one module's new tests into its file, as that file is by then."""

from __future__ import annotations

import re
from time import monotonic

from ..campaign.budget import NEARLY_DONE
from ..campaign.campaign import Campaign
from ..common import events, output
from ..common.output import shown
from ..instrument.goals import Goal, ids_of
from ..sandbox.privacy.project import privacy_of
from ..testcase import nodes
from ..testcase.draft import Draft
from ..testcase.portability import marked_if_posix
from ..testcase.write.guard import UNGUARDED
from ..upkeep import telling
from ..upkeep.adopting import Adoption, Place, replies_in
from ..upkeep.keeper import Keeper
from ..upkeep.record import mark_of
from ..upkeep.reply_file import ReplyFile
from ..upkeep.saved import Unusable
from ..verify.verification import Verified
from . import gaps
from .choosing import versions_of
from .preparing import Preparation, prepare
from .shared import Shared

MAX_REREADS = 3  # of a file that someone saves while its new tests are being verified
_DEFINES = re.compile(r"(async )?(def|class) ")


class Filing:
    keeper: Keeper
    plan: Preparation

    def __init__(self, campaign: Campaign, shared: Shared) -> None:
        """Runs the tests that the file has already."""
        self._campaign, self._shared, self._options = campaign, shared, campaign.options
        self._replies: list[ReplyFile] = []
        self._texts_read = 0
        self.gained_as_written = 0  # lines and branches that adopted tests reach cleanly
        home = self._options.tests_home / self._destination().path.name
        self.verification = campaign.verification(home, self._options.detailed)
        self._review(campaign.budget.share)

    def hold_time_for_replies(self) -> None:
        """Tests that mostly patch the project's code would not repay what the search loses."""
        is_short = self._campaign.archive.clean_coverage < NEARLY_DONE
        surplus = sum(each.clean_surplus for each in self._read_replies() if each.has_support)
        self._campaign.budget.hold_for_replies(is_short and surplus > 0)

    def add(self, drafts: list[Draft]) -> Verified:
        """Returns the file's last run. Its owner may have edited it during the search."""
        for _ in range(MAX_REREADS):
            if self.keeper.is_stale or self.keeper.path != self._destination().path:
                self._review(0)
            # A reply's own fixtures and fakes read better than a copy of them in each test.
            inlined = [d for d in drafts if self._has_set_up() and _defines_something(d)]
            suite = self._add([draft for draft in drafts if draft not in inlined], self.plan)
            suite = self._adopt(suite)
            if inlined:
                goals, plan = self._campaign.loaded.goals, self.plan
                missed = plan.missed & gaps.goals_missed(goals, suite.figures)
                unclean = (plan.missed | plan.unclean) & gaps.goals_unclean(goals, suite.figures)
                late = [draft._replace(family="") for draft in inlined]
                suite = self._add(late, plan._replace(missed=missed, unclean=unclean))
            if not self.keeper.is_stale:
                return suite
        raise Unusable(f"{shown(self.keeper.path)} keeps changing, so it is left.\nRun again.")

    def save(self) -> bool:
        """Returns whether the file has changed."""
        keeper, observer = self.keeper, self._campaign.observer
        has_changed, file = keeper.save(), shown(keeper.path)
        if keeper.added and (avoided := self._destination().avoided):
            observer.notice(f"{shown(avoided)} is someone else's, so the tests go to {file}.")
        if keeper.accepted:
            observer.notice(telling.accepted(keeper.accepted, file))
        if keeper.unchecked:
            names = ", ".join(keeper.unchecked)
            observer.warning(f"In {file}, these tests of yours cannot run in the sandbox: {names}.")
        if keeper.freed:
            observer.warning(
                f"{file} now has a guard, which might fail these tests of yours, so they are "
                f"marked `{UNGUARDED}`: {', '.join(keeper.freed)}."
            )
        if sources := privacy_of(self._options.project).sources_of(keeper.first_text):
            observer.warning(
                f"{file} holds private values from {', '.join(sources)}, which an earlier "
                "covsearch may have copied. Delete the file, run again, and change those secrets."
            )
        return has_changed

    def _review(self, seconds: float) -> None:
        campaign, file = self._campaign, self._destination().path
        try:
            source, committed = campaign.loaded.source, versions_of(file)
            self.keeper = Keeper(file, self.verification, source, self._tick, committed)
            self.keeper.review(self._options.update)
        except Unusable as error:
            raise Unusable(
                f"{shown(file)} stays as it is: {error}.\nMend it, or delete it to start over."
            ) from None
        where = campaign.target, campaign.loaded, self._shared
        self.plan = prepare(*where, self.keeper, self._options, seconds)

    def _add(self, drafts: list[Draft], plan: Preparation) -> Verified:
        campaign = self._campaign
        deadline = monotonic() + (0 if campaign.is_interrupted() else campaign.budget.left)
        wanted = self.keeper.worth_adding(drafts, plan.missed, plan.unclean, plan.declined)
        goals, source = campaign.loaded.goals, campaign.loaded.source.split("\n")
        for index, draft in enumerate(wanted):
            lines = gaps.lines_of(goals, ids_of(draft.reached))
            wanted[index] = marked_if_posix(draft, " ".join(source[line - 1] for line in lines))
        return self.keeper.add(wanted, goals, deadline)

    def _adopt(self, suite: Verified) -> Verified:
        campaign, plan, goals = self._campaign, self.plan, self._campaign.loaded.goals
        campaign.budget.hold_for_replies(False)
        places = self._without_clean_test(suite)
        if self._read_replies() and places and not campaign.is_interrupted():
            source = campaign.loaded.source.split("\n")
            wanted = {place: mark_of(goal, source) for place, goal in places.items()}
            may_fake, refused = self._options.mocks != "never", gaps.places_of(goals, plan.declined)
            replies = sorted(self._replies, key=lambda reply: not reply.has_support)
            adoption = Adoption(self.keeper, self.verification, self._tick, may_fake)
            adoption.run(replies, wanted, refused, campaign.budget.left)
            suite = self.keeper.suite or suite
            self.gained_as_written += len(places.keys() - self._without_clean_test(suite).keys())
        return suite

    def _without_clean_test(self, suite: Verified) -> dict[Place, Goal]:
        plan, goals = self.plan, self._campaign.loaded.goals
        left = gaps.goals_missed(goals, suite.figures) | gaps.goals_unclean(goals, suite.figures)
        return gaps.places_of(goals, left & (plan.missed | plan.unclean))

    def _has_set_up(self) -> bool:
        return any(reply.has_support for reply in self._read_replies())

    def _read_replies(self) -> list[ReplyFile]:
        seeder = self._campaign.seeder
        texts = seeder.texts[self._texts_read :] if seeder else []
        self._texts_read += len(texts)
        self._replies += replies_in(texts, self._campaign.target.module)
        return self._replies

    def _destination(self) -> output.Destination:
        target, options = self._campaign.target, self._options
        where = options.output_folder, self._shared.files, options.project
        return output.choose_for(target.module, *where, target.label)

    def _tick(self) -> None:
        self._campaign.show(events.VERIFYING)


def _defines_something(draft: Draft) -> bool:
    steps = draft.case.children
    return any(step.kind == nodes.VERBATIM and _DEFINES.match(step.value) for step in steps)
