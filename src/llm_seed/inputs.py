"""Reads values out of replies that are not tests: the rest of a call, a list, a bare word."""

from __future__ import annotations

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Iterator, Sequence

# Only a short reply can be a bare value, and only its start can be a list of inputs.
LONGEST_VALUE = 200
LONGEST_TEXT = 4000
MOST_VALUES = 8  # a few more than were asked for
MOST_OPENINGS = 12  # brackets in prose that may come before the list
CALLEE = "_callee"
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError)
_QUOTED = re.compile(r"\"([^\"\n]+)\"|`([^`\n]+)`|(?<!\w)'([^'\n]+)'|\*\*([^*\n]+)\*\*")
_INTRODUCED = re.compile(r"(?:\bis:?|:|=)\s+(\S.*?)[.!]?$", re.MULTILINE)
_BULLET = re.compile(r"^(?:[-*]|\d+[.)])\s+")


def unfenced(text: str) -> str:
    return re.sub(r"(?m)^\s*```[\w+-]*\s*$", "", text).strip()


def call_with(arguments: str) -> ast.Call | None:
    """A call of CALLEE, if the text is an argument list of literals."""
    with contextlib.suppress(*_UNREADABLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        call = ast.parse(f"{CALLEE}({arguments})", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            values = [*call.args, *(each.value for each in call.keywords)]
            for value in values:
                ast.literal_eval(value)
            return call if values else None
    return None


def rest_of_call(text: str) -> str | None:
    """The arguments, if the reply goes on from `f(` as it was asked to."""
    line = unfenced(text).partition("\n")[0].strip("` ")[:LONGEST_TEXT]
    starts = (line[: end.start()] for end in re.finditer(r"\)|$", line))
    return next(filter(call_with, starts), None)


def listed_arguments(text: str, parameters: Sequence[str]) -> list[str]:
    """An argument list, as source, for each entry of the first list in the reply."""
    entries = next(_lists(text[:LONGEST_TEXT]), [])
    if len(parameters) > 1 and not any(isinstance(e, (list, tuple, dict)) for e in entries):
        entries = [entries, *entries] if len(entries) == len(parameters) else entries
    found = []
    for entry in entries[:MOST_VALUES]:
        if isinstance(entry, dict) and entry and set(entry) <= set(parameters):
            found.append(", ".join(f"{name}={value!r}" for name, value in entry.items()))
        elif isinstance(entry, (list, tuple)) and len(parameters) > 1:
            found.append(", ".join(map(repr, entry[: len(parameters)])))
        else:
            found.append(repr(entry))
    return found


def bare_values(text: str) -> list[str]:
    """Each string that a reply such as "The password is swordfish." might mean."""
    text = unfenced(text)[:LONGEST_TEXT]
    lines = [_BULLET.sub("", line.strip()) for line in text.splitlines()]
    quoted = ["".join(groups) for groups in _QUOTED.findall(text)]
    last_words = [line.split()[-1].strip(".!") for line in lines if line]
    found = [*quoted, *_INTRODUCED.findall(text), *lines, *last_words]
    return [each for each in dict.fromkeys(found) if 0 < len(each) <= LONGEST_VALUE][:MOST_VALUES]


def _lists(text: str) -> Iterator[list[object]]:
    for opening in list(re.finditer(r"\[", text))[:MOST_OPENINGS]:
        rest = text[opening.start() :]
        # Whole if it closes; if it was cut off, up to its last complete entry.
        whole = [rest[: match.end()] for match in re.finditer(r"\]", rest)]
        cut = [rest[: match.start()] + "]" for match in re.finditer(",", rest)]
        for candidate in (*whole[: MOST_VALUES**2], *reversed(cut[: MOST_VALUES**2])):
            if isinstance(value := _literal(candidate), list) and value:
                yield value
                break


def _literal(text: str) -> object:
    with contextlib.suppress(*_UNREADABLE):
        return json.loads(text, parse_constant=str)
    with contextlib.suppress(*_UNREADABLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(text)
    return None
