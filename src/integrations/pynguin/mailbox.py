"""How the plug-in and covsearch's search talk: through files in a folder that lasts one run.

A pipe would not do, since Pynguin forks its worker and restarts it after a crash.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ...sandbox.wire import decode_message, encode_message


class Offer(NamedTuple):
    source: str  # one test function, with its imports inside
    lines: list[int]  # of the functions in which it is the best test for some goal


class Plateau(NamedTuple):
    lines: list[int]  # that are still uncovered


class Injected(NamedTuple):
    seeds: int
    goals: int


class Finished(NamedTuple):
    """Pynguin's search has."""


class Tail:
    """Reads the lines that another process adds to a file."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "a+b")  # noqa: SIM115
        self._file.seek(0)
        self._partial = b""

    def read(self) -> str:
        whole, newline, self._partial = (self._partial + self._file.read()).rpartition(b"\n")
        return (whole + newline).decode(errors="replace")

    def close(self) -> None:
        self._file.close()


class Mailbox:
    def __init__(self, folder: str) -> None:
        self.news = os.path.join(folder, "news.jsonl")
        self._offers = os.path.join(folder, "offers.json")
        self._stop = os.path.join(folder, "stop")

    def offer(self, offers: Iterable[Offer]) -> None:
        """Replace what is on offer."""
        with suppress(OSError):  # the subject's doing, and Pynguin can go on without seeds
            with open(f"{self._offers}.tmp", "w", encoding="ascii") as file:
                json.dump(list(offers), file)
            os.replace(file.name, self._offers)

    def offers(self) -> list[Offer]:
        try:
            with open(self._offers, encoding="ascii") as file:
                return [Offer(*fields) for fields in json.load(file)]
        except (OSError, ValueError):
            return []

    def tell(self, message: Plateau | Injected | Finished) -> None:
        with suppress(OSError), open(self.news, "a", encoding="ascii") as file:
            file.write(json.dumps(encode_message(message)) + "\n")

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            open(self._stop, "x").close()

    def is_stopped(self) -> bool:
        return os.path.exists(self._stop)


def heard(news: Tail) -> list[object]:
    messages = []
    for line in news.read().splitlines():
        with suppress(ValueError):  # cut short by a crash
            messages.append(decode_message(json.loads(line), Plateau | Injected | Finished))
    return messages
