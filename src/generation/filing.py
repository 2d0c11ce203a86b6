"""Gets one module's new tests into its file, as that file is by then."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from time import monotonic

from ..breeding.messages import Attacked, Variant
from ..campaign.campaign import Campaign
from ..common import events, output
from ..common.output import shown
from ..instrument.goals import ids_of
from ..instrument.rewrite import compiling
from ..sandbox.privacy.project import privacy_of
from ..search.link import HIGHEST_RUNG
from ..subject import syntax
from ..testcase.draft import Draft
from ..testcase.portability import marked_if_posix
from ..testcase.write.guard import UNGUARDED
from ..upkeep import change_notices
from ..upkeep.admission import Admission, Terms
from ..upkeep.keeper import Keeper
from ..upkeep.reply_file import marks_of
from ..upkeep.saved import Unusable
from ..verify.verification import Verified
from . import gaps
from .choosing import versions_of
from .nurseries import attacked
from .preparing import Preparation, narrowed, prepare
from .shared import Shared

MAX_REREADS = 3  # of a file that someone saves while its new tests are being verified


class Filing:
    keeper: Keeper
    plan: Preparation
    admission: Admission

    def __init__(self, campaign: Campaign, shared: Shared) -> None:
        """Runs the tests that the file has already."""
        self._campaign, self._shared, self._options = campaign, shared, campaign.options
        self._replies: list[str] = []
        self._attacked: dict[str, Sequence[Attacked]] = {}  # by the text of the laws
        self._bred: tuple[Sequence[Variant], Collection[str]] | None = None
        self.home = self._options.tests_home / self._destination().path.name
        self.verification = campaign.verification(self.home, self._options.detailed)
        self._review(campaign.budget.share)

    def admit(self, replies: Sequence[str]) -> list[int]:
        """Returns how many test functions of each are in the file."""
        self._replies += replies
        counts = self.admission.admit(replies)
        self.verification.tests_in_file = len(self.keeper.passing)
        self.plan = narrowed(self.plan, self._campaign.loaded.goals, self.keeper)
        return counts

    def finish_authored(self, variants: Sequence[Variant], credited: Collection[str]) -> None:
        self._bred = variants, credited
        self.admission.finish(variants, credited)
        self.plan = narrowed(self.plan, self._campaign.loaded.goals, self.keeper)

    def add(self, drafts: list[Draft], killers: Sequence[Draft] | None) -> Verified:
        """Returns the file's last run. Its owner may have edited it during the search."""
        for _ in range(MAX_REREADS):
            if self.keeper.is_stale or self.keeper.path != self._destination().path:
                self._review(0)
                replies, self._replies = self._replies, []
                if replies:
                    self.admit(replies)
                if self._bred:
                    self.finish_authored(*self._bred)
            suite = self._add(drafts, killers)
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
            observer.notice(change_notices.accepted(keeper.accepted, file))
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
        is_private = privacy_of(self._options.project).sources_of
        with compiling():
            originals = marks_of(syntax.parse(source, campaign.python).body)
        rung = HIGHEST_RUNG[self._options.mocks]
        terms = Terms(campaign.loaded.names, originals, self.home, rung, is_private, self._attack)
        self.admission = Admission(self.keeper, self.verification, terms, self._tick)

    def _attack(self, text: str) -> Sequence[Attacked]:
        if text not in self._attacked:
            self._attacked[text] = attacked(self._campaign, self.home, text)
        return self._attacked[text]

    def _add(self, drafts: list[Draft], killers: Sequence[Draft] | None) -> Verified:
        campaign, plan = self._campaign, self.plan
        deadline = monotonic() + (0 if campaign.is_interrupted() else campaign.budget.left)
        wanted = self.keeper.worth_adding(drafts, plan.missed, plan.unclean, plan.declined, killers)
        goals, source = campaign.loaded.goals, campaign.loaded.source.split("\n")
        for index, draft in enumerate(wanted):
            lines = gaps.lines_of(goals, ids_of(draft.reached))
            wanted[index] = marked_if_posix(draft, " ".join(source[line - 1] for line in lines))
        return self.keeper.add(wanted, goals, deadline)

    def _destination(self) -> output.Destination:
        target, options = self._campaign.target, self._options
        where = options.output_folder, self._shared.files, options.project
        return output.choose_for(target.module, *where, target.label)

    def _tick(self) -> None:
        self._campaign.show(events.VERIFYING)
