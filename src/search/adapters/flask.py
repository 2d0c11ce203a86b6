"""Flask's routes, through its test client, on the project's own application and empty tables."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

from ...execution.builder import rehearsed
from ...subject.catalogue import Catalogue
from ...subject.shelter import sheltered
from ...testcase import nodes
from ...testcase.helpers import LASTING
from ...testcase.nodes import Node, call, const, ref
from . import sqlalchemy, web
from .adapter import Adapter, Door, Maker, Reading, globals_of, helper, is_instance, is_subclass
from .fixtures import giving, used_in
from .reads import functions_of, scopes_behind
from .web import Route

# With TESTING, a view's crash reaches the test, and is not pinned as a status of 500.
_CLIENT = """
    def client():
        with $patch($app.config, TESTING=True{}):
            yield $app.test_client()
"""
_OF_FACTORY = "def app():\n    yield $made"
# As a `wsgi.py` does: under the guard of the import, it may open its log or make a folder.
_OF_FACTORY_ONCE = f"@{LASTING}\ndef app():\n    return $made"
_OF_BLUEPRINT = """
    def app():
        app = $Flask(__name__)
        app.secret_key = "test"
        app.register_blueprint($blueprint)
        yield app
"""
_CONTEXT = """
    def request_context():
        with $app.test_request_context() as context:
            yield context
"""
_SESSION = """
    def session():
        memory = $create_engine("sqlite://", poolclass=$StaticPool)
        with $app.app_context(), $patch($db.engines, dict.fromkeys($db.engines, memory)):
            $db.create_all()
            yield $db.session
"""
_SESSION_OF_FIXTURE = """
    def session():
        with $app.app_context():
            yield $db.session
"""
_REMEMBER = """
    def remember(client, values):
        with client.session_transaction() as cookie:
            cookie.update(values)
