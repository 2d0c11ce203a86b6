"""Django's models, on a database in memory that takes the place of the project's own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from typing import Any
from uuid import UUID

from ...execution.builder import rehearsed
from ...subject.catalogue import Catalogue
from ...subject.hints import class_hint
from ...subject.references import literal, resolve
from ...testcase import nodes
from ...testcase.helpers import CACHED
from ...testcase.nodes import Node, call, const, keyword, ref
from . import slots, web
from .adapter import Adapter, Maker, Reading, Slot, helper, is_instance, is_named, method
from .reads import of_row, optional_share, plain, words_in

MAX_TABLES = 3  # that a new case fills
MAX_DEPTH = 3  # of rows that a row needs
# The error is that of a proxy model, whose table is there already.
_EMPTY_TABLES = helper(
    f"""
    @{CACHED}
    def empty_tables():
        memory, copy = $connections["default"], $connect(":memory:", check_same_thread=False)
        for model in $apps.get_models():
            with $suppress($OperationalError), memory.schema_editor() as editor:
                editor.create_model(model)
        memory.connection.backup(copy)
        return copy
    """,
    connections=ref("django.db", "connections"),
    connect=ref("sqlite3", "connect"),
    suppress=ref("contextlib", "suppress"),
    OperationalError=ref("django.db", "OperationalError"),
    apps=ref("django.apps", "apps"),
)
# pytest-django makes `ensure_connection` fail, to protect the real database.
_DATABASE = """
    def database():
        settings = {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
        memory = $ConnectionHandler({{"default": settings}})["default"]
        memory.ensure_connection = lambda: memory.connection or memory.connect()
        memory.ensure_connection()
        real, $connections["default"] = $connections["default"], memory
        $empty_tables().backup(memory.connection)
        {0}
        yield memory
        {0}
        $connections["default"] = real
        memory.connection.close()
"""
_CREATE = ".objects.create"
_KINDS = {
    "Integer": "builtins:int", "Float": "builtins:float", "Boolean": "builtins:bool",
    "Decimal": "decimal:Decimal", "DateTime": "datetime:datetime", "Date": "datetime:date",
    "Time": "datetime:time", "Duration": "datetime:timedelta", "UUID": "uuid:UUID",
}  # fmt: skip

Model = Any
Rows = dict[Model, Node]  # the step that makes the first row of each


def _database() -> Node:
    """Django remembers the rows of content types, which are not those of another database."""
    has_types = resolve("django.apps:apps").is_installed("django.contrib.contenttypes")
    return helper(
        _DATABASE.format("$ContentType.objects.clear_cache()" if has_types else ""),
        ConnectionHandler=ref("django.db.utils", "ConnectionHandler"),
        connections=ref("django.db", "connections"),
        empty_tables=_EMPTY_TABLES,
        ContentType=ref("django.contrib.contenttypes.models", "ContentType"),
    )


def _warm_up(catalogue: Catalogue) -> None:
    import_module("django.db.backends.sqlite3.base")
    if resolve("django.apps:apps").ready and "django" in catalogue.subject.source:
        rehearsed(_database())


@lru_cache(1)
def _models(catalogue: Catalogue) -> list[Model]:
    """Those that the module names or defines."""
    apps, words = resolve("django.apps:apps"), set(re.findall(r"\w+", catalogue.subject.source))
    found = apps.get_models() if apps.ready else ()
    names = vars(catalogue.subject.module)
    return [
        cls
        for cls in found
        if cls.__name__ in words and names.get(cls.__name__, cls) is cls and hasattr(cls, "objects")
        if cls.__name__ in names or catalogue.project.has_module(cls.__module__)
    ]


def _row(maker: Maker, cls: Model, depth: int = 0, made: Rows | None = None) -> Node | None:
    """With `made`, the rows that it refers to are shared, and each gets a step of its own."""
    apps = resolve("django.apps:apps")
    if not apps.ready or cls not in apps.get_models() or depth > MAX_DEPTH:
        return None
    reference, given = maker.catalogue.reference(cls), []
    for field in cls._meta.concrete_fields:
        is_optional = field.null or field.blank or field.has_default()
        if field.editable and not field.auto_created:
            is_shared = made is not None and field.is_relation and field.related_model is not cls
            is_key = field.primary_key or (is_shared and not depth)
            if (
                is_key
                or not is_optional
                or (not depth and maker.rng.random() < optional_share(maker))
            ):
                given.append(keyword(field.name, _cell(maker, field, depth, made)))
    return call(Node(nodes.REF, f"{reference}{_CREATE}"), *given) if reference else None


def _shared(maker: Maker, cls: Model, depth: int, made: Rows) -> Node:
    if cls not in made and (row := _row(maker, cls, depth, made)):
        made[cls] = nodes.let(f"the_{cls._meta.model_name}", row)
    return nodes.var(made[cls].value) if cls in made else nodes.NONE


def _cell(maker: Maker, field: Any, depth: int, made: Rows | None) -> Node:
    if field.is_relation and made is not None:
        return _shared(maker, field.related_model, depth + 1, made)
    if field.is_relation:
        return _row(maker, field.related_model, depth + 1) or nodes.NONE
    if field.choices:
        choice = maker.rng.choice(field.flatchoices)[0]
        return literal(getattr(choice, "value", choice)) or const(str(choice))
    named = (kind for word, kind in _KINDS.items() if word in field.get_internal_type())
    kind = resolve(next(named, "builtins:str"))
    if field.primary_key and kind is UUID:
        return const(web.UUID)
    if kind in (str, int, float):
        return const(plain(maker, of_row(field.model.__name__, field.name), kind))
    return maker.for_slot(field.name, class_hint(kind))


def _set_up(maker: Maker, scope: str, case: Node) -> list[Node]:
    models, rng, made = _models(maker.catalogue), maker.rng, Rows()
    client = next((each for each in nodes.walk(case) if is_named(each, "client")), None)
    if not (models or client):
        return []
    steps: list[Node | None] = []
    if client and resolve("django.apps:apps").is_installed("django.contrib.sessions"):
        steps += _login(maker, client, made) if web.logs_in(maker) else ()
    near = [cls for cls in models if cls.__name__ in words_in(maker.catalogue, scope)]
    near += [field.related_model for cls in near for field in cls._meta.many_to_many]
    others = rng.sample(models, min(len(models), rng.choice((0, 1, *[MAX_TABLES] * 3))))
    for cls in near if near and rng.random() < 0.8 else others:
        _shared(maker, cls, 0, made)
        steps += [_row(maker, cls, 0, made)] if rng.random() < 0.25 else ()
    return [
        nodes.let(None, _database()),
        *made.values(),
        *(nodes.let(None, step) for step in steps if step),
    ]


def _login(maker: Maker, client: Node, made: Rows) -> list[Node | None]:
    """As the user that the other rows belong to, who often may do anything."""
    if not resolve("django.apps:apps").is_installed("django.contrib.auth"):
        return []
    cls = resolve("django.contrib.auth:get_user_model")()
    if not (row := _row(maker, cls, 1, made)):
        return []
    rights = [name for name in ("is_staff", "is_superuser") if name in _columns(cls)]
    granted = (keyword(name, const(True)) for name in rights if maker.rng.random() < 0.85)
    made[cls] = nodes.let("the_user", nodes.extended(row, *granted))
    return [method(client, "force_login", nodes.var("the_user"))]


def _slots(catalogue: Catalogue, node: Node) -> list[Slot] | None:
    callee = node.children[0]
    is_creation = callee.kind == nodes.REF and callee.value.endswith(_CREATE)
    return slots.in_row(node) if is_creation else None


def _columns(cls: Model) -> list[str]:
    return [f.attname for f in cls._meta.concrete_fields if f.editable and not f.auto_created]


def _fields(where: Node, value: Any) -> list[Reading]:
    if is_instance(value, "django.db.models:QuerySet"):
        return [(call(ref("builtins", "list"), where), list(value))]
    names = _columns(type(value)) if is_instance(value, "django.db.models:Model") else []
    return [(nodes.attr(where, name), getattr(value, name)) for name in names]


def _stored(catalogue: Catalogue, fixture: Node, value: object) -> list[Reading]:
    return list(_tables(catalogue)) if is_named(fixture, "database") else []


def _tables(catalogue: Catalogue) -> Iterator[Reading]:
    for cls in _models(catalogue):
        rows, names = f"{catalogue.reference(cls)}.objects", _columns(cls)
        if found := list(cls.objects.values_list(*names)):
            listed = call(Node(nodes.REF, f"{rows}.values_list"), *map(const, names))
            yield call(ref("builtins", "list"), listed), found
        else:
            yield call(Node(nodes.REF, f"{rows}.count")), 0


ADAPTER = Adapter(
    "django.db.models",
    _warm_up,
    instance=_row,
    set_up=_set_up,
    slots=_slots,
    fields=_fields,
    stored=_stored,
    is_slow=True,
)
