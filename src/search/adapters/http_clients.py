"""Replies for requests and httpx, given at the transport so that the rest of each really runs."""

from __future__ import annotations

import ast
import re
from functools import lru_cache, partial
from http import HTTPStatus
from typing import Any

from ...subject.catalogue import Catalogue
from ...subject.evidence import dotted_name
from ...testcase import nodes
from ...testcase.nodes import BOUNDARY, Node, call, const, keyword, ref
from . import slots, web
from .adapter import Adapter, Maker, Reading, Slot, helper, is_subclass, method
from .reads import Reader, Shape, chosen, data_for, functions_of, scalar_for

LIKE_HTTPX = ("httpx", "httpx2")
TRANSPORTS = {
    "requests": "requests.adapters:HTTPAdapter.send",
    **{name: f"{name}:HTTPTransport.handle_request" for name in LIKE_HTTPX},
    **{f"async {name}": f"{name}:AsyncHTTPTransport.handle_async_request" for name in LIKE_HTTPX},
}
_REPLY = helper(
    """
    def reply(status, body=None, text="", headers=None):
        stream = $BytesIO((text if body is None else $dumps(body)).encode())
        raw = $HTTPResponse(stream, headers, status, preload_content=False)
        request = $Request("GET", "https://example.com").prepare()
        return $HTTPAdapter().build_response(request, raw)
    """,
    BytesIO=ref("io", "BytesIO"),
    dumps=ref("json", "dumps"),
    HTTPResponse=ref("urllib3", "HTTPResponse"),
    Request=ref("requests", "Request"),
    HTTPAdapter=ref("requests.adapters", "HTTPAdapter"),
)
_MAKERS = {"requests": _REPLY, **{name: ref(name, "Response") for name in LIKE_HTTPX}}
_FAILURES = {
    "requests": ("Timeout", "ConnectionError"),
    **dict.fromkeys(LIKE_HTTPX, ("ReadTimeout", "ConnectError")),
}
_ERRORS = frozenset(
    "Timeout ConnectionError RequestException ConnectTimeout ReadTimeout ConnectError"
    " TimeoutException RequestError TransportError HTTPError".split()
)


@lru_cache(1)
def _read(catalogue: Catalogue) -> dict[str, dict[str, Shape]]:
    """What each function, with those that it calls, reads of a reply."""
    return {scope: _read_by(catalogue, scope) for scope in functions_of(catalogue)}


def _read_by(catalogue: Catalogue, scope: str) -> dict[str, Shape]:
    parts: dict[str, Shape] = {}

    def root(node: ast.AST) -> Shape | None:
        match node:
            case ast.Call(ast.Attribute(_, "json" as name), []):
                return parts.setdefault(name, Shape())
            case ast.Attribute(owner, "headers" | "text" as name) if dotted_name(owner) != "self":
                return parts.setdefault(name, Shape())
        return None

    Reader(catalogue, root).read(functions_of(catalogue)[scope])
    return parts


@lru_cache(1)
def _statuses(catalogue: Catalogue) -> list[int]:
    named = [each for each in catalogue.constants if type(each) is int and 200 < each < 600]
    known = set(HTTPStatus)
    return list(dict.fromkeys([200, *filter(known.__contains__, named), 404, 500]))


def _reply(maker: Maker, library: str, parts: dict[str, Shape]) -> Node:
    rng = maker.rng
    if rng.random() < 0.12 and "except" in maker.catalogue.subject.source:
        error = call(ref(library, rng.choice(_FAILURES[library])), const("no answer"))
        return Node(nodes.RAISES, None, (error,))
    status = 200 if rng.random() < 0.6 else rng.choice(_statuses(maker.catalogue))
    fullness, options = rng.choice((1.0, 1.0, 0.5)), []
    if shape := parts.get("json"):
        is_known = shape.keys or shape.item
        body = shape if is_known else Shape({"id": Shape(is_required=True)})
        word = "json" if library in LIKE_HTTPX else "body"
        options.append(keyword(word, data_for(maker, body, "body", fullness)))
    elif "text" in parts:
        options.append(keyword("text", const(str(scalar_for(maker, parts["text"], "text")))))
    wanted = chosen(maker, parts.get("headers", Shape()), 0.5)
    if headers := {key: const(str(scalar_for(maker, shape, key))) for key, shape in wanted}:
        options.append(keyword("headers", nodes.mapping((const(k), v) for k, v in headers.items())))
    return call(_MAKERS[library], const(status), *options)


