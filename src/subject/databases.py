"""An import that opens an SQLite file gets an empty copy of it: the tables, and no rows."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, unquote

from .private_files import PrivateFiles
from .replacing import replace
from .shadow import Shadow, exists

if TYPE_CHECKING:  # a Python may be built without it
    from sqlite3 import Connection

_SCHEMA = "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite_%'"


class Database(NamedTuple):
    connection: Connection
    path: str  # as the import named it
    copy: str
    options: dict[str, object]


def divert_databases(
    stack: ExitStack, shadow: Shadow, opened: list[Database], private: PrivateFiles
) -> None:
    with suppress(ImportError):
        homes = import_module("sqlite3"), sys.modules["sqlite3.dbapi2"]

        def connect(
            real: Callable[..., Connection],
            /,
            database: str | bytes | os.PathLike[str],
            *rest: object,
            **options: object,
        ) -> Connection:
            whole = os.fsdecode(database)
            name, _, query = whole.partition("?")
            name = unquote(name[len("file:") :]) if name.startswith("file:") else whole
            path = os.path.abspath(name)
            is_file = name not in ("", ":memory:") and "mode=memory" not in query
            is_shipped = bool(re.search("mode=ro|immutable=1", query)) and not private.hides(path)
            has_folder = exists(shadow.for_reading(os.path.dirname(path)))
            if is_shipped or not (shadow.is_on and is_file and has_folder):
                return real(database, *rest, **options)
            schema = schema_of(shadow.content_of(path))
            copy = shadow.for_writing(path, os.O_CREAT | os.O_APPEND)
            if schema and copy != path and not exists(copy):
                create_database(copy, schema)
            connection = real(copy, *rest, **options)
            opened.append(Database(connection, path, copy, options))
            return connection

        for home in homes:
            stack.callback(replace(home, "connect", connect))


def schema_of(path: str) -> str:
    """The statements that make its tables, or nothing if it is no database."""
    try:
        with closing(_connect(f"file:{quote(path)}?mode=ro&immutable=1", uri=True)) as database:
            return schema_in(database)
    except Exception:
        return ""


def schema_in(connection: Connection) -> str:
    cursor = connection.cursor()
    cursor.row_factory = None
    rows = cursor.execute(_SCHEMA).fetchall()
    # A virtual table makes its own helpers.
    helpers = tuple(f"{name}_" for name, sql in rows if sql.upper().startswith("CREATE VIRTUAL"))
    statements = (sql for name, sql in rows if not name.startswith(helpers))
    return "; ".join(" ".join(re.sub(r"--.*", "", sql).split()) for sql in statements)


def create_database(path: str, schema: str) -> None:
    with closing(_connect(path)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {schema}")


def _connect(name: str, uri: bool = False) -> Connection:
    from sqlite3 import Connection

    return Connection(name, uri=uri)
