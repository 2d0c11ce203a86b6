"""Speaks the formats that the code parses: an input that reaches a parser is made to fit it."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...execution import spies
from ...execution.trace import LibraryCall
from ...execution.tracing import JSON_TEXT
from ...testcase import nodes
from ...testcase.nodes import Node, const
from .. import regexes
from ..editor import Clue, Editor
from ..inputs.recipes import PYTHON_SOURCES
from ..observed.calls import fields_in

SAMPLES = {
    "url": (
        "https://example.com/docs/page.html?id=1#top", "http://alice:secret@example.org:8080/",
        "ftp://example.com/file.txt", "file:///docs/data.txt", "example.com/page",
    ),
    "query": ("id=1&name=alice", "tag=a&tag=b"),
    "python": PYTHON_SOURCES,
    "literal": ("1", "[1, 2]", "{'key': 'value'}", "'text'", "None"),
    "address": ("192.0.2.1", "10.0.0.0/8", "2001:db8::1", "127.0.0.1"),
    "uuid": ("12345678-1234-5678-1234-567812345678",),
    "base64": ("aGVsbG8=", "YWxpY2U6c2VjcmV0"),
    "iso": ("2021-03-15", "2021-12-25T09:30:00", "2021-03-14T09:30:00+01:00", "09:30:00"),
}  # fmt: skip
_SEARCHES = frozenset(
    {"match", "fullmatch", "search", "findall", "finditer", "sub", "subn", "split"}
)
_DOCUMENTS = ("ini", "csv", "xml")


def clues(editor: Editor) -> Iterator[Clue]:
    calls = list(editor.trace.library_calls)
    for what, line, _, function, arguments in editor.trace.log:
        if what == "call" and getattr(function, "__name__", "") in _SEARCHES:
            if type(pattern := getattr(function, "__self__", None)) is re.Pattern:
                calls.append(LibraryCall("regex", list(arguments[-1:]), pattern, line))
    for call in calls:
        if call.reads in (*SAMPLES, *_DOCUMENTS, "regex", "json", "strptime", "arguments"):
            kind = f"{call.reads} {hash(call.pattern.pattern) if call.pattern else ''}"
            yield Clue(kind, call.line, -1, partial(_fit, editor, call))


def _fit(editor: Editor, call: LibraryCall) -> Node | None:
    rng = editor.rng
    if call.reads == "arguments":
        return _command_line(editor, call.values)
    text = _our_text(editor, call)
    if text is None:
        return None
    if call.pattern is not None:
        sample = regexes.sample(call.pattern, rng)
        if type(sample) is type(text[:0]) and len(text) > 8 and rng.random() < 0.4:
            sample = text + ("\n" if isinstance(text, str) else b"\n") + sample  # keep what matched
        return editor.rewrite(text, sample)
    if call.reads == "json":
        found = editor.text_holding(text)
        document = Node(nodes.DICT) if rng.random() < 0.8 else editor.values.anything()
        return found and editor.put(found[0], nodes.call(JSON_TEXT, document))
    if call.reads == "strptime":
        moment = datetime.datetime(
            2021, rng.randint(1, 12), rng.randint(1, 28), 9, 30, tzinfo=datetime.timezone.utc
        )
        return editor.rewrite(text, moment.strftime(call.values[1]))
    if call.reads in _DOCUMENTS:
        return editor.rewrite(text, _document(editor, call))
    return editor.rewrite(text, rng.choice(SAMPLES[call.reads]))


def _our_text(editor: Editor, call: LibraryCall) -> Any:
    """Of the strings that the parser could see, one that the case supplied."""
    seen = [part for v in call.values for part in (v if type(v) in (tuple, list) else (v,))]
    seen += _parts_named(editor.catalogue.subject.source, call)
    texts = [value for value in seen if isinstance(value, (str, bytes))]
    if call.pattern is not None:
        texts = [text for text in texts if text != call.pattern.pattern]
    if call.reads == "strptime":
        texts = texts[:1]
    ours: list[str | bytes] = [text for text in texts if type(text) is spies.SpyStr]
    ours = ours or [text for text in texts if text and editor.text_holding(text)]
    if call.reads in _DOCUMENTS:  # these read from a stream, which hides its text
        streamed = editor.constants(lambda value: type(value) is str)
        contents = [s for s in streamed if s.name == "content" or s.name[-1:] == ":"]
        ours = [s.node.value for s in contents] or ours or [s.node.value for s in streamed]
    return editor.rng.choice(ours or texts) if texts or ours else None


def _parts_named(source: str, call: LibraryCall) -> Iterator[object]:
    """As in `pattern.match(token.value)`, whose text is in no variable of the caller's."""
    line = "".join(source.split("\n")[call.line - 1 : call.line])
    names = re.findall(r"""[.'"](\w+)""", line)
    for value in call.values:
        parts = dict(dict.items(value)) if issubclass(type(value), dict) else dict(fields_in(value))
        yield from (parts[name] for name in names if name in parts)


