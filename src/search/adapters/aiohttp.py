"""aiohttp's handlers. Its test client needs a socket, so each is called with a made-up request."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from ...subject.catalogue import FUNCTION, Catalogue
from ...testcase import nodes
from ...testcase.nodes import Node, call, ref
from . import slots, web
from .adapter import Adapter, Door, Maker, Reading, Slot, helper, is_instance
from .reads import Shape, functions_of

_REQUEST = helper(
    """
    def request_with(match_info=(), query=(), headers=None, body=None):
        stream = $Mock(readany=$AsyncMock(side_effect=[$dumps(body).encode(), b""]))
        verb, url = "GET" if body is None else "POST", f"/?{$urlencode(query)}"
        return $made(verb, url, headers, match_info=dict(match_info), payload=stream)
    """,
    Mock=ref("unittest.mock", "Mock"),
    AsyncMock=ref("unittest.mock", "AsyncMock"),
    dumps=ref("json", "dumps"),
    urlencode=ref("urllib.parse", "urlencode"),
    made=ref("aiohttp.test_utils", "make_mocked_request"),
)
_KEYWORDS = {name: name for name in ("match_info", "query", "headers", "json")}


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    for routine in catalogue.routines if "aiohttp" in catalogue.subject.source else ():
        match functions_of(catalogue).get(routine.scope):
            case ast.AsyncFunctionDef(args=ast.arguments(args=[ast.arg("request")])):
                if routine.form == FUNCTION:
                    parts = web.parts_read(catalogue, [routine.scope], _KEYWORDS)
                    yield Door(
                        routine.scope, partial(_call, handler=routine.reference, parts=parts)
                    )


def _call(maker: Maker, handler: str, parts: dict[str, Shape]) -> list[Node]:
    options = web.options_for(maker, web.Route(_REQUEST, "post", "/"), parts)
    named = (each._replace(value="body") if each.value == "json" else each for each in options)
    return [nodes.let(None, call(Node(nodes.REF, handler), call(_REQUEST, *named)))]


def _slots(catalogue: Catalogue, node: Node) -> list[Slot] | None:
    return list(slots.in_keywords(node)) if node.children[0] == _REQUEST else None


def _fields(where: Node, value: Any) -> list[Reading]:
    if not is_instance(value, "aiohttp.web:Response"):
        return []
    return [(nodes.attr(where, name), getattr(value, name)) for name in ("status", "text")]


def _warm_up(catalogue: Catalogue) -> None:
    import_module("aiohttp.test_utils").make_mocked_request("GET", "/")


ADAPTER = Adapter("aiohttp.web", _warm_up, _doors, slots=_slots, fields=_fields, is_slow=True)
