"""Django's models, on a database in memory that takes the place of the project's own."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from typing import Any

from ...subject.catalogue import Catalogue, Target
from ...subject.hints import class_hint
from ...subject.references import resolve
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
from . import slots
from .adapter import Adapter, Maker, Reading, Slot, helper, is_instance
from .reads import plain

MAX_TABLES = 3  # that a new case fills
MAX_DEPTH = 3  # of rows that a row needs
# The error is that of a proxy model, whose table is there already. pytest-django makes
# `ensure_connection` fail, to protect the real database.
_DATABASE = helper(
    """
    def database():
        settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
        memory = $ConnectionHandler({"default": settings})["default"]
        memory.ensure_connection = lambda: memory.connection or memory.connect()
        real, $connections["default"] = $connections["default"], memory
        for model in $apps.get_models():
            with $suppress($OperationalError), memory.schema_editor() as editor:
                editor.create_model(model)
        yield memory
        $connections["default"] = real
        memory.connection.close()
    """,
    ConnectionHandler=ref("django.db.utils", "ConnectionHandler"),
    connections=ref("django.db", "connections"),
    suppress=ref("contextlib", "suppress"),
    OperationalError=ref("django.db", "OperationalError"),
    apps=ref("django.apps", "apps"),
)
_CREATE = ".objects.create"
_KINDS = {
    "Integer": "builtins:int", "Float": "builtins:float", "Boolean": "builtins:bool",
    "Decimal": "decimal:Decimal", "DateTime": "datetime:datetime", "Date": "datetime:date",
    "Time": "datetime:time", "Duration": "datetime:timedelta", "UUID": "uuid:UUID",
}  # fmt: skip

Model = Any


@lru_cache(1)
def _models(catalogue: Catalogue) -> list[Model]:
    """Those that the module names or defines."""
    apps, names = resolve("django.apps:apps"), vars(catalogue.subject.module)
    found = apps.get_models() if apps.ready else ()
    return [cls for cls in found if names.get(cls.__name__) is cls and hasattr(cls, "objects")]


def _row(maker: Maker, cls: Model, depth: int = 0) -> Node | None:
    apps = resolve("django.apps:apps")
    if not apps.ready or cls not in apps.get_models() or depth > MAX_DEPTH:
        return None
    reference, given = maker.catalogue.reference(cls), []
    for field in cls._meta.concrete_fields:
        is_optional = field.null or field.blank or field.has_default()
        if field.editable and not field.auto_created:
            if not is_optional or (not depth and maker.rng.random() < 0.5):
                given.append(keyword(field.name, _cell(maker, field, depth)))
    return call(Node(nodes.REF, f"{reference}{_CREATE}"), *given) if reference else None


def _cell(maker: Maker, field: Any, depth: int) -> Node:
    if field.is_relation:
        return _row(maker, field.related_model, depth + 1) or nodes.NONE
    if field.choices:
        choice = maker.rng.choice(field.flatchoices)[0]
        return const(getattr(choice, "value", choice))
    named = (kind for word, kind in _KINDS.items() if word in field.get_internal_type())
    kind = resolve(next(named, "builtins:str"))
    if kind in (str, int, float):
        return const(plain(maker, field.name, kind))
    return maker.for_slot(field.name, class_hint(kind))


def _set_up(maker: Maker, target: Target, case: Node) -> list[Node]:
    models, rng = _models(maker.catalogue), maker.rng
    chosen = rng.sample(models, rng.randint(0, min(len(models), MAX_TABLES)))
    rows = [_row(maker, cls) for cls in chosen for _ in range(rng.choice((1, 1, 2)))]
    return [nodes.let(None, each) for each in (_DATABASE, *rows) if each] if models else []


def _slots(catalogue: Catalogue, node: Node) -> list[Slot] | None:
    callee = node.children[0]
    is_creation = callee.kind == nodes.REF and callee.value.endswith(_CREATE)
    return list(slots.in_keywords(node)) if is_creation else None


def _columns(cls: Model) -> list[str]:
    return [f.attname for f in cls._meta.concrete_fields if f.editable and not f.auto_created]


def _fields(where: Node, value: Any) -> list[Reading]:
    if is_instance(value, "django.db.models:QuerySet"):
        return [(call(ref("builtins", "list"), where), list(value))]
    names = _columns(type(value)) if is_instance(value, "django.db.models:Model") else []
    return [(nodes.attr(where, name), getattr(value, name)) for name in names]


def _stored(catalogue: Catalogue, fixture: Node, value: object) -> list[Reading]:
    return list(_tables(catalogue)) if fixture == _DATABASE else []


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
    lambda catalogue: import_module("django.db.backends.sqlite3.base"),
    instance=_row,
    set_up=_set_up,
    slots=_slots,
    fields=_fields,
    stored=_stored,
    is_slow=True,
)
