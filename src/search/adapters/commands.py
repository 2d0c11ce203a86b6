"""The commands of Click and Typer, through their runners."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from ...subject.catalogue import Catalogue
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
from . import schemas, slots
from .adapter import Adapter, Door, Maker, Reading, Slot, globals_of, helper, method
from .reads import plain, scopes_behind

_RUNNER = """
    def runner():
        yield $made
"""
_CONTENTS = ("1\n2\n", "hello world\n", "name,amount\nalice,3\n", '{"name": "alice"}')
_ANSWERS = ("y\n", "n\n")
_ASKING = frozenset({"confirm", "prompt", "input", "get_text_stream"})

Command = Any  # Typer has its own copy of Click's classes


def _click_doors(catalogue: Catalogue) -> Iterator[Door]:
    found: list[tuple[Node, Command]] = list(globals_of(catalogue, "click:Command"))
    inner = {id(each) for _, group in found for each in getattr(group, "commands", {}).values()}
    for name, command in found:
        if id(command) not in inner:
            yield from _doors(catalogue, "click", name, [("", command)])


def _typer_doors(catalogue: Catalogue) -> Iterator[Door]:
    found: list[tuple[Node, Any]] = list(globals_of(catalogue, "typer:Typer"))
    inner = {id(group.typer_instance) for _, app in found for group in app.registered_groups}
    for name, app in found:
        if id(app) not in inner and (app.registered_commands or app.registered_groups):
            command = import_module("typer.main").get_command(app)
            yield from _doors(catalogue, "typer", name, [("", command)])


def _doors(
    catalogue: Catalogue, library: str, root: Node, path: list[tuple[str, Command]]
) -> Iterator[Door]:
    """`path` holds each command from the root down, and the word that calls it."""
    last = path[-1][1]
    for word, command in getattr(last, "commands", {}).items():
        yield from _doors(catalogue, library, root, [*path, (word, command)])
    if getattr(last, "commands", None) and not last.invoke_without_command:
        return
    runner = helper(_RUNNER, made=call(ref(f"{library}.testing", "CliRunner")))
    own = scopes_behind(catalogue, last.callback)[:1]
    asks = any(_ASKING.intersection(catalogue.facts(scope).callees) for scope in own)
    make = partial(_invocation, runner=runner, root=root, path=path, asks=asks)
    words = "".join(f" (.* )?{re.escape(word)}" for word, _ in path[1:])
    yield from (Door(scope, make, f"invoke {re.escape(root.value)}{words}( .*)?") for scope in own)
    helpers = [group.callback for _, group in path[:-1]]
    helpers += [each.callback for _, command in path for each in command.params]
    for function in helpers:
        yield from (Door(scope, make) for scope in scopes_behind(catalogue, function)[:1])


def _invocation(
    maker: Maker, runner: Node, root: Node, path: list[tuple[str, Command]], asks: bool
) -> list[Node]:
    rng, files, words = maker.rng, [], []
    fullness = rng.choice((0.0, 0.5, 0.5, 1.0))
    for word, command in path:
        words += [const(word)] * bool(word)
        for each in command.params:
            is_needed = each.required or getattr(each, "prompt", None)
            if "completion" in str(each.name) or not (is_needed or rng.random() < fullness):
                continue
            option = max(each.opts, key=len) if each.param_type_name == "option" else ""
            if option and (each.is_flag or each.count):
                words.append(const(rng.choice([option, *each.secondary_opts])))
                continue
            for _ in range(rng.choice((1, 2)) if each.nargs < 0 or each.multiple else each.nargs):
                value, file = _value(maker, each)
                files += file
                before = f"{option}=" if option.startswith("--") and each.nargs == 1 else ""
                if option and not before and (each.nargs == 1 or const(option) not in words):
                    words.append(const(option))
                is_free = not file and not hasattr(_type_of(each), "choices")
                fixed = const(f"{before}{value}")
                template = slots.text(f"{before}{{{each.name}}}", {each.name: value})
                words.append(template if is_free else fixed)
    typed = [keyword("input", const(rng.choice((*_ANSWERS, *_CONTENTS))))] * asks
    # Or a crash would be pinned as an exit code of 1.
    strict = keyword("catch_exceptions", const(False))
    step = method(runner, "invoke", root, nodes.listing(words), *typed, strict)
    return [*dict.fromkeys(files), nodes.let(None, step)]


def _type_of(parameter: Any) -> Any:
    """Click's type. From 0.29 Typer has none, and describes the annotation instead."""
    if hasattr(parameter, "type"):
        return parameter.type
    described, info = parameter.type_descriptor, parameter.type_descriptor.parameter_info
    if described.choices:
        return SimpleNamespace(choices=[getattr(each, "value", each) for each in described.choices])
    if described.is_datetime:
        return SimpleNamespace(formats=info.formats or ["%Y-%m-%d"])
    if described.is_path or described.is_file:
        return SimpleNamespace(file_okay=info.file_okay)
    word = getattr(described.item_type, "__name__", "")
    return SimpleNamespace(word=word, min=info.min, max=info.max)


