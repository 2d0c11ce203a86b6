"""Swaps the subject's functions between their probed code and code with mutants planted in it."""

from __future__ import annotations

import builtins
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from types import CodeType, FunctionType

from ..instrument.mutants import DATA, SWITCH, plant
from ..instrument.source import codes_in
from ..subject.loaded import Subject


class MutantSwitch:
    def __init__(self, subject: Subject) -> None:
        module, self.mutants = plant(subject.tree, subject.path, vars(subject.module))
        self._by_datum: dict[int, list[int]] = {}
        for number, mutant in enumerate(self.mutants):
            if mutant.variant:
                self._by_datum.setdefault(id(mutant.datum), []).append(number)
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

        def read(value: object) -> object:
            reached.update(self._by_datum.get(id(value), ()))
            return value

        vars(builtins).update({SWITCH: reached.add, DATA: read})
        return reached

    def switch_on(self, *numbers: int) -> None:
        mutants = [self.mutants[number] for number in numbers]
        others = {id(each.datum): copy(each.variant.value) for each in mutants if each.variant}
        vars(builtins)[SWITCH] = frozenset(numbers).__contains__
        vars(builtins)[DATA] = lambda value: others.get(id(value), value)

    def _swap(self, planted: bool) -> None:
        if planted != self._is_planted:
            self._is_planted = planted
            for function, *codes in self._swaps:
                function.__code__ = codes[planted]
