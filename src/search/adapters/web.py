"""What the web frameworks share: a request by a test client, and the checks of its response."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ...subject.catalogue import Catalogue
from ...subject.evidence import dotted_name
from ...subject.references import lookup
from ...testcase import nodes
from ...testcase.helpers import name_of
from ...testcase.nodes import Node, const, keyword
from . import slots
from .adapter import Adapter, Door, Maker, Reading, Slot, method
from .fixtures import on_offer
from .reads import Reader, Shape, chosen, data_for, functions_of, plain, scalar_for

METHODS = ("get", "post", "put", "patch", "delete")
CREATING = ("post", "put")
PASSWORD = "correct-horse-9"  # passes the usual rules for one
UUID = "12345678-1234-5678-1234-567812345678"
LEADS_TO_LOGIN = re.compile(r"[?&]next=")
_VARIABLE = re.compile(r"<(?:(\w+)(?:\([^)]*\))?:)?(\w+)>")
_FIELD_VALUES = {
    "integer": 3, "decimal": 2.5, "float": 2.5, "boolean": "on", "model": 1,
    "date": "2024-03-15", "email": "alice@example.com",
    "url": "https://example.com/page", "password": PASSWORD,
}  # fmt: skip
_LOGINS = frozenset({"force_login", "login", "remember", "logged_in"})  # helpers and methods


class Route(NamedTuple):
    client: Node
    method: str
    rule: str  # with variables as in `/books/<int:number>`
    has_siblings: bool = False  # whether its view serves other verbs too
    has_other_login: bool = False  # than a token, so that a slow fixture for one is not needed


def door(scope: str, route: Route, options: Callable[[Maker], Iterable[Node]]) -> Door:
    def make(maker: Maker) -> list[Node]:
        values = {name: _in_url(maker, name, kind) for kind, name in _VARIABLE.findall(route.rule)}
        return request(maker, route, values, options(maker))

    return door_of(scope, route, make)


def door_of(scope: str, route: Route, make: Callable[[Maker], list[Node]]) -> Door:
    view = scope.rpartition("<locals>.")[2].partition(".")[0]
    name = view if route.method == "get" or not route.has_siblings else f"{view} on {route.method}"
    return Door(scope, make, pattern_of(route), stores=route.method in CREATING, route=name)


def request(
    maker: Maker, route: Route, values: dict[str, object], options: Iterable[Node]
) -> list[Node]:
    url, options = slots.text(_VARIABLE.sub(r"{\2}", route.rule), values), list(options)
    credentials = _credentials(maker.catalogue, route.has_other_login)
    if credentials and all(each.value != "headers" for each in options):
        options += [keyword("headers", maker.rng.choice(credentials))] * logs_in(maker)
    return [nodes.let(None, method(route.client, route.method, url, *options))]


def logs_in(maker: Maker) -> bool:
    """Most requests do, since most of an application lies behind its login."""
    return maker.rng.random() < 0.85


@lru_cache(2)
def _credentials(catalogue: Catalogue, quick_only: bool = False) -> list[Node]:
    """Headers, from the project's own fixtures."""
    found = []
    for each in (each for each in on_offer(catalogue) if not (quick_only and each.is_slow)):
        if isinstance(each.value, dict) and "authorization" in map(str.lower, map(str, each.value)):
            found.append(each.node)
        elif isinstance(each.value, str) and "token" in each.name:
            bearer = Node(nodes.OPERATOR, "+", (const("Bearer "), each.node))
            found.append(nodes.mapping([(const("Authorization"), bearer)]))
    return found


def without_login(catalogue: Catalogue, case: Node) -> Node:
    def is_login(step: Node) -> bool:
        callee = step.expression if step.kind == nodes.LET else step
        callee = callee.children[0] if callee.kind == nodes.CALL else callee
        return (name_of(callee) if callee.kind == nodes.HELPER else callee.value) in _LOGINS

    *before, last = case.parts
    headers = [keyword("headers", each) for each in _credentials(catalogue)]
    sent = last.expression if last.children else last
    sent = nodes.with_children(sent, (each for each in sent.children if each not in headers))
    return nodes.case([*(s for s in before if not is_login(s)), nodes.with_children(last, [sent])])


def without_query(case: Node) -> Node:
    sent = case.last_step.expression
    kept = (each for each in sent.children if each.value not in ("query_string", "params"))
    return nodes.replace(case, (len(case.parts) - 1, 0), nodes.with_children(sent, kept))


def with_keys_of_rows(case: Node) -> Node:
    """A text in the URL, such as a slug, becomes that of a row which has a field of its name."""
    *before, last = case.parts
    parts = (part for step in before for part in nodes.walk(step) if part.kind == nodes.KEYWORD)
    held = {part.value: part.children[0] for part in parts if type(part.children[0].value) is str}
    url = last.expression.children[1]
    for index, part in enumerate(url.children[1:] if slots.template_of(url) else (), 1):
        known = held.get(part.value) or held.get(part.value.rpartition("_")[2])
        if known and known.kind == nodes.CONST and type(part.children[0].value) is str:
            case = nodes.replace(case, (len(before), 0, 1, index, 0), known)
    return case


def pattern_of(route: Route) -> str:
    fixed = _VARIABLE.sub("\0", route.rule).split("\0")
    return f"{route.method} {'.+'.join(map(re.escape, fixed))}"