"""
MAX_TEMPLATES = 100  # that are compiled ahead, since one takes longer than many tests
_TEST_CLIENT = "flask.testing:FlaskClient"
_PATCH = ref("unittest.mock", "patch.dict")
_TEST_SETTINGS = {"TESTING": True, "SECRET_KEY": "test", "SQLALCHEMY_DATABASE_URI": "sqlite://"}
_SESSION_KEY = re.compile(r"""(?<![\w.])session(?:\.get\(|\[)["'](\w+)["']""")
_KEYWORDS = {
    "args": "query_string", "values": "query_string", "form": "data", "headers": "headers",
    "json": "json", "get_json": "json",
}  # fmt: skip
_HOOKS = frozenset(
    "before_request after_request teardown_request errorhandler before_app_request"
    " after_app_request app_errorhandler teardown_appcontext".split()
)

Found = tuple[list[str], Route]  # the functions that serve it, the view first


@lru_cache(1)
def _applications(catalogue: Catalogue) -> list[tuple[Node, Any]]:
    """How a test gets each, and the application itself. Any that serves the module's routes."""
    if "flask" not in catalogue.subject.source and not sqlalchemy.models_used(catalogue):
        return []
    found = [(each.node, each.value) for each in giving(catalogue, "flask:Flask")[:1]] or [
        (nodes.attr(each.node, "application"), vars(each.value)["application"])
        for each in giving(catalogue, _TEST_CLIENT)[:1]
    ]
    found = found or [*globals_of(catalogue, "flask:Flask")] or [*_of_factory(catalogue)]
    if serving := [each for each in found if any(_routes(catalogue, *each))]:
        return serving
    for name, _ in globals_of(catalogue, "flask:Blueprint"):
        made = helper(_OF_BLUEPRINT, Flask=ref("flask", "Flask"), blueprint=name)
        if any(_routes(catalogue, made, app := rehearsed(made))):
            serving.append((made, app))
    return serving or found[:1]


def _of_factory(catalogue: Catalogue) -> Iterator[tuple[Node, Any]]:
    """The first call of one that works in the sandbox, with the project's test settings if any."""
    for name, function in globals_of(catalogue, "types:FunctionType"):
        code = inspect.unwrap(function).__code__  # type: ignore[arg-type]
        if "Flask" in "".join(code.co_names) and catalogue.project.has_file(code.co_filename):
            # Routes that are defined inside it may keep their state there.
            is_own = code.co_filename == catalogue.subject.path
            source = _OF_FACTORY if is_own else _OF_FACTORY_ONCE
            for arguments in (*([each] for each in _settings(catalogue) if code.co_argcount), []):
                shelter = nullcontext() if is_own else sheltered(catalogue.subject.shelter)
                with suppress(Exception), shelter:
                    app = rehearsed(made := helper(source, made=call(name, *arguments)))
                    if is_instance(app, "flask:Flask") and (app.testing or not arguments):
                        yield made, app
                        return


def _settings(catalogue: Catalogue) -> Iterator[Node]:
    """What a factory may take: a class, the name of one, or the settings themselves."""
    for cls in catalogue.classes:
        if getattr(cls, "TESTING", False) and (reference := catalogue.reference(cls)):
            yield Node(nodes.REF, reference)
            yield const(reference.replace(":", "."))
    yield from map(const, ("testing", "test"))
    yield nodes.mapping((const(key), const(value)) for key, value in _TEST_SETTINGS.items())


def _client(catalogue: Catalogue, name: Node, app: Any) -> Node:
    if own := giving(catalogue, _TEST_CLIENT):
        return own[0].node
    more = ", WTF_CSRF_ENABLED=False" * ("flask_wtf" in sys.modules)
    more += ', SECRET_KEY="test"' * (not app.secret_key)
    return helper(_CLIENT.format(more), patch=_PATCH, app=name)


def _set_up(maker: Maker, scope: str, case: Node) -> list[Node]:
    """What the case turns out not to need is taken out when it is shrunk."""
    catalogue, steps = maker.catalogue, []
    for name, app in _applications(catalogue)[:1]:
        if "sqlalchemy" in app.extensions and (db := _database(catalogue)):
            parts = {
                "create_engine": ref("sqlalchemy", "create_engine"),
                "StaticPool": ref("sqlalchemy.pool", "StaticPool"),
            }
            source = _SESSION_OF_FIXTURE if used_in(catalogue, name) else _SESSION
            steps.append(helper(source, app=name, db=db, patch=_PATCH, **parts))
        if (client := _client(catalogue, name, app)) not in nodes.walk(case):
            steps.append(helper(_CONTEXT, app=name))
        elif (login := _login(catalogue)) and web.logs_in(maker):
            steps.append(call(helper(_REMEMBER), client, login))
    return [nodes.let(None, step) for step in steps]


@lru_cache(1)
def _database(catalogue: Catalogue) -> Node | None:
    return next((name for name, _ in globals_of(catalogue, "flask_sqlalchemy:SQLAlchemy")), None)


@lru_cache(1)
def _login(catalogue: Catalogue) -> Node | None:
    """The cookie of the first user: Flask-Login's, or with the keys that the project reads."""
    values: dict[str, object] = {"_user_id": "1"} if "flask_login" in sys.modules else {}
    for module in catalogue.project.modules:
        if is_instance(vars(module).get("session"), "werkzeug.local:LocalProxy"):
            for key in _SESSION_KEY.findall(inspect.getsource(module)):
                values[key] = 1 if key.endswith("id") else "alice" if "user" in key else True
    return nodes.mapping((const(k), const(v)) for k, v in values.items()) if values else None


def _doors(catalogue: Catalogue) -> Iterator[Door]:
    routes = [found for each in _applications(catalogue) for found in _routes(catalogue, *each)]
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
        missing = Route(routes[0][1].client, "get", "/missing")
        yield web.door(scope, missing, lambda maker: ())._replace(route="")


def _routes(catalogue: Catalogue, name: Node, app: Any) -> Iterator[Found]:
    for rule in app.url_map.iter_rules():
        view = app.view_functions.get(rule.endpoint)
        methods = [each for each in web.METHODS if each.upper() in rule.methods]
        for method in methods:
            cls = getattr(view, "view_class", None)
            function = (getattr(cls, method, None) or cls.dispatch_request) if cls else view
            if scopes := scopes_behind(catalogue, function):
                yield (
                    scopes,
                    Route(_client(catalogue, name, app), method, rule.rule, len(methods) > 1),
                )


def _fields(where: Node, value: Any) -> list[Reading]:
    if not is_instance(value, "werkzeug.wrappers:Response"):
        return []
    json = value.get_json(silent=True)
    parsed = None if json is None else (nodes.attr(where, "json"), json)
    body = b"" if value.direct_passthrough else value.get_data()
    is_text = body and (body.isascii() or value.mimetype == "text/html")
    text = (nodes.attr(where, "text"), body.decode(errors="replace")) if is_text else None
    shown = text or (nodes.attr(where, "data"), body)
    return web.response_fields(where, value.status_code, value.location, parsed, shown)


def _warm_up(catalogue: Catalogue) -> None:
    import_module("unittest.mock")
    import_module("flask").Flask("empty").test_client().get("/")
    for _, app in _applications(catalogue):
        # A form's class notes its fields when it is first used, which is no change by a test.
        for form in (cls for cls in catalogue.classes if is_subclass(cls, "wtforms:Form")):
            with suppress(Exception), app.test_request_context():
                form(meta={"csrf": False})
        for template in app.jinja_env.list_templates(["html"])[:MAX_TEMPLATES]:
            with suppress(Exception):  # the test that renders it will show why
                app.jinja_env.get_template(template)


ADAPTER = Adapter(
    "flask", _warm_up, _doors, set_up=_set_up, slots=web.request_slots, fields=_fields, is_slow=True
)