def _document(editor: Editor, call: LibraryCall) -> str:
    """Sections, keys, columns and tags are most likely among the function's own strings."""
    rng, values = editor.rng, editor.values
    constants = editor.catalogue.facts(editor.catalogue.scope_at(call.line)).constants
    names = [c for c in constants if type(c) is str and re.fullmatch(r"[\w.-]+", c)][:8] or ["name"]

    def cell() -> str:
        return rng.choice(("1", "1", "25", "true", values.word(), *names[:1]))

    if call.reads == "ini":
        keys = "".join(f"{key} = {cell()}\n" for key in names)
        return "".join(f"[{name}]\n{keys}" for name in rng.sample(names, min(3, len(names))))
    if call.reads == "xml":
        return "<root>" + "".join(f"<{tag}>{cell()}</{tag}>" for tag in names) + "</root>"
    separator = rng.choice([c for c in constants if c in (";", "\t", "|")] or [","])
    width = len(names) if rng.random() < 0.6 else rng.randint(1, 5)
    rows = [names] * (width == len(names)) + [
        [cell() for _ in range(width)] for _ in range(rng.randint(1, 2))
    ]
    return "".join(separator.join(row) + "\n" for row in rows)


def _command_line(editor: Editor, arguments: list[object]) -> Node | None:
    """Words that an argparse or optparse parser accepts, read off the parser itself."""
    parser, given = arguments[:2]
    words = nodes.listing(map(const, _words_for(editor, parser)))
    site = editor.site_of(given)
    if site is None and isinstance(given, list) and given and (member := editor.site_of(given[-1])):
        site = next((s for s in editor.view.sites if s.path == member.path[:-1]), None)
        if site and len(site.node.children) > len(given):  # the code cut off the program's name
            words = nodes.listing((const("program"), *words.children))
    if site:
        return editor.put(site, words)
    if given is not None and editor.rng.random() < 0.5:
        lists = [
            s for s in editor.view.sites if s.node.kind == nodes.LIST or s.name in ("args", "argv")
        ]
        if site := editor.pick(lists, ("args", "argv")):
            return editor.put(site, nodes.listing((const("program"), *words.children)))
    return editor.give(nodes.ARGV, None, nodes.listing((const("program"), *words.children)))


def _words_for(editor: Editor, parser: Any) -> list[str]:
    rng, words = editor.rng, []
    actions = parser._actions if hasattr(parser, "_actions") else parser._get_all_options()
    share = min(0.5, 2.5 / (len(actions) + 1))
    for action in actions:
        flags = getattr(action, "option_strings", None)
        flags = action._long_opts + action._short_opts if flags is None else flags
        if {"--help", "--version"} & set(flags):
            continue
        if flags and not getattr(action, "required", False) and rng.random() > share:
            continue
        words += flags[-1:]
        count: Any = action.nargs if hasattr(action, "option_strings") else action.nargs or 0
        if type(count) is not int:
            count = int(count not in ("?", "*") or rng.random() < 0.7)
        for _ in range(count):
            if action.choices:
                words.append(str(choice := rng.choice(list(action.choices))))
                if isinstance(action.choices, dict) and hasattr(action.choices[choice], "_actions"):
                    words += _words_for(editor, action.choices[choice])
            else:
                words.append(
                    "2" if action.type in (int, float, "int", "float") else editor.values.word()
                )
    return words
