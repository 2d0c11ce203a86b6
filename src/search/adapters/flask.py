"""Flask's routes, through its test client."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from ...subject.catalogue import FUNCTION, Catalogue
from ...subject.evidence import dotted_name
from ...subject.signatures import NO_DEFAULT
from ...testcase import nodes
from ...testcase.nodes import Node, call, ref
from . import web
from .adapter import Adapter, Door, Reading, globals_of, helper, is_instance
from .reads import constants, functions_of, scopes_behind
from .web import Route

# With TESTING, a view's crash reaches the test, and is not pinned as a status of 500.
_OF_APP = """
    def client():
        with $patch($app.config, TESTING=True):
            yield $app.test_client()
"""
_OF_FACTORY = """
    def client():
        app = $made
        app.config["TESTING"] = True
        yield app.test_client()
"""
_OF_BLUEPRINT = """
    def client():
        app = $Flask(__name__)
        app.config.update(TESTING=True, SECRET_KEY="test")
        app.register_blueprint($blueprint)
        yield app.test_client()
"""
_KEYWORDS = {
    "args": "query_string", "values": "query_string", "form": "data", "headers": "headers",
    "json": "json", "get_json": "json",
}  # fmt: skip
_HOOKS = frozenset(
    "before_request after_request teardown_request errorhandler before_app_request"
    " after_app_request app_errorhandler teardown_appcontext".split()
)

Found = tuple[list[str], Route]  # the functions that serve it, the view first


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    routes = [*_of_apps(catalogue)] or [*_of_blueprints(catalogue), *_of_factories(catalogue)]
    hooks = [
        scope
        for scope, function in functions_of(catalogue).items()
        for each in function.decorator_list
        if getattr(getattr(each, "func", each), "attr", "") in _HOOKS
    ]
    for scopes, route in routes:
        parts = web.parts_read(catalogue, [*scopes, *hooks], _KEYWORDS)
        options = partial(web.options_for, route=route, parts=parts)
        found = web.door(scopes[0], route, options)
        yield found
        yield from (Door(scope, found.make) for scope in [*scopes[1:], *hooks])
    for scope in hooks if routes else ():
        yield web.door(scope, Route(routes[0][1].client, "get", "/missing"), lambda maker: ())


def _of_apps(catalogue: Catalogue) -> Iterator[Found]:
    for name, app in globals_of(catalogue, "flask:Flask"):
        client = helper(_OF_APP, patch=ref("unittest.mock", "patch.dict"), app=name)
        yield from _routes(catalogue, app, client)


def _of_blueprints(catalogue: Catalogue) -> Iterator[Found]:
    for name, blueprint in globals_of(catalogue, "flask:Blueprint"):
        app = import_module("flask").Flask("routes")
        app.register_blueprint(blueprint)
        client = helper(_OF_BLUEPRINT, Flask=ref("flask", "Flask"), blueprint=name)
        yield from _routes(catalogue, app, client)


def _routes(catalogue: Catalogue, app: Any, client: Node) -> Iterator[Found]:
    for rule in app.url_map.iter_rules():
        view = app.view_functions.get(rule.endpoint)
        for method in (each for each in web.METHODS if each.upper() in rule.methods):
            cls = getattr(view, "view_class", None)
            function = (getattr(cls, method, None) or cls.dispatch_request) if cls else view
            if scopes := scopes_behind(catalogue, function):
                yield scopes, Route(client, method, rule.rule)


def _of_factories(catalogue: Catalogue) -> Iterator[Found]:
    """These are read from the source, since only a test may call the factory."""
    for target in catalogue.targets:
        needs = [each for each in target.signature.positional if each.default is NO_DEFAULT]
        if target.form != FUNCTION or needs or "Flask" not in catalogue.facts(target.scope).callees:
            continue
        client = helper(_OF_FACTORY, made=call(Node(nodes.REF, target.reference)))
        for scope, function in functions_of(catalogue).items():
            for each in function.decorator_list if scope.startswith(f"{target.scope}.") else ():
                for method, rule in _declared(catalogue, each):
                    yield [scope], Route(client, method, rule)


def _declared(catalogue: Catalogue, decorator: ast.expr) -> Iterator[tuple[str, str]]:
    match decorator:
        case ast.Call(ast.Attribute(owner, name), [ast.Constant(str(rule)), *_], options):
            listed = [each.value for each in options if each.arg == "methods"]
            given = constants(catalogue, listed[0]) if listed else ["get"]
            methods = [str(each).lower() for each in given] if name == "route" else [name]
            yield from (
                (each, rule) for each in methods if each in web.METHODS and dotted_name(owner)
            )


def _fields(where: Node, value: Any) -> list[Reading]:
    if not is_instance(value, "werkzeug.wrappers:Response"):
        return []
    json = value.get_json(silent=True)
    parsed = None if json is None else (nodes.attr(where, "json"), json)
    body = b"" if value.direct_passthrough else value.get_data()
    text = (nodes.attr(where, "text"), body.decode()) if body and body.isascii() else None
    shown = text or (nodes.attr(where, "data"), body)
    return web.response_fields(where, value.status_code, value.location, parsed, shown)


def _warm_up(catalogue: Catalogue) -> None:
    import_module("unittest.mock")
    import_module("flask").Flask("empty").test_client().get("/")


ADAPTER = Adapter("flask", _warm_up, _doors, slots=web.request_slots, fields=_fields, is_slow=True)
