"""Puts what a test passes and sets up into words, to tell it from its siblings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...search.words import PLACEHOLDERS, WORDS
from ...subject.references import last_name
from ...testcase import nodes
from ...testcase.nodes import Node
from ..callees import action_in
from .phrases import MAX_NOUN_WORDS, SYMBOLS, number_words, words

_COUNTS = ("no", "one", "two", "three", "four", "five")
# The search's own words say nothing of the input.
_PLACEHOLDER = re.compile("|".join([*(rf"\b{word}\b" for word in PLACEHOLDERS), *WORDS]))

Phrase = tuple[str, ...]


def circumstances(case: Node, parameters: Sequence[str]) -> list[Phrase]:
    """The last call's arguments first. `parameters` are the names of its positional ones."""
    *before, last = case.parts
    bound = {step.value: step.children[0] for step in before if step.kind == nodes.LET}
    action, found = action_in(last), list[list[str]]()
    arguments = action.children[1:] if action.kind in (nodes.CALL, nodes.OPERATOR) else ()
    for index, argument in enumerate(arguments or last.children[1:]):
        name = parameters[index] if index < len(parameters) else ""
        value = bound.get(argument.value, argument) if argument.kind == nodes.VAR else argument
        found += _of_value(_noun(name), value)
    for step in reversed(before):
        found += _of_step(step)
    return list(dict.fromkeys(tuple(phrase) for phrase in found if phrase[1:]))


def _of_step(step: Node) -> Iterator[list[str]]:
    action = action_in(step)
    if step.kind == nodes.VERBOSE:
        yield ["at", "debug", "level"]
    elif step.kind == nodes.ENV:
        yield ["without" if action == nodes.NONE else "with", *_noun(step.value)]
    elif step.kind in (nodes.FILE, nodes.FOLDER, nodes.STDIN):
        yield ["with", *["existing"] * (step.kind != nodes.STDIN), step.kind]
    if step.kind == nodes.ASSIGN and action.kind == nodes.ATTR:
        yield from _of_value(_noun(action.value), step.children[1])
    elif step.kind == nodes.PATCH:
        yield from _of_value(_noun(last_name(step.value)), action)
    elif step.kind != nodes.PIN and step.children:
        if action.kind == nodes.CALL and action.children[0].kind == nodes.ATTR:
            yield ["after", *_noun(action.children[0].value)]
        name = "file" if step.kind == nodes.FILE else step.value or ""
        yield from _of_value(_noun(name), step.children[0])


def _of_value(noun: list[str], node: Node) -> Iterator[list[str]]:
    kind, value, children = node
    if kind == nodes.CONST:
        yield from _of_constant(noun, value)
    elif kind == nodes.KEYWORD:
        noun = _noun(value)
    elif kind == nodes.PAIR and type(key := children[0].value) is str:
        noun, children = [] if _PLACEHOLDER.search(key) else _noun(key), children[1:]
        yield ["with", *noun, "key"] if noun else []
    elif kind == nodes.REF:
        yield ["with", *_noun(last_name(value))]
    elif kind == nodes.RAISES:
        yield ["when", *noun, "fails"] if noun else []
    elif kind in (*nodes.SEQUENCES, nodes.DICT):
        size = _COUNTS[len(children)] if len(children) < len(_COUNTS) else "many"
        items = "item" if len(children) == 1 else "items"
        yield ["with", size, items, *(["in", *noun] if noun else [])] if children else []
        yield [] if children else ["with", "empty", *(noun or [kind])]
    is_made = kind == nodes.CALL
    for child in children:
        if kind in nodes.SEQUENCES and type(child.value) in (int, float) and noun:
            yield ["with", *number_words(child.value), "in", *noun]
        else:
            yield from _of_value([] if is_made else noun, child)


def _of_constant(noun: list[str], value: object) -> Iterator[list[str]]:
    if value is None or value is False:
        yield ["without", *noun] if noun else ["with", str(value).lower()]
    elif value is True:
        yield ["with", *(noun or ["true"])]
    elif isinstance(value, (int, float)):
        sign = "negative" if value < 0 else "zero" if value == 0 else ""
        yield ["with", sign, *(noun or ["value"])] if sign else []
        yield ["with", *(noun or ["value"]), "of", *number_words(value)]
    elif isinstance(value, (str, bytes)):
        text = value if isinstance(value, str) else value.decode("latin-1")
        plain = _PLACEHOLDER.sub("", text)
        if not text.strip():
            yield ["with", "blank" if text else "empty", *(noun or ["text"])]
        elif plain == text and 0 < len(said := words(text)) <= MAX_NOUN_WORDS:
            yield ["with", *(noun or ["text"] * said[0].isdigit()), *said]
        for mark in dict.fromkeys(SYMBOLS[each] for each in plain if each in SYMBOLS):
            yield ["with", *mark.split(), "in", *(noun or ["text"])]
        yield ["with", *noun] if text else []


def _noun(name: str) -> list[str]:
    return words(name)[-MAX_NOUN_WORDS:] if len(name) > 1 else []
