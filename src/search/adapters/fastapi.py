"""FastAPI's routes, through its test client, with requests that fit its own OpenAPI schema."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module
from typing import Any, NamedTuple

from ...execution.builder import rehearsed
from ...subject.catalogue import Catalogue
from ...testcase import nodes
from ...testcase.nodes import Node, keyword, ref
from . import schemas, sqlalchemy, web
from .adapter import Adapter, Door, Maker, Reading, globals_of, helper, is_instance
from .fixtures import giving
from .reads import scopes_behind
from .schemas import Schema
from .web import Route

_OVERRIDING = "$patch($app.dependency_overrides, {$source: lambda: $session})"
_CLIENT = "$TestClient($app, follow_redirects=False)"
_LOGGED_IN = """
    def logged_in():
        with $patch($app.dependency_overrides, {{$source: lambda: {}}}):
            yield
"""
_LOGGED_IN_ASYNC = """
    def logged_in():
        async def first_user():
            return await $session.get($User, 1)

        with $patch($app.dependency_overrides, {$source: first_user}):
            yield
"""
_PATCH = ref("unittest.mock", "patch.dict")
_OF_ROUTER = """
    def app():
        app = $FastAPI()
        app.include_router($router)
        yield app
"""
_SESSION_SOURCE = re.compile(r"(get_)?(async_)?(db|session|db_session|database)")
_PLACES = {"query": "params", "header": "headers"}


class _Application(NamedTuple):
    name: Node  # how a test gets it
    live: Any
    client: Node
    routes: list[tuple[str, Any]]  # those of the module, each with its scope


@lru_cache(1)
def _applications(catalogue: Catalogue) -> list[_Application]:
    """The one behind the project's own client; else its global ones; else one for each router."""

    def of_routers() -> Iterator[tuple[Node, Any, None]]:
        for name, _ in globals_of(catalogue, "fastapi:APIRouter"):
            made = helper(_OF_ROUTER, FastAPI=ref("fastapi", "FastAPI"), router=name)
            yield made, rehearsed(made), None

    clients = giving(catalogue, "starlette.testclient:TestClient")[:1]
    sources: tuple[Iterable[tuple[Node, Any, Node | None]], ...] = (
        ((nodes.attr(each.node, "app"), vars(each.value)["app"], each.node) for each in clients),
        ((name, app, None) for name, app in globals_of(catalogue, "fastapi:FastAPI")),
        of_routers(),
    )
    for source in sources:
        found = [
            _Application(name, app, client or _client(catalogue, app, name), routes)
            for name, app, client in source
            if (routes := _routes(catalogue, app))
        ]
        if found:
            return found
    return []


def _client(catalogue: Catalogue, app: Any, name: Node) -> Node:
    """With the application's lifespan, if it has one that works without its servers."""
    parts = {"app": name, "patch": _PATCH, "TestClient": ref("fastapi.testclient", "TestClient")}
    sources = [
        (source, inspect.isasyncgenfunction(function))
        for source, function in globals_of(catalogue, "types:FunctionType")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        if _SESSION_SOURCE.fullmatch(function.__name__)
    ]
    managers = []
    for source, is_async in sources[:1]:
        if session := sqlalchemy.session(catalogue, is_shared=True):
            session = sqlalchemy.as_async(session) if is_async else session
            managers, parts = [_OVERRIDING], {**parts, "source": source, "session": session}

    def client(managers: list[str], value: str) -> Node:
        opening = f"with {', '.join(managers)}: " * bool(managers)
        return helper(f"def client():\n    {opening}yield {value}", **parts)

    router = app.router
    if router.on_startup or type(router.lifespan_context).__name__ != "_DefaultLifespan":
        with suppress(Exception):
            rehearsed(started := client([*managers, f"{_CLIENT} as started"], "started"))
            return started
    return client(managers, _CLIENT)


def _routes(catalogue: Catalogue, app: Any) -> list[tuple[str, Any]]:
    # Newer releases do not copy an included router's routes into the application's.
    flattened = getattr(import_module("fastapi.routing"), "iter_route_contexts", iter)
    return [
        (scope, each)
        for each in flattened(app.routes)
        for scope in scopes_behind(catalogue, getattr(each, "endpoint", None))[:1]
    ]


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    for application in _applications(catalogue):
        whole = application.live.openapi()
        for scope, each in application.routes:
            path = each.path_format
            verbs = [v for v in web.METHODS if v.upper() in (getattr(each, "methods", ()) or ())]
            for verb in verbs:
                operation = whole["paths"].get(path, {}).get(verb) or _unlisted(path)
                rule = re.sub(r"\{(\w+)\}", r"<\1>", path)
                route = Route(application.client, verb, rule, len(verbs) > 1, has_other_login=True)
                make = partial(_request, route=route, operation=operation, whole=whole)
                yield web.door_of(scope, route, make)


def _log_in(maker: Maker, scope: str, case: Node) -> list[Node]:
    """With no token from a fixture, the dependency that reads one gives the first user."""
    catalogue = maker.catalogue
    has_token = web.without_login(catalogue, case) != case
    for application in () if has_token else _applications(catalogue):
        routes = (each for served, each in application.routes if served == scope)
        readers = (found for each in routes for found in _token_readers(each.dependant))
        source = next(filter(None, map(catalogue.reference, readers)), None)
        if source and application.client in nodes.walk(case) and web.logs_in(maker):
            parts = {"app": application.name, "patch": _PATCH, "source": Node(nodes.REF, source)}
            user = sqlalchemy.first_user(catalogue, case)
            text = _LOGGED_IN.format("$session.get($User, 1)" if user else "None")
            if user and sqlalchemy.is_async(catalogue, user["session"]):
                text = _LOGGED_IN_ASYNC
            return [nodes.let(None, helper(text, **parts, **user))]
    return []


def _token_readers(dependant: Any) -> Iterator[object]:
    """The dependencies that take a security scheme's value."""
    for each in dependant.dependencies:
        schemes = (inner.call for inner in each.dependencies)
        if any(is_instance(scheme, "fastapi.security.base:SecurityBase") for scheme in schemes):
            yield each.call
        yield from _token_readers(each)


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
            is_key = each["in"] == "path" and type(value.value) is int and maker.rng.random() < 0.8
            if value.kind == nodes.CONST:
                given[each["in"]][each["name"]] = 1 if is_key else value.value
    options = [keyword(word, web.as_texts(given[at])) for at, word in _PLACES.items() if given[at]]
    for media, body in list(operation.get("requestBody", {}).get("content", {}).items())[:1]:
        made = schemas.document(maker, "body", body["schema"], whole)
        options.append(keyword("json" if "json" in media else "data", made))
    return web.request(maker, route, given["path"], options)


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
    "fastapi",
    _warm_up,
    _doors,
    set_up=_log_in,
    slots=web.request_slots,
    fields=_fields,
    is_slow=True,
)
