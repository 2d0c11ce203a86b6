"""Django's views, through its test client."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from random import Random
from typing import Any

from ...subject.catalogue import Catalogue
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
from . import web
from .adapter import Adapter, Door, Maker, Reading, helper, is_instance, method
from .reads import Shape, scopes_behind
from .web import Route

_CLIENT = helper(
    """
    def client():
        with $override_settings(ALLOWED_HOSTS=["testserver"]):
            yield $Client()
    """,
    override_settings=ref("django.test", "override_settings"),
    Client=ref("django.test", "Client"),
)
_KEYWORDS = {"GET": "query", "POST": "data", "headers": "headers", "body": "json"}


def _request(rng: Random) -> Node:
    factory = call(ref("django.test", "RequestFactory"))
    return method(factory, rng.choice(("get", "post")), const("/"), Node(nodes.DICT))


def _views(patterns: list[Any], prefix: str = "/") -> Iterator[tuple[str, Any]]:
    for each in patterns:
        rule = str(each.pattern)
        if is_instance(each.pattern, "django.urls.resolvers:RegexPattern"):
            template, names = import_module("django.utils.regex_helper").normalize(rule)[0]
            rule = template % {name: f"<{name}>" for name in names}
        rule = prefix + rule
        if hasattr(each, "url_patterns"):
            yield from _views(each.url_patterns, rule)
        else:
            yield rule, each.callback


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    settings = import_module("django.conf").settings
    if not (settings.configured and hasattr(settings, "ROOT_URLCONF")):
        return
    for rule, view in _views(import_module("django.urls").get_resolver().url_patterns):
        for verb, scopes in _served(catalogue, view):
            route, parts = Route(_CLIENT, verb, rule), web.parts_read(catalogue, scopes, _KEYWORDS)
            web.add_form(parts, getattr(getattr(view, "view_class", None), "form_class", None))
            found = web.door(scopes[0], route, partial(_options, route=route, parts=parts))
            yield found
            yield from (Door(scope, found.make) for scope in scopes[1:])


def _served(catalogue: Catalogue, view: Any) -> Iterator[tuple[str, list[str]]]:
    """For each verb, the module's functions that it may run. A class's own handler is first."""
    cls = getattr(view, "view_class", None) or getattr(view, "cls", None)
    if cls is None:
        scopes = scopes_behind(catalogue, view)
        yield from ((verb, scopes) for verb in ("get", "post") if scopes)
        return
    handlers = getattr(view, "actions", None) or {v: v for v in web.METHODS if hasattr(cls, v)}
    members = {name: each for base in cls.__mro__[::-1] for name, each in vars(base).items()}
    hooks = [name for name in members if name not in handlers.values()]
    for verb, handler in handlers.items():
        scopes = [s for name in (handler, *hooks) for s in scopes_behind(catalogue, members[name])]
        if scopes and verb in web.METHODS:
            yield verb, scopes


def _options(maker: Maker, route: Route, parts: dict[str, Shape]) -> Iterator[Node]:
    for option in web.options_for(maker, route, parts):
        if option.value == "json":
            yield keyword("data", option.children[0])
            yield keyword("content_type", const("application/json"))
        elif option.value != "query":
            yield option
        elif route.method == "get":
            yield keyword("data", option.children[0])


def _fields(where: Node, value: Any) -> list[Reading]:
    if not is_instance(value, "django.http:HttpResponse"):
        return []
    content, parsed = nodes.attr(where, "content"), None
    if value.get("Content-Type") == "application/json":
        loaded = call(ref("json", "loads"), content)
        parsed = (
            method(where, "json") if hasattr(value, "json") else loaded,
            json.loads(value.content),
        )
    body = content, value.content
    return web.response_fields(where, value.status_code, value.get("Location"), parsed, body)


ADAPTER = Adapter(
    "django",
    lambda catalogue: import_module("django.test"),
    _doors,
    slots=web.request_slots,
    fields=_fields,
    is_slow=True,
    recipes={"django.HttpRequest": _request},
    parameters={"request": "django.HttpRequest"},
)
