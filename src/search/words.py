"""The words that the search passes for any value, and what it reads in names."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import AnyStr

from ..subject.vocabulary import MAX_CACHED_NAMES
from ..subject.vocabulary import guesses as guesses
from ..subject.vocabulary import singular as singular
from ..subject.vocabulary import words_of as words_of

# None is part of another, so each can be traced through splits and joins by its text.
WORDS = (
    "alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliet",
    "kilo", "lima", "mike", "november", "oscar", "papa", "quebec", "romeo", "sierra", "tango",
    "uniform", "victor", "whiskey", "yankee", "zulu",
)  # fmt: skip
# What they become in a written test, where nothing says what a value stands for.
PLACEHOLDERS = (
    "apple", "banana", "cherry", "lemon", "mango", "orange", "peach", "pear", "plum", "kiwi",
    "lime", "grape", "melon", "apricot", "coconut", "tomato", "walnut", "mandarin",
)  # fmt: skip
# The search glues its words to other text.
_PIECE = r"(?s){0}|(?:(?!{0})\w)+|.".format("|".join(WORDS))

# These say nothing about the value, so a neutral word does as well.
GENERIC = frozenset(
    "arg args content data element input item obj other param str string text val value".split()
)
_ENDINGS = frozenset("exit quit abort die fail fatal bail".split())


def is_generic(name: str) -> bool:
    return bool(name) and GENERIC.issuperset(words_of(name))


def names_a_type(name: str) -> bool:
    return not {"type", "cls", "class", "klass", "annotation"}.isdisjoint(words_of(name))


def snake_case(name: str) -> str:
    found = re.findall(r"(?:[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z0-9]+)\d*", name)
    return "_".join(found).lower()


@lru_cache(MAX_CACHED_NAMES)
def names_in(source: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W\d]\w*", source))


def ends_the_program(name: str) -> bool:
    return not _ENDINGS.isdisjoint(words_of(name))


def pieces(text: AnyStr) -> list[AnyStr]:
    """A string or bytes, cut into words and the single characters between them."""
    return re.findall(_PIECE if isinstance(text, str) else _PIECE.encode(), text)