def _in_url(maker: Maker, name: str, converter: str) -> object:
    if converter in ("int", "float") or (not converter and re.search(r"(^|_)(id|pk)$", name)):
        number = maker.rng.choice((1, 1, 1, 2))
        return number + 0.5 if converter == "float" else number
    word = str(plain(maker, name, str))
    return UUID if converter == "uuid" else word if word.isalnum() else maker.word()


def parts_read(
    catalogue: Catalogue, scopes: Iterable[str], keywords: Mapping[str, str]
) -> dict[str, Shape]:
    """`keywords` gives the client's keyword for each attribute of a request."""
    parts: dict[str, Shape] = {}

    def root(node: ast.AST) -> Shape | None:
        if isinstance(node, ast.Call):
            is_parsed = dotted_name(node.func) == "json.loads" and node.args
            node = node.args[0] if is_parsed else node.func
        owner, _, name = (dotted_name(node) or "").rpartition(".")
        is_part = owner.rpartition(".")[2] == "request" and name in keywords
        return parts.setdefault(keywords[name], Shape()) if is_part else None

    reader = Reader(catalogue, root)
    for scope in scopes:
        reader.read(functions_of(catalogue)[scope])
        named = (dotted_name(part) for part in ast.walk(functions_of(catalogue)[scope]))
        for name in dict.fromkeys(filter(None, named)):
            add_form(parts, lookup(catalogue.subject.module, name))
    return parts


def add_form(parts: dict[str, Shape], form: object) -> None:
    """If it is a form class of WTForms or Django, a request has its fields."""
    if not isinstance(form, type):
        return
    members = members_of(form)
    fields = {name: each for name, each in members.items() if type(each).__name__ == "UnboundField"}
    fields |= members.get("base_fields", {})
    for name, field in fields.items():
        said = f"{getattr(field, 'field_class', type(field)).__name__} {name}".lower()
        offered = getattr(field, "kwargs", vars(field))
        checks = getattr(field, "kwargs", {}).get("validators") or ()
        said += " ".join(type(each).__name__.lower() for each in checks)
        if "submit" in said:
            continue
        shape = parts.setdefault("data", Shape()).key(name)
        shape.is_required = getattr(field, "required", True)
        choices = offered.get("choices") or offered.get("_choices")
        pairs = (each for each in choices if each) if isinstance(choices, list) else ()
        shape.examples += (each[0] for each in pairs if type(each[0]) in (str, int))
        shape.examples += (value for word, value in _FIELD_VALUES.items() if word in said)
        shape.examples += [1] * (offered.get("coerce") is int and not shape.examples)  # a row's key
        shape.is_fixed = bool(shape.examples)


def members_of(cls: type) -> dict[str, Any]:
    """Its own and those that it inherits, as they were defined."""
    return {name: each for base in cls.__mro__[::-1] for name, each in vars(base).items()}


def options_for(maker: Maker, route: Route, parts: Mapping[str, Shape]) -> Iterable[Node]:
    fullness = maker.rng.choice((1.0, 1.0, 0.6, 0.3))
    bodies = [name for name in ("json", "data") if name in parts and route.method != "get"]
    body = maker.rng.choice(bodies) if bodies else None
    for name, shape in parts.items():
        if name == body == "json":
            is_known = shape.keys or shape.item
            made = data_for(maker, shape, "body", fullness) if is_known else Node(nodes.DICT)
            yield keyword(name, made)
        elif name == body or name not in ("json", "data"):
            values = {k: scalar_for(maker, s, k) for k, s in chosen(maker, shape, fullness)}
            if values:
                yield keyword(name, as_texts(values))


def as_texts(values: Mapping[str, object]) -> Node:
    return nodes.mapping((const(key), slots.as_text(key, each)) for key, each in values.items())


def request_slots(catalogue: Catalogue, call: Node) -> list[Slot] | None:
    if not slots.helper_called(call) or call.callee.value not in METHODS:
        return None
    url = call.children[1]
    in_url = slots.within(url, (1,), "url") if slots.template_of(url) else ()
    fixed = [i for i, part in enumerate(call.children) if part.value == "content_type"]
    return [*in_url, *(each for each in slots.in_keywords(call) if each.path[0] not in fixed)]


def response_fields(
    where: Node, status: int, location: str | None, json: Reading | None, body: Reading
) -> list[Reading]:
    found: list[Reading] = [(nodes.attr(where, "status_code"), status)]
    if location:
        header = Node(nodes.OPERATOR, "[]", (nodes.attr(where, "headers"), const("Location")))
        return [*found, (header, location)]
    if json:
        return [*found, json]
    text = body[1].decode("latin-1") if isinstance(body[1], bytes) else str(body[1])
    is_stock = status >= 400 and text.lstrip().lower().startswith("<!doctype")  # the framework's
    return [*found, body] if text and not is_stock else found


def _status_and_body(where: Node, value: object) -> list[Reading]:
    held, names = getattr(value, "__dict__", {}), ("status_code", "body")
    is_response = all(name in held for name in names)
    return [(nodes.attr(where, name), held[name]) for name in names if is_response]


OTHER_RESPONSES = Adapter("builtins", fields=_status_and_body)  # Starlette's, for one
