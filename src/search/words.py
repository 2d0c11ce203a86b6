"""What a name suggests about its value. Only ever a first guess."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import AnyStr

MAX_CACHED_NAMES = 4096

# None is part of another, so each can be traced through splits and joins by its text.
WORDS = (
    "alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliet",
    "kilo", "lima", "mike", "november", "oscar", "papa", "quebec", "romeo", "sierra", "tango",
    "uniform", "victor", "whiskey", "yankee", "zulu",
)  # fmt: skip
# The search glues its words to other text.
_PIECE = r"(?s){0}|(?:(?!{0})\w)+|.".format("|".join(WORDS))

_BY_LAST_WORD: dict[str, tuple[object, ...]] = {
    "url uri link endpoint href": ("https://example.com/page", "http://example.org/a/b?id=1"),
    "path file filename filepath fname src dest dst": ("data.txt", "notes.txt", "docs/index.txt"),
    "dir directory folder root dirname cwd": ("docs", "build"),
    "host hostname domain server": ("example.com", "localhost"),
    "ip address addr": ("192.0.2.1", "2001:db8::1"),
    "email mail": ("alice@example.com",),
    "user username owner author": ("alice", "carol"),
    "encoding charset": ("utf-8", "ascii"),
    "errors": ("strict", "replace"),
    "version": ("1.2.3", "2.0"),
    "date day": ("2021-03-15",),
    "text message msg line title description": ("hello world", "Good morning"),
    "sep separator delimiter": (",", "-"),
    "port": (8080,),
    "rc returncode status": (0, 1),
    "n i j k x y count size length index idx num number limit offset depth level width height"
    " timeout retries pos position amount total age indent start end lineno seconds": (1, 2, 3),
    "force verbose debug strict enabled recursive flag quiet required exists": (True, False),
    "kwargs options opts config params headers vars variables env settings context ctx mapping"
    " attrs dict facts metadata": ({},),
    "args argv items list": ([],),
}
_GUESSES = {word: values for words, values in _BY_LAST_WORD.items() for word in words.split()}
# These say nothing about the value, so a neutral word does as well.
GENERIC = frozenset(
    "arg args content data element input item obj other param str string text val value".split()
)
_ENDINGS = frozenset("exit quit abort die fail fatal bail".split())
_PREDICATES = frozenset("is has can should use allow include enable skip ignore no".split())


@lru_cache(MAX_CACHED_NAMES)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z0-9]+", name))


@lru_cache(MAX_CACHED_NAMES)
def guesses(name: str) -> tuple[object, ...]:
    words = words_of(name)
    if not words:
        return ()
    if (words[0] in _PREDICATES and len(words) > 1) or words[-1] in ("isfile", "isdir"):
        return (True, False)
    return _GUESSES.get(words[-1], ())


def is_generic(name: str) -> bool:
    return bool(name) and GENERIC.issuperset(words_of(name))


def names_a_type(name: str) -> bool:
    return not {"type", "cls", "class", "klass", "annotation"}.isdisjoint(words_of(name))


def singular(name: str) -> str:
    """The name for an element of the collection that is called `name`."""
    return name[:-1] if name.endswith("s") and not name.endswith("ss") else f"{name}[]"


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
