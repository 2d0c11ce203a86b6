"""Outside Pynguin: hear of its plateaus, and keep the mailbox stocked with seeds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from ...campaign.options import RunOptions
from ...common.errors import EngineError
from ...common.events import Observer
from ...llm_client.summary import ModelSummary
from ...subject.locate import LoadError, Target
from .mailbox import Finished, Injected, Mailbox, Offer, Plateau, Tail, heard
from .side_search import SideSearch

OFFER_SECONDS = 0.5  # printing the archive more often would take time from the search
LONGEST_RUN = 7 * 24 * 3600  # Pynguin decides when to stop, but the search needs some deadline


class Feeder:
    def __init__(self, mailbox: Mailbox, observer: Observer) -> None:
        self.injected = self.gained = 0
        self.model_summary: ModelSummary = {}
        self._mailbox, self._observer = mailbox, observer
        self._news = Tail(mailbox.news)
        self._uncovered: set[int] = set()
        self._finished = False
        self._offers: list[Offer] = []
        self._offered_at = 0.0

    def run(
        self,
        module: str,
        root: str,
        python: str,
        options: RunOptions,
        has_ended: Callable[[], bool],
    ) -> None:
        """Returns when Pynguin's search is over, or ours has nothing more to give."""
        search = SideSearch(
            Target(module, (root,)), replace(options, python=python), self._observer
        )

        def is_over() -> bool:
            self.listen()
            if monotonic() - self._offered_at >= OFFER_SECONDS:
                self._offer(search)
            return has_ended() or self._finished

        try:
            search.run(monotonic() + LONGEST_RUN, is_over, lambda: self._uncovered)
        except (LoadError, EngineError) as error:
            self._observer.warning(f"Pynguin goes on without seeds. {error}")
        self._offer(search)
        self.model_summary = search.model_summary

    def listen(self) -> None:
        for message in heard(self._news):
            if isinstance(message, Plateau):
                self._uncovered = set(message.lines)
            elif isinstance(message, Injected):
                self.injected += message.seeds
                self.gained += message.goals
            elif isinstance(message, Finished):
                self._finished = True

    def close(self) -> None:
        self._news.close()

    def _offer(self, search: SideSearch) -> None:
        if (offers := search.offers()) != self._offers:
            self._offers = offers
            self._mailbox.offer(offers)
        self._offered_at = monotonic()