def _value(maker: Maker, parameter: Any) -> tuple[object, list[Node]]:
    """And the file or folder that it names."""
    kind, name, rng = _type_of(parameter), parameter.name, maker.rng
    if choices := getattr(kind, "choices", None):
        choice = rng.choice(list(choices))
        return getattr(choice, "name", choice), []
    if hasattr(kind, "formats"):
        return datetime(2024, 3, 15).strftime(kind.formats[0]), []
    if hasattr(kind, "file_okay") or hasattr(kind, "mode"):
        if not getattr(kind, "file_okay", True):
            return name, [Node(nodes.FOLDER, name)]
        return f"{name}.txt", [Node(nodes.FILE, f"{name}.txt", (const(rng.choice(_CONTENTS)),))]
    word = getattr(kind, "word", type(kind).__name__).lower()
    if "int" in word or "float" in word:
        ends = {"minimum": getattr(kind, "min", None), "maximum": getattr(kind, "max", None)}
        limits = {"minimum": 0} | {end: at for end, at in ends.items() if at is not None}
        return schemas.scalar(maker, name, int if "int" in word else float, limits), []
    if "uuid" in word:
        return schemas.FORMATS["uuid"], []
    return plain(maker, name, bool if "bool" in word else str), []


def _slots(catalogue: Catalogue, node: Node) -> list[Slot] | None:
    if not slots.helper_called(node) or node.children[0].value != "invoke":
        return None
    found = [each for each in slots.in_keywords(node) if each.name == "input"]
    for index, word in enumerate(node.children[2].children):
        if slots.template_of(word):
            found += slots.within(word, (2, index), "", (2, index))
        elif str(word.value).startswith("-"):
            found.append(Slot((2, index), word.value.strip("-"), slots.one_of(word), (2, index)))
    return found


def _fields(where: Node, value: Any) -> list[Reading]:
    if type(value).__name__ != "Result" or not hasattr(value, "exit_code"):
        return []
    code: Reading = nodes.attr(where, "exit_code"), value.exit_code
    output = nodes.attr(where, "output")
    if value.output.lstrip().startswith("Usage:"):  # all but the complaint is the library's
        said = re.search(r"Error:? (?:─+╮\n│ )?(.*?) *│?$", value.output, re.MULTILINE)
        if "╭" in value.output:  # on a CI machine, Typer colours the names of options
            output = nodes.attr(call(ref("rich.text", "Text.from_ansi"), output), "plain")
        complaint = [Node(nodes.OPERATOR, "in", (const(said[1]), output))] if said else []
        return [code, *((each, True) for each in complaint)]
    return [code, (output, value.output)]


def _warm_up(library: str, catalogue: Catalogue) -> None:
    import_module(f"{library}.testing")
    if library == "typer":
        import_module("typer.rich_utils")


CLICK = Adapter(
    "click", partial(_warm_up, "click"), _click_doors, slots=_slots, fields=_fields, is_slow=True
)
TYPER = Adapter(
    "typer", partial(_warm_up, "typer"), _typer_doors, slots=_slots, fields=_fields, is_slow=True
)
