"""SQLAlchemy's sessions, on a database in memory that has the project's tables and a few rows."""

from __future__ import annotations

import dataclasses
import inspect
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from typing import Any
from uuid import UUID

from ...subject.catalogue import Catalogue
from ...subject.hints import class_hint
from ...subject.signatures import Parameter
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
from . import slots, web
from .adapter import (
    Adapter,
    Maker,
    Reading,
    Slot,
    class_called,
    helper,
    is_instance,
    is_named,
    is_subclass,
    method,
)
from .fixtures import giving, used_in
from .reads import of_row, optional_share, plain, words_in

SESSION = "sqlalchemy.orm:Session"
MAX_TABLES = 4  # that a new case fills
_FIXTURE = """
    def session():
        engine = $create_engine("sqlite://"{})
        {}
        $metadata.create_all(engine)
        with $Session(engine) as session:
            yield session
        engine.dispose()
"""
ASYNC_SESSION = "sqlalchemy.ext.asyncio:AsyncSession"
# It passes its work to the plain one, so no asynchronous driver is needed.
_ASYNC_FIXTURE = """
    def async_session():
        yield $AsyncSession(sync_session_class=lambda **options: $session)
"""
# SQLite has no arrays, so this one engine keeps them as JSON.
_ARRAYS = """engine.dialect.colspecs = {**engine.dialect.colspecs, $ARRAY: $JSON}
        engine.dialect.type_compiler.visit_ARRAY = lambda *column, **options: "JSON\""""
# For code that opens its own sessions, from a global engine or a global factory.
_REBOUND = {
    "sqlalchemy:Engine": """
        def engine_in_memory():
            with $patch($name, $session.bind):
                yield
    """,
    "sqlalchemy.orm:sessionmaker": """
        def sessions_in_memory():
            with $patch.dict($source.kw, bind=$session.bind):
                yield
    """,
}
_FOR_THREADS = ', poolclass=$StaticPool, connect_args={"check_same_thread": False}'
_QUERYING = frozenset({"query", "select", "add"})
_NAMES = frozenset({"session", "db", "db_session", "sess"})

Model = Any  # a mapped class


def _is_model(cls: type | None) -> bool:
    return cls is not None and "__mapper__" in vars(cls)


def _metadata(cls: Model) -> Any:
    return cls.__mapper__.local_table.metadata


@lru_cache(1)
def _models(catalogue: Catalogue) -> list[Model]:
    """Each after those that it refers to."""
    found: list[Model] = list(filter(_is_model, catalogue.classes))
    tables = _metadata(found[0]).sorted_tables if found else []
    return [cls for table in tables for cls in found if cls.__mapper__.local_table is table]


@lru_cache(1)
def models_used(catalogue: Catalogue) -> list[Model]:
    """Those that the module names, those that they refer to, and that of users who log in.

    A module that never queries leaves its work to another, which may use any of them.
    """
    words, models = set(re.findall(r"\w+", catalogue.subject.source)), _models(catalogue)
    named = [cls for cls in models if cls.__name__ in words and not _logs_in(cls)]
    if not named and _QUERYING.isdisjoint(words):
        named = models[:MAX_TABLES]
    return _with_parents(catalogue, [*named, *filter(_logs_in, models)])


def _logs_in(cls: Model) -> bool:
    return hasattr(cls, "get_id") or cls.__name__ == "User"  # the first is Flask-Login's protocol


def first_user(catalogue: Catalogue, case: Node) -> dict[str, Node]:
    """The case's `session` and the class `User`, or nothing if either is missing."""
    users = filter(None, map(catalogue.reference, filter(_logs_in, _models(catalogue))))
    sessions = (part for part in nodes.walk(case) if _is_session(catalogue, part))
    pairs = zip(sessions, users, strict=False)
    return next(({"session": own, "User": Node(nodes.REF, user)} for own, user in pairs), {})


def is_async(catalogue: Catalogue, session: Node) -> bool:
    return any(each.node == session for each in giving(catalogue, ASYNC_SESSION))


def as_async(own: Node) -> Node:
    return helper(_ASYNC_FIXTURE, AsyncSession=Node(nodes.REF, ASYNC_SESSION), session=own)


def _with_parents(catalogue: Catalogue, models: list[Model]) -> list[Model]:
    """And those that their foreign keys lead to, each before those that refer to it."""
    tables = [cls.__mapper__.local_table for cls in models]
    for table in tables:
        tables += {key.column.table for key in table.foreign_keys}.difference(tables)
    return [cls for cls in _models(catalogue) if cls.__mapper__.local_table in tables]


