"""Recorded replies as a source. What it hands over depends on the aims alone, never on time."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from ..llm_client import recorded
from ..llm_client.summary import ModelSummary
from ..search.link import Aim
from .reply import Reply

# Recorded replies are free, so a batch is bounded only by the pause while it is parsed and run.
BATCH = 150


class Replay:
    def __init__(self, path: Path, module: str) -> None:
        self._waiting = [
            Reply(
                str(entry.get("target") or ""),
                str(entry["reply"]),
                str(entry.get("source") or "replay"),
                str(entry.get("style") or ""),
                str(entry.get("continues") or ""),
            )
            for entry in recorded.read(path)
            if entry["module"] == module
        ]
        self.recorded = self._waiting[:]
        self._ready: list[Reply] = []
        self.notices = [] if self._waiting else [f"{path} holds no replies about {module}."]

    @property
    def has_turns(self) -> bool:
        return bool(self._waiting or self._ready)

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        names = {aim.callable for aim in aims}
        # A reply about a class serves its methods, and one about a function its closures.
        aimed = names | {name[: dot.start()] for name in names for dot in re.finditer(r"\.", name)}
        turns: dict[str, int] = {}
        order = []
        for reply in self._waiting:
            # Targets take turns, so that one with hundreds of replies does not fill the batch.
            turns[reply.target] = turns.get(reply.target, 0) + 1
            order.append((reply.target not in aimed, turns[reply.target]))
        queue = [self._waiting[i] for i in sorted(range(len(order)), key=order.__getitem__)]
        self._ready += queue[:BATCH]
        self._waiting = queue[BATCH:]

    def poll(self) -> list[Reply]:
        ready, self._ready = self._ready, []
        return ready

    def settled(self, reply: Reply) -> None:
        pass

    def summary(self) -> ModelSummary:
        used = sum(bool(reply.ticket or reply.kept) for reply in self.recorded)
        return {"status": "replayed", "requests": used, "recorded": len(self.recorded)}

    def close(self) -> None:
        pass
