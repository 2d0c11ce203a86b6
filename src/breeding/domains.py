"""Lets a search choose what a Hypothesis strategy gives, and only among what it could have given.

It uses nothing but the public functions of `hypothesis.strategies`, so any release will do.
"""

from __future__ import annotations

import inspect
import math
import re
import sys
import unicodedata
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

Admits = Callable[[Any], bool]
Place = tuple[int, int]  # where a test's file asks for a strategy: a line and an instruction
Drawn = dict[Place, list[Any]]  # the values that each gave for one example, in order

_KNOWN = (
    "integers floats text characters binary from_regex booleans none just sampled_from"
    " lists tuples one_of dictionaries"
).split()


class _Known(NamedTuple):
    steered: object  # holding it keeps its id
    plain: object
    admits: Admits


class Steering:
    """A strategy gives the values of `plan` that it admits, and otherwise its own.

    What is mapped, filtered or composed from it is still Hypothesis's work, so it stays legal too.
    """

    def __init__(self) -> None:
        self.plan: Drawn = {}
        self.drawn: Drawn = {}
        self._known: dict[int, _Known] = {}

    def install(self, strategies: ModuleType) -> None:
        """Before the tests are imported."""
        for name in _KNOWN:
            setattr(strategies, name, partial(self._made, name, getattr(strategies, name)))

    def _made(self, name: str, real: Callable[..., Any], /, *given: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_globals.get("__name__", "").startswith("hypothesis"):
            return real(*given, **options)
        admits = self._domain(name, inspect.signature(real).bind(*given, **options).arguments)
        if admits is None:
            return real(*given, **options)
        plain = real(*map(self._plain, given), **{k: self._plain(v) for k, v in options.items()})
        steered = plain.map(partial(self._chosen, (caller.f_lineno, caller.f_lasti), admits))
        self._known[id(steered)] = _Known(steered, plain, admits)
        return steered

    def _chosen(self, place: Place, admits: Admits, value: Any) -> Any:
        if (planned := self.plan.get(place)) and admits(wanted := planned.pop(0)):
            value = wanted
        self.drawn.setdefault(place, []).append(deepcopy(value) if _is_data(value) else value)
        return deepcopy(value) if _is_data(value) else value

    def _plain(self, given: object) -> object:
        return self._known[id(given)].plain if id(given) in self._known else given

    def _domain(self, name: str, given: Mapping[str, Any]) -> Admits | None:
        """None if it cannot be told which values are legal."""
        if name in ("lists", "dictionaries", "tuples", "one_of"):
            inner = given.get("args") or [given.get(k) for k in ("elements", "keys", "values")]
            inner = [each for each in inner if each is not None]
            if given.get("unique_by") or any(id(each) not in self._known for each in inner):
                return None
            return _of_container(name, [self._known[id(each)].admits for each in inner], given)
        alphabet = given.get("alphabet")
        is_letter = self._known[id(alphabet)].admits if id(alphabet) in self._known else None
        if isinstance(alphabet, str | list | tuple):
            is_letter = alphabet.__contains__
        elif alphabet is None:
            is_letter = partial(_is_character, {})
        return is_letter and _of_scalar(name, given, is_letter)


def _of_container(name: str, inner: list[Admits], given: Mapping[str, Any]) -> Admits:
    def admits(value: Any) -> bool:
        if name == "one_of":
            return any(each(value) for each in inner)
        if name == "tuples":
            is_whole = type(value) is tuple and len(value) == len(inner)
            return is_whole and all(each(part) for each, part in zip(inner, value, strict=True))
        if type(value) is not (list if name == "lists" else dict) or not _fits(value, given):
            return False
        if given.get("unique") and any(list(value).count(each) > 1 for each in value):
            return False
        values = value.values() if isinstance(value, dict) else ()
        return all(map(inner[0], value)) and all(map(inner[-1], values))

    return admits


def _of_scalar(name: str, given: Mapping[str, Any], is_letter: Admits) -> Admits:
    def admits(value: Any) -> bool:
        kind = type(value)
        match name:
            case "integers":
                return kind is int and _is_within(value, given)
            case "floats":
                is_double = given.get("width", 64) == 64
                return (
                    kind is float
                    and is_double
                    and math.isfinite(value)
                    and _is_within(value, given)
                )
            case "text":
                return kind is str and _fits(value, given) and all(map(is_letter, value))
            case "binary":
                return kind is bytes and _fits(value, given)
            case "characters":
                return kind is str and len(value) == 1 and _is_character(given, value)
            case "from_regex":
                pattern = re.compile(given["regex"])
                find = pattern.fullmatch if given.get("fullmatch") else pattern.search
                is_text = kind is str is type(pattern.pattern)
                return is_text and bool(find(value)) and all(map(is_letter, value))
        choices = {"booleans": [True, False], "none": [None], "just": [given.get("value")]}
        options: Any = choices.get(name) or given["elements"]
        return any(type(each) is kind and each == value for each in options)

    return admits


def _is_within(number: float, given: Mapping[str, Any]) -> bool:
    least, most = given.get("min_value"), given.get("max_value")
    if (given.get("exclude_min") and number == least) or (
        given.get("exclude_max") and number == most
    ):
        return False
    return (least is None or number >= least) and (most is None or number <= most)


def _fits(value: Any, given: Mapping[str, Any]) -> bool:
    most = given.get("max_size")
    return len(value) >= given.get("min_size", 0) and (most is None or len(value) <= most)


def _is_character(given: Mapping[str, Any], letter: str) -> bool:
    def option(*names: str) -> Any:  # by its present name, or its older one
        return next((given[name] for name in names if given.get(name) is not None), None)

    if letter in (option("include_characters", "whitelist_characters") or ""):
        return True
    category, wanted = unicodedata.category(letter), option("categories", "whitelist_categories")
    unwanted = ("Cs", *(option("exclude_categories", "blacklist_categories") or ()))
    codec = given.get("codec") or "utf-8"
    return (
        letter not in (option("exclude_characters", "blacklist_characters") or "")
        and not category.startswith(unwanted)
        and (wanted is None or category.startswith(tuple(wanted)))
        and (option("min_codepoint") or 0) <= ord(letter) <= (option("max_codepoint") or math.inf)
        and bool(letter.encode(codec, "ignore"))
    )


def _is_data(value: object) -> bool:
    """Whether a copy of it is as good. A test may compare a sampled object by its identity."""
    if isinstance(value, dict):
        return all(map(_is_data, value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_data, value))
    return value is None or type(value) in (bool, int, float, str, bytes)
