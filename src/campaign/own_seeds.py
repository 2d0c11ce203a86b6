"""The user's own seeds, fed to the search beside the model's."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from queue import SimpleQueue
from threading import Thread

from ..api_types import Plateau, SeedSource
from ..search.link import Aim, Seed
from ..testcase.nodes import Node
from ..testcase.read.parser import parse_tests
from .feeds import NO_TICKET, SeedFeed
from .pool import Loaded

# How Pynguin's test files name the module under test.
_MODULE_ALIAS = re.compile(r"""^(\w+) = sys\.modules\[["']([\w.]+)["']\]$""", re.MULTILINE)


class OwnSeeds(SeedFeed):
    """`texts` go in at the start. `source` is asked once about each distinct plateau."""

    def __init__(
        self,
        module: str,
        loaded: Loaded,
        texts: Iterable[str],
        source: SeedSource | None,
        warn: Callable[[str], None],
    ) -> None:
        self._module, self._loaded, self._source = module, loaded, source
        self._warn = warn
        self._arrived: SimpleQueue[str | Exception] = SimpleQueue()
        for text in texts:
            self._arrived.put(text)
        self._asked: set[Plateau] = set()
        self._waiting: Plateau | None = None
        self._thread: Thread | None = None
        self._seen: set[str] = set()

    @property
    def has_turns(self) -> bool:
        if self._is_asking() or self._waiting or not self._arrived.empty():
            return True
        return self._source is not None and not self._asked

    def plateau(self, aims: list[Aim], covered: Collection[int]) -> None:
        plateau = Plateau(
            module=self._module,
            source=self._loaded.source,
            functions=tuple(sorted({aim.callable for aim in aims})),
            lines=tuple(sorted({self._loaded.goals.items[aim.goal].line for aim in aims})),
        )
        if self._source and plateau not in self._asked:
            self._waiting = plateau

    def collect(self) -> tuple[list[Seed], list[Node]]:
        if self._source and self._waiting and not self._is_asking():
            plateau, self._waiting = self._waiting, None
            self._asked.add(plateau)
            # A daemon, so that a source that never answers cannot keep the process alive.
            self._thread = Thread(target=self._ask, args=(self._source, plateau), daemon=True)
            self._thread.start()
        seeds: list[Seed] = []
        literals: list[Node] = []
        while not self._arrived.empty():
            text = self._arrived.get()
            if isinstance(text, Exception):
                self._source = self._waiting = None
                self._warn(f"The source of seeds failed, and is not asked again: {text!r}.")
            elif text not in self._seen:
                self._seen.add(text)
                text = _MODULE_ALIAS.sub(r"import \2 as \1", text)
                parsed = parse_tests(text, self._module, self._loaded.names)
                if not parsed.cases:
                    self._warn(f"A seed holds no test: {parsed.error}.")
                seeds += [Seed(NO_TICKET, case) for case in parsed.cases]
                literals += parsed.literals
        return seeds, literals

    def _is_asking(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _ask(self, source: SeedSource, plateau: Plateau) -> None:
        try:
            texts = source(plateau)
            for text in [texts] if isinstance(texts, str) else texts:
                if not isinstance(text, str):
                    raise TypeError(f"a seed must be a string, not {type(text).__name__}")
                self._arrived.put(text)
        except Exception as error:
            self._arrived.put(error)
