"""FastAPI's routes, through its test client, with requests that fit its own OpenAPI schema."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from ...subject.catalogue import Catalogue
from ...testcase import nodes
from ...testcase.nodes import Node, keyword, ref
from . import schemas, sqlalchemy, web
from .adapter import Adapter, Door, Maker, Reading, globals_of, helper, is_instance
from .reads import functions_of
from .schemas import Schema
from .web import Route

_OF_APP = """
    def client():
        with $patch($app.dependency_overrides, {$source: lambda: $session}):
            yield $TestClient($app)
"""
_OF_PLAIN_APP = """
    def client():
        yield $TestClient($app)
"""
_OF_ROUTER = """
    def client():
        app = $FastAPI()
        app.include_router($app)
        app.dependency_overrides[$source] = lambda: $session
        yield $TestClient(app)
"""
_SESSION_SOURCE = re.compile(r"(get_)?(db|session|db_session|database)")
_PLACES = {"query": "params", "header": "headers"}


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    found: list[Door] = []
    for name, app in globals_of(catalogue, "fastapi:FastAPI"):
        found += _routes(catalogue, app, _client(catalogue, name, is_router=False))
    for name, router in () if found else globals_of(catalogue, "fastapi:APIRouter"):
        app = import_module("fastapi").FastAPI()
        app.include_router(router)
        found += _routes(catalogue, app, _client(catalogue, name, is_router=True))
    return iter(found)


def _client(catalogue: Catalogue, app: Node, is_router: bool) -> Node:
    parts = {
        "app": app,
        "patch": ref("unittest.mock", "patch.dict"),
        "FastAPI": ref("fastapi", "FastAPI"),
        "TestClient": ref("fastapi.testclient", "TestClient"),
    }
    sources = [
        name
        for name, function in globals_of(catalogue, "types:FunctionType")
        if inspect.isgeneratorfunction(function) and _SESSION_SOURCE.fullmatch(function.__name__)
    ]
    if sources and (session := sqlalchemy.session(catalogue, is_shared=True)):
        source = _OF_ROUTER if is_router else _OF_APP
        return helper(source, source=sources[0], session=session, **parts)
    return helper(
        re.sub(r".*\$source.*\n", "", _OF_ROUTER) if is_router else _OF_PLAIN_APP, **parts
    )


def _routes(catalogue: Catalogue, app: Any, client: Node) -> Iterator[Door]:
    whole = app.openapi()
    scopes = sorted(functions_of(catalogue), key=len, reverse=True)
    for path, operations in whole["paths"].items():
        for verb, operation in operations.items():
            # An operation is named after its function and its path.
            ending = re.sub(r"\W", "_", f"{path}_{verb}")
            name = operation.get("operationId", "")
            named = (name.removesuffix(ending), name.rpartition("-")[2])
            scope = next((each for each in scopes if each in named), None)
            if scope and verb in web.METHODS:
                route = Route(client, verb, re.sub(r"\{(\w+)\}", r"<\1>", path))
                make = partial(_request, route=route, operation=operation, whole=whole)
                yield Door(scope, make, web.pattern_of(route), stores=verb in web.CREATING)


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
