"""Coroutines, generators and context managers run nothing until they are driven."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Awaitable
from itertools import islice
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

SOME = 20  # as many items as the printed test takes from a generator that may never end

AUTOMATIC: dict[type, str] = {
    CoroutineType: "await",
    GeneratorType: "iterate",
    AsyncGeneratorType: "async iterate",
    contextlib._GeneratorContextManager: "enter",
    contextlib._AsyncGeneratorContextManager: "async enter",
    **dict.fromkeys((map, filter, zip), "iterate"),
}


class Driver:
    def __init__(self) -> None:
        self._loop: Any = None
        self._current: Any = None

    def drive(self, lazy: Any, how: str) -> tuple[object, str]:
        """The result, and the way of driving that the written test must use."""
        if how in ("iterate", "iterate some"):
            remaining = iter(lazy)
            items = list(islice(remaining, SOME))
            return items, "iterate" if how == "iterate" and len(items) < SOME else "iterate some"
        if how == "enter":
            with lazy as entered:
                return entered, how
        return self._run(_drive_async(lazy, how)), how

    def forget_loop(self) -> None:
        """A fork must not share its parent's loop."""
        self._loop = None
        if asyncio := sys.modules.get("asyncio"):  # as the written tests' fixture does
            self._current = asyncio.new_event_loop()
            asyncio.set_event_loop(self._current)

    def tidy(self) -> None:
        """Drop what a test left waiting on the current loop, which never runs."""
        if loop := self._current:
            loop._ready.clear()
            loop._scheduled.clear()
            if loop.is_closed():
                self.forget_loop()
            else:  # `asyncio.run` unsets it
                sys.modules["asyncio"].set_event_loop(loop)

    def _run(self, coroutine: Awaitable[object]) -> object:
        asyncio = sys.modules.get("asyncio") or __import__("asyncio")
        # A new loop costs several times a typical test, so one is kept while it stays clean.
        loop = self._loop or asyncio.new_event_loop()
        self._loop = None
        try:
            return loop.run_until_complete(coroutine)
        finally:
            if loop._ready or loop._scheduled or asyncio.all_tasks(loop) or loop.is_closed():
                with contextlib.suppress(RuntimeError):
                    loop.close()
            else:
                self._loop = loop


async def _drive_async(lazy: Any, how: str) -> object:
    if how == "await":
        return await lazy
    if how == "async enter":
        async with lazy as entered:
            return entered
    return [item async for item in lazy]