def _patch(library: str, maker: Maker, scope: str = "") -> Node | None:
    if maker.rung < BOUNDARY:
        return None
    read = _read(maker.catalogue)
    parts = read.get(scope) or maker.rng.choice([*filter(None, read.values())] or [{}])
    replies = [_reply(maker, library, parts) for _ in range(maker.rng.choice((1, 1, 1, 2)))]
    source = maker.catalogue.subject.source
    is_async = library in LIKE_HTTPX and "AsyncClient" in source
    if is_async and re.search(rf"{library}\.(Client|get|post)\b", source):
        is_async = maker.rng.random() < 0.5
    stub = nodes.stub(*replies)._replace(value=nodes.ASYNC if is_async else None)
    return Node(nodes.PATCH, TRANSPORTS[f"async {library}" if is_async else library], (stub,))


def _set_up(library: str, maker: Maker, scope: str, case: Node) -> list[Node]:
    is_user = re.search(rf"^\s*(import|from) {library}\b", maker.catalogue.subject.source, re.M)
    made = _patch(library, maker, scope) if is_user else None
    return [made] if made else []


def _instance(library: str, maker: Maker, cls: type, depth: int) -> Node | None:
    for name in ("Session",) if library == "requests" else ("Client", "AsyncClient"):
        if cls.__name__ == name and is_subclass(cls, f"{library}:{name}"):
            base = [keyword("base_url", const("https://example.com"))] * (library in LIKE_HTTPX)
            return call(ref(library, name), *base)
    if (
        issubclass(cls, Exception)
        and cls.__name__ in _ERRORS
        and cls.__module__.partition(".")[0] == library
    ):
        return call(ref(library, cls.__name__), const("no answer"))
    if is_subclass(cls, f"{library}:Response"):
        parts = maker.rng.choice([*filter(None, _read(maker.catalogue).values())] or [{}])
        made = _reply(maker, library, parts)
        return made if made.kind == nodes.CALL else None
    return None


def _slots(library: str, catalogue: Catalogue, node: Node) -> list[Slot] | None:
    callee = node.children[0]
    if callee.kind == nodes.REF and re.fullmatch(
        f"{library}:(Session|(Async)?Client)", callee.value
    ):
        return []
    if callee != _MAKERS[library] or not node.children[1:]:
        return None
    status = Slot((1,), "status_code", slots.one_of(*map(const, _statuses(catalogue))))
    return [status, *slots.in_keywords(node)]


def _fields(where: Node, value: Any) -> list[Reading]:
    library = str(type(value).__module__).partition(".")[0]
    if type(value).__name__ != "Response" or not library.startswith(("requests", "httpx")):
        return []
    try:
        parsed = method(where, "json"), value.json()
    except ValueError:
        parsed = None
    text = nodes.attr(where, "text"), value.text
    return web.response_fields(where, value.status_code, None, parsed, text)


def _adapter(library: str) -> Adapter:
    return Adapter(
        library,
        instance=partial(_instance, library),
        set_up=partial(_set_up, library),
        patch=partial(_patch, library),
        slots=partial(_slots, library),
        fields=_fields,
        is_slow=True,
    )


ADAPTERS = tuple(map(_adapter, ("requests", *LIKE_HTTPX)))
TEST_CLIENT = Adapter("starlette.testclient", fields=_fields)  # whichever httpx it is built on