def session(catalogue: Catalogue, is_shared: bool = False) -> Node | None:
    """The fixture. A shared one may be used from another thread."""
    models = _models(catalogue)
    bases = [base for base in models[0].__mro__ if hasattr(base, "metadata")] if models else []
    named = [found for base in bases if (found := catalogue.reference(base))]
    own = [each for each in named if not each.startswith("sqlalchemy")]
    own = own or [f"{name}.__table__" for name in map(catalogue.reference, models[:1])]
    if not own:
        return None
    columns = (column for table in _metadata(models[0]).sorted_tables for column in table.columns)
    has_arrays = any(is_instance(column.type, "sqlalchemy:ARRAY") for column in columns)
    return helper(
        _FIXTURE.format(_FOR_THREADS if is_shared else "", _ARRAYS if has_arrays else ""),
        ARRAY=ref("sqlalchemy", "ARRAY"),
        JSON=ref("sqlalchemy", "JSON"),
        create_engine=ref("sqlalchemy", "create_engine"),
        StaticPool=ref("sqlalchemy.pool", "StaticPool"),
        metadata=Node(nodes.REF, f"{own[-1]}.metadata"),
        Session=ref("sqlmodel" if "sqlmodel" in sys.modules else "sqlalchemy.orm", "Session"),
    )


def _instance(maker: Maker, cls: type, depth: int) -> Node | None:
    if is_subclass(cls, SESSION):
        return session(maker.catalogue)
    if is_subclass(cls, ASYNC_SESSION):
        return as_async(own) if (own := session(maker.catalogue)) else None
    return _row(maker, cls) if _is_model(cls) else None


def _argument(maker: Maker, parameter: Parameter) -> Node | None:
    return session(maker.catalogue) if parameter.name in _NAMES else None


def _row(maker: Maker, cls: Model) -> Node | None:
    reference, given = maker.catalogue.reference(cls), []
    if maker.catalogue.by_scope.get(f"{cls.__qualname__}.__init__"):
        given = maker.arguments(maker.catalogue.signature_of(cls), 1)
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    derived = {each.name for each in fields if not each.init}
    for name, column in () if given else _real_columns(cls):
        is_filled = column.default or column.server_default or column.nullable
        is_own_key = any(key.column.table is column.table for key in column.foreign_keys)
        is_key = column.foreign_keys or column.unique or column.primary_key
        is_filled = is_filled and (is_own_key or not is_key)
        if name[0] == "_" or name in derived or column is column.table.autoincrement_column:
            continue
        is_text = getattr(column.type, "length", 0) != 0 and not column.default
        if not is_filled or (
            maker.rng.random() < (0.9 if is_text else optional_share(maker)) and not is_own_key
        ):
            given.append(keyword(name, _cell(maker, name, column)))
    return call(Node(nodes.REF, reference), *given) if reference else None


def _real_columns(cls: Model) -> list[tuple[str, Any]]:
    """Not those that an expression computes."""
    return [each for each in cls.__mapper__.columns.items() if hasattr(each[1], "server_default")]


def _cell(maker: Maker, name: str, column: Any) -> Node:
    try:
        kind = column.type.python_type
    except NotImplementedError:
        kind = str
    if column.foreign_keys and kind is int:
        return const(1)
    if kind is UUID and (column.foreign_keys or column.primary_key):
        return call(ref("uuid", "UUID"), const(web.UUID))
    if kind is str and (choices := getattr(column.type, "enums", None)):
        return const(maker.rng.choice(choices))
    if item := getattr(column.type, "item_type", None):
        return nodes.listing([const(plain(maker, name, item.python_type))])
    if kind in (str, int, float):
        return const(plain(maker, of_row(column.table.name, name), kind))
    return maker.for_slot(name, class_hint(kind))


def _set_up(maker: Maker, scope: str, case: Node) -> list[Node]:
    """Rows, if the case has a session or the function opens one."""
    catalogue, module = maker.catalogue, maker.catalogue.subject.module
    fixture = next((part for part in nodes.walk(case) if _is_session(catalogue, part)), None)
    for name in sorted(words_in(catalogue, scope)):
        for kind, text in _REBOUND.items():
            if is_instance(vars(module).get(name), kind) and name[0] != "_":
                if fixture := fixture or session(catalogue, is_shared=True):
                    rebound = helper(
                        text,
                        patch=ref("unittest.mock", "patch"),
                        name=const(f"{module.__name__}.{name}"),
                        source=ref(module.__name__, name),
                        session=fixture,
                    )
                    rows = _rows(maker, scope, case, fixture)
                    commit = [nodes.let(None, method(fixture, "commit"))] if rows else []
                    return [nodes.let(None, rebound), *rows, *commit]
    return _rows(maker, scope, case, fixture) if fixture else []


def _rows(maker: Maker, scope: str, case: Node, fixture: Node) -> list[Node]:
    """Some rows of the tables that the module names."""
    catalogue, steps = maker.catalogue, []
    if maker.rng.random() < 0.1:
        return []
    models = models_used(catalogue) or _models(catalogue)
    words = words_in(catalogue, scope)
    near = [cls for cls in models if cls.__name__ in words]
    chosen = near or maker.rng.sample(models, min(len(models), MAX_TABLES))
    provided = {type(each.value) for each in used_in(catalogue, case)}
    for cls in _with_parents(catalogue, [*chosen, *filter(_logs_in, models)]):
        row, is_unique = _row(maker, cls), any(c.unique for _, c in _real_columns(cls))
        count = maker.rng.choice((1,) if is_unique else (0, 1, 1, 1, 1, 1, 2))
        if row and _logs_in(cls) and "password" in words and (made := _with_password(cls, row)):
            steps += [*made, nodes.let(None, method(fixture, "add", nodes.var("the_user")))]
            continue
        for _ in range(count * (cls not in provided)):
            row = row if maker.rng.random() < 0.5 else _row(maker, cls)
            steps += [nodes.let(None, _storing(maker, fixture, cls, row))] if row else []
    return steps


