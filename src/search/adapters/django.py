"""Django's views, through its test client."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from ...subject.catalogue import Catalogue
from ...subject.provenance import is_installed
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
from . import web
from .adapter import Adapter, Door, Maker, Reading, helper, is_instance, method
from .reads import Shape, functions_of, scopes_behind, words_in
from .web import Route

_CLIENT = """
    def client():
        with $override_settings({}):
            yield $Client()
"""
_PLAIN_FILES = {
    "default": {"BACKEND": "django.core.files.storage.InMemoryStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
_MAIL_IN_MEMORY = "django.core.mail.backends.locmem.EmailBackend"
_QUICK_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
MAX_TEMPLATES = 100  # that are compiled ahead, since one takes longer than many tests
_KEYWORDS = {"GET": "query", "POST": "data", "headers": "headers", "body": "json"}


def _client(catalogue: Catalogue, settings: Any) -> Node:
    """With the usual test settings in place of those that are slow or need a deployment."""
    said = catalogue.subject.source.lower()
    changed: dict[str, object] = {"ALLOWED_HOSTS": ["testserver"]}
    if "Manifest" in repr(getattr(settings, "STORAGES", "")):
        changed["STORAGES"] = _PLAIN_FILES
    if settings.SECURE_SSL_REDIRECT:
        changed["SECURE_SSL_REDIRECT"] = False
    if re.search(r"password|authenticate|login\(|creationform", said):
        changed["PASSWORD_HASHERS"] = _QUICK_HASHERS
    if "mail" in said.replace("email", ""):
        changed["EMAIL_BACKEND"] = _MAIL_IN_MEMORY
    return helper(
        _CLIENT.format(", ".join(f"{name}={value!r}" for name, value in changed.items())),
        override_settings=ref("django.test", "override_settings"),
        Client=ref("django.test", "Client"),
    )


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
    client = _client(catalogue, settings)
    for rule, view in _views(import_module("django.urls").get_resolver().url_patterns):
        served = list(_served(catalogue, view))
        for verb, scopes in served:
            functions = [scope for scope in scopes if scope in functions_of(catalogue)]
            parts = web.parts_read(catalogue, functions, _KEYWORDS)
            with suppress(Exception):  # it may need a request to choose its form
                web.add_form(parts, view.view_class().get_form_class())
            route = Route(client, verb, rule, len(served) > 1)
            found = web.door(scopes[0], route, partial(_options, route=route, parts=parts))
            yield found
            yield from (Door(scope, found.make) for scope in scopes[1:])


def _served(catalogue: Catalogue, view: Any) -> Iterator[tuple[str, list[str]]]:
    """For each verb, the module's functions that it may run. A class's own handler is first.

    A class of the module's that defines none of them stands for itself.
    """
    cls = getattr(view, "view_class", None) or getattr(view, "cls", None)
    if cls is None:
        for scope in (scopes := scopes_behind(catalogue, view))[:1]:
            said = {word.removeprefix("require_") for word in words_in(catalogue, scope)}
            others = [verb for verb in web.METHODS[1:] if verb.upper() in said]
            others = others or ["post"] * bool(said & {"body", "data", "method"})
            yield from ((verb, scopes) for verb in ("get", *others))
        return
    handlers = getattr(view, "actions", None) or {
        verb: verb for verb in web.METHODS if hasattr(cls, verb) and not _is_alias(cls, verb)
    }
    members = web.members_of(cls)
    hooks = [name for name in members if name not in handlers.values()]
    for verb, handler in handlers.items():
        scopes = [s for name in (handler, *hooks) for s in scopes_behind(catalogue, members[name])]
        scopes = scopes or [cls.__qualname__] * (cls.__module__ == catalogue.subject.name)
        if scopes and verb in web.METHODS:
            yield verb, scopes


def _is_alias(cls: type, verb: str) -> bool:
    """Django's generic views take PUT and DELETE for POST."""
    return verb in ("put", "delete") and getattr(cls, verb).__module__.startswith("django.")


def _warm_up(catalogue: Catalogue) -> None:
    import_module("django.test")
    if not any(_doors(catalogue)):
        return
    for name in import_module("django.conf").settings.MIDDLEWARE:
        import_module(name.rpartition(".")[0])
    forms = import_module("django.forms")
    str(type("Sample", (forms.Form,), {"name": forms.CharField()})())
    for engine in import_module("django.template").engines.all():
        folders = [Path(each) for each in engine.template_dirs if not is_installed(str(each))]
        names = (file.relative_to(each) for each in folders for file in each.rglob("*.html"))
        for name in islice(names, MAX_TEMPLATES):
            with suppress(Exception):  # the test that renders it will show why
                engine.get_template(str(name))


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
    _warm_up,
    _doors,
    slots=web.request_slots,
    fields=_fields,
    is_slow=True,
    recipes={"django.HttpRequest": _request},
    parameters={"request": "django.HttpRequest"},
)
