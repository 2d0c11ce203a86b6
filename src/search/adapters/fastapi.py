"""FastAPI's routes, through its test client, with requests that fit its own OpenAPI schema."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from ...execution.builder import rehearsed
from ...subject.catalogue import Catalogue
from ...testcase import nodes
from ...testcase.nodes import Node, keyword, ref
from . import schemas, sqlalchemy, web
from .adapter import Adapter, Door, Maker, Reading, globals_of, helper, is_instance
from .reads import scopes_behind
from .schemas import Schema
from .web import Route

_OVERRIDING = "$patch($app.dependency_overrides, {$source: lambda: $session})"
_CLIENT = "$TestClient($app, follow_redirects=False)"
_OF_ROUTER = """
    def app():
        app = $FastAPI()
        app.include_router($router)
        yield app
"""
_SESSION_SOURCE = re.compile(r"(get_)?(db|session|db_session|database)")
_PLACES = {"query": "params", "header": "headers"}


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    found: list[Door] = []
    for name, app in globals_of(catalogue, "fastapi:FastAPI"):
        found += _routes(catalogue, app, name)
    for name, _ in () if found else globals_of(catalogue, "fastapi:APIRouter"):
        made = helper(_OF_ROUTER, FastAPI=ref("fastapi", "FastAPI"), router=name)
        found += _routes(catalogue, rehearsed(made), made)
    return iter(found)


def _client(catalogue: Catalogue, app: Any, name: Node) -> Node:
    """With the application's lifespan, if it has one that works without its servers."""
    parts = {
        "app": name,
        "patch": ref("unittest.mock", "patch.dict"),
        "TestClient": ref("fastapi.testclient", "TestClient"),
    }
    sources = [
        source
        for source, function in globals_of(catalogue, "types:FunctionType")
        if inspect.isgeneratorfunction(function) and _SESSION_SOURCE.fullmatch(function.__name__)
    ]
    managers = []
    if sources and (session := sqlalchemy.session(catalogue, is_shared=True)):
        managers, parts = [_OVERRIDING], {**parts, "source": sources[0], "session": session}

    def client(managers: list[str], value: str) -> Node:
        opening = f"with {', '.join(managers)}: " * bool(managers)
        return helper(f"def client():\n    {opening}yield {value}", **parts)

    router = app.router
    if router.on_startup or type(router.lifespan_context).__name__ != "_DefaultLifespan":
        with suppress(Exception):
            rehearsed(started := client([*managers, f"{_CLIENT} as started"], "started"))
            return started
    return client(managers, _CLIENT)


def _routes(catalogue: Catalogue, app: Any, name: Node) -> Iterator[Door]:
    # Newer releases do not copy an included router's routes into the application's.
    flattened = getattr(import_module("fastapi.routing"), "iter_route_contexts", iter)
    routes = [
        (scope, each)
        for each in flattened(app.routes)
        for scope in scopes_behind(catalogue, getattr(each, "endpoint", None))[:1]
    ]
    if not routes:
        return
    whole, client = app.openapi(), _client(catalogue, app, name)
    for scope, each in routes:
        path = each.path_format
        for verb in (v for v in web.METHODS if v.upper() in (getattr(each, "methods", ()) or ())):
            operation = whole["paths"].get(path, {}).get(verb) or _unlisted(path)
            route = Route(client, verb, re.sub(r"\{(\w+)\}", r"<\1>", path))
            make = partial(_request, route=route, operation=operation, whole=whole)
            yield Door(scope, make, web.pattern_of(route), stores=verb in web.CREATING)


def _unlisted(path: str) -> Schema:
    """For a route that is left out of the schema."""
    known = {"in": "path", "required": True, "schema": {"type": "integer"}}
    return {"parameters": [{"name": name, **known} for name in re.findall(r"\{(\w+)\}", path)]}


def _request(maker: Maker, route: Route, operation: Schema, whole: Schema) -> list[Node]:
    given: dict[str, dict[str, object]] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
    fullness = maker.rng.choice((0.0, 0.5, 1.0))
    for each in operation.get("parameters", ()):
        if each.get("required") or maker.rng.random() < fullness:
            value = schemas.document(maker, each["name"], each["schema"], whole)
            is_key = each["in"] == "path" and type(value.value) is int and maker.rng.random() < 0.6
            if value.kind == nodes.CONST:
                given[each["in"]][each["name"]] = 1 if is_key else value.value
    options = [keyword(word, web.as_texts(given[at])) for at, word in _PLACES.items() if given[at]]
    for media, body in list(operation.get("requestBody", {}).get("content", {}).items())[:1]:
        made = schemas.document(maker, "body", body["schema"], whole)
        options.append(keyword("json" if "json" in media else "data", made))
    return web.request(route, given["path"], options)


def _fields(where: Node, value: Any) -> list[Reading]:
    if is_instance(value, "starlette.responses:Response"):
        body = nodes.attr(where, "body"), getattr(value, "body", b"")
        location = value.headers.get("location")
        return web.response_fields(where, value.status_code, location, None, body)
    return []


def _warm_up(catalogue: Catalogue) -> None:
    import_module("unittest.mock")
    import_module("fastapi.testclient").TestClient(import_module("fastapi").FastAPI()).get("/docs")


ADAPTER = Adapter(
    "fastapi", _warm_up, _doors, slots=web.request_slots, fields=_fields, is_slow=True
)
