"""Swaps the subject's functions between their probed code and code with mutants planted in it."""

from __future__ import annotations

import builtins
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType

from ..instrument.mutants import SWITCH, plant
from ..instrument.source import codes_in
from ..subject.loaded import Subject


class MutantSwitch:
    def __init__(self, subject: Subject) -> None:
        module, self.mutants = plant(subject.tree, subject.path)
        planted = {(code.co_name, code.co_firstlineno): code for code in codes_in(module)}
        self._swaps: list[tuple[FunctionType, CodeType, CodeType]] = []
        gc.unfreeze()  # only the collector knows every function, such as those in closures
        for thing in gc.get_objects():
            if type(thing) is FunctionType and thing.__globals__ is vars(subject.module):
                probed = thing.__code__
                code = planted.get((probed.co_name, probed.co_firstlineno))
                if code and code.co_freevars == probed.co_freevars and code.co_name != "<lambda>":
                    self._swaps.append((thing, probed, code))
        gc.freeze()
        self._is_planted = False
        self.record()

    @contextmanager
    def code(self, *, planted: bool) -> Iterator[None]:
        before = self._is_planted
        self._swap(planted)
        try:
            yield
        finally:
            self.record()
            self._swap(before)

    def record(self) -> set[int]:
        """Switch every mutant off. The set fills with those that the next runs pass."""
        reached: set[int] = set()
        vars(builtins)[SWITCH] = reached.add
        return reached

    def switch_on(self, mutant: int) -> None:
        vars(builtins)[SWITCH] = mutant.__eq__

    def _swap(self, planted: bool) -> None:
        if planted != self._is_planted:
            self._is_planted = planted
            for function, *codes in self._swaps:
                function.__code__ = codes[planted]