def _with_password(cls: Model, row: Node) -> list[Node]:
    """Steps that make `the_user`, if the class can hash the password that forms are given."""
    made, user = nodes.let("the_user", row), nodes.var("the_user")
    if hasattr(cls, "set_password"):
        return [made, nodes.let(None, method(user, "set_password", const(web.PASSWORD)))]
    if getattr(inspect.getattr_static(cls, "password", None), "fset", None):
        return [made, Node(nodes.ASSIGN, None, (nodes.attr(user, "password"), const(web.PASSWORD)))]
    return []


def _storing(maker: Maker, fixture: Node, cls: Model, row: Node) -> Node:
    """A constructor of the project's own may hash, write files or send mail. An insert skips it."""
    original = getattr(cls.__init__, "_sa_original_init", cls.__init__)
    is_own = maker.catalogue.project.has_module(str(getattr(original, "__module__", "")))
    if (
        is_own
        and not dataclasses.is_dataclass(cls)
        and all(p.kind == nodes.KEYWORD for p in row.children[1:])
    ):
        statement = call(ref("sqlalchemy", "insert"), row.children[0])
        return method(fixture, "execute", method(statement, "values", *row.children[1:]))
    return method(fixture, "add", row)


def _is_session(catalogue: Catalogue, node: Node) -> bool:
    if node.kind != nodes.HELPER:
        return False
    own = (each.node for kind in (SESSION, ASYNC_SESSION) for each in giving(catalogue, kind))
    return is_named(node, "session") or node in own


def _is_insert(node: Node) -> bool:
    callee = node.callee if node.kind == nodes.CALL else nodes.NONE
    return callee[:2] == (nodes.ATTR, "values") and ref("sqlalchemy", "insert") in nodes.walk(
        callee
    )


def _slots(catalogue: Catalogue, node: Node) -> list[Slot] | None:
    is_row = _is_model(class_called(node)) or _is_insert(node)
    if is_row and all(part.kind == nodes.KEYWORD for part in node.children[1:]):
        return slots.in_row(node)
    if _is_session(catalogue, slots.helper_called(node) or nodes.NONE) and node.children[1:]:
        inner = _slots(catalogue, node.children[1]) or ()
        return [
            each._replace(path=(1, *each.path), removal=each.removal and (1, *each.removal))
            for each in inner
        ]
    return None


def _columns(cls: Model) -> list[str]:
    """Not those that the database fills in from its own clock."""
    return [
        name
        for name, column in _real_columns(cls)
        if name[0] != "_"
        and not any(
            getattr(each, "is_clause_element", False) for each in (column.default, column.onupdate)
        )
        and column.server_default is None
    ]


def _fields(where: Node, value: object) -> list[Reading]:
    if is_subclass(type(value), "sqlalchemy.engine:Row"):
        return [(call(ref("builtins", "tuple"), where), tuple(value))]  # type: ignore[arg-type]
    names = _columns(type(value)) if _is_model(type(value)) else []
    return [(nodes.attr(where, name), getattr(value, name)) for name in names]


def _stored(catalogue: Catalogue, fixture: Node, value: Any) -> list[Reading]:
    return list(_tables(catalogue, fixture, value)) if _is_session(catalogue, fixture) else []


def _tables(catalogue: Catalogue, fixture: Node, live: Any) -> Iterator[Reading]:
    for cls in models_used(catalogue) or _models(catalogue):
        reference = catalogue.reference(cls)
        keys = [column.key for column in cls.__mapper__.primary_key]
        names = [name for name in _columns(cls) if name not in keys] or keys
        rows = [tuple(row) for row in live.query(*(getattr(cls, name) for name in names))]
        columns = (Node(nodes.REF, f"{reference}.{name}") for name in names)
        is_plain = all(type(v) in (str, int, float, bool, type(None)) for r in rows for v in r)
        if rows and is_plain:
            yield method(method(fixture, "query", *columns), "all"), rows
        else:
            yield method(method(fixture, "query", Node(nodes.REF, reference)), "count"), len(rows)


def _warm_up(catalogue: Catalogue) -> None:
    if models := _models(catalogue):
        engine = import_module("sqlalchemy").create_engine("sqlite://")
        _metadata(models[0]).create_all(engine)
        with import_module("sqlalchemy.orm").Session(engine) as live:
            live.query(models[0]).all()
        engine.dispose()


ADAPTER = Adapter(
    "sqlalchemy.orm",
    _warm_up,
    instance=_instance,
    argument=_argument,
    set_up=_set_up,
    slots=_slots,
    fields=_fields,
    is_slow=True,
    stored=_stored,
)
