"""What people put under a name. Only ever a first guess."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

MAX_CACHED_NAMES = 4096

# The type of the first value is the one that the name suggests.
_BY_LAST_WORD: dict[str, tuple[object, ...]] = {
    "url uri link endpoint href": ("https://example.com/page", "http://example.org/a/b?id=1"),
    "path file filename filepath fname src dest dst": ("data.txt", "notes.txt", "docs/index.txt"),
    "dir directory folder root dirname cwd": ("docs", "build"),
    "ext extension": (".txt", ".csv"),
    "host hostname domain server netloc": ("example.com", "localhost"),
    "scheme protocol": ("https", "http"),
    "ip address addr": ("192.0.2.1", "2001:db8::1"),
    "netmask": ("255.255.255.0",),
    "mac": ("00:1a:2b:3c:4d:5e",),
    "email mail recipient sender": ("alice@example.com", "bob@example.com"),
    "phone": ("+1 202 555 0143",),
    "user username owner author customer login": ("alice", "carol"),
    "name": ("alice", "bob", "carol"),
    "password passwd secret salt": ("s3cret", "hunter2"),
    "role": ("admin", "editor"),
    "group team department": ("staff", "sales"),
    "category tag label topic genre": ("books", "music", "news"),
    "product sku": ("widget", "gadget"),
    "field column attr attribute": ("title", "author"),
    "section": ("general", "advanced"),
    "slug": ("hello-world",),
    "city": ("Paris", "Oslo"),
    "country": ("FR", "US"),
    "currency": ("EUR", "USD"),
    "locale lang language": ("en", "fr"),
    "color colour": ("red", "blue"),
    "unit": ("kg", "m"),
    "encoding charset": ("utf-8", "ascii"),
    "mimetype mime": ("text/plain", "application/json"),
    "errors": ("strict", "replace"),
    "version": ("1.2.3", "2.0"),
    "date": ("2024-03-15", "2023-12-01"),
    "text message msg line description body comment note sentence summary bio": (
        "hello world",
        "Good morning",
    ),
    "title subject heading caption": ("Weekly report", "Release notes"),
    "reason": ("out of stock", "too late"),
    "html markup": ("<p>Hello</p>",),
    "query": ("books", "id=1"),
    "prefix": ("app", "test"),
    "suffix": ("_old", ".bak"),
    "sep separator delimiter": (",", "-"),
    "char ch": ("a", "-"),
    "port": (8080, 443),
    "rc returncode status": (0, 1),
    "year": (2024, 2023),
    "month": (3, 12),
    "day": (15, 1),
    "hour hours": (9, 18),
    "minute minutes second seconds timeout ttl interval delay duration": (30, 60, 5),
    "days": (7, 30),
    "timestamp epoch": (1_700_000_000,),
    "age": (30, 17),
    "amount total balance subtotal budget due paid payment deposit": (100, 250, 40),
    "rent salary wage income cents pence": (1200, 850),
    "price cost fee": (19.99, 5.0, 20, 5),
    "rate ratio factor probability fraction": (0.25, 0.5),
    "percent percentage pct score": (25, 80),
    "weight distance": (2.5, 12.0),
    "lat latitude lon lng longitude": (48.85, 2.35),
    "size length capacity limit maxsize maxlen": (10, 3, 1024),
    "width height": (80, 4, 20),
    "lower low minimum": (1, 0, 5),
    "upper high maximum": (10, 5, 100),
    "indent tabwidth indentwidth tabsize": (4, 2, 8),
    "count quantity qty retries attempts precision digits ndigits places": (3, 2, 5),
    "n i j k x y index idx num number offset depth level pos position start end stop step lineno"
    " page priority": (1, 2, 3),
    "force verbose debug strict enabled recursive flag quiet required exists reverse silent"
    " overwrite override lowercase uppercase inplace optional active": (True, False),
    "kwargs options opts config params headers vars variables env settings context ctx mapping"
    " attrs dict facts metadata environ": ({},),
    "args argv items list": ([],),
}
_GUESSES = {word: values for words, values in _BY_LAST_WORD.items() for word in words.split()}
_PREDICATES = frozenset("is has can should use allow include enable skip ignore no keep".split())
_LEADING = frozenset("days hours minutes seconds amount price cost rate age total".split())
_COUNTS = frozenset("num n max min".split())
# What is called `file_name` is a file's, and not a person's.
_QUALIFIED = frozenset("name str string text".split())
_AXES = ({"line", "lineno", "row"}, {"column", "col", "colno"})
_THINGS = ("report", "invoice")


@lru_cache(MAX_CACHED_NAMES)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z0-9]+", name))


@lru_cache(MAX_CACHED_NAMES)
def guesses(name: str) -> tuple[object, ...]:
    words = words_of(name)
    if not words:
        return ()
    *before, last = words
    if (words[0] in _PREDICATES and before) or last in ("isfile", "isdir"):
        return (True, False)
    found = _GUESSES.get(last, ())
    if words[-2:] in (("content", "type"), ("media", "type"), ("mime", "type")):
        return _GUESSES["mimetype"]
    if words[-2:] in (("last", "name"), ("family", "name")) or last in ("surname", "lastname"):
        return ("Smith", "Jones")
    if before and last in _QUALIFIED:
        if texts := tuple(each for each in _GUESSES.get(before[-1], ()) if type(each) is str):
            return texts
        if last == "name" and before[-1] not in ("first", "last", "full", "display", "new"):
            return _THINGS
    if before and words[0] in _COUNTS and not (found and type(found[0]) in (int, float)):
        return found if last in ("version", "date") else (3, 10)
    # As in `days_late`: only a number's unit or kind comes first.
    first = _GUESSES.get(words[0], ())
    return found or (first if words[0] in _LEADING else ())


def is_callback(name: str) -> bool:
    """`start_response` is WSGI's."""
    words = words_of(name)
    is_event = len(words) > 1 and words[0] == "on"
    return is_event or name == "start_response" or name.endswith(("callback", "hook", "listener"))


def is_coordinate(name: str, parameters: Iterable[str]) -> bool:
    """Alone, a line is a text and a column a name. Side by side they are numbers."""
    endings = {word for each in parameters for word in words_of(each)[-1:]}
    is_pair = all(endings & axis for axis in _AXES)
    return is_pair and any(words_of(name)[-1] in axis for axis in _AXES)


def singular(name: str) -> str:
    """The name for an element of the collection that is called `name`."""
    return name[:-1] if name.endswith("s") and not name.endswith("ss") else f"{name}[]"


def known_words() -> set[str]:
    return {word for values in (*_BY_LAST_WORD.values(), _THINGS) for word in words_of(str(values))}
