"""Lets a module that opens its SQLite file while it is imported be imported without it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

_USES = ("cursor", "execute", "executemany", "executescript", "commit")


@contextmanager
def empty_databases() -> Iterator[list[str]]:
    """Meanwhile each file is an empty database in memory. Yields the files that were asked for.

    Afterwards, using such a connection tries the real file, which the sandbox refuses. So no
    test that would use the real database is ever written.
    """
    opened: list[str] = []
    try:
        homes = [import_module("sqlite3"), sys.modules["sqlite3.dbapi2"]]
    except ImportError:
        yield opened
        return
    real, is_importing = homes[0].connect, True

    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        name = os.fsdecode(database)
        is_file = name not in ("", ":memory:") and not name.startswith("file:")
        path = os.path.abspath(name)
        is_scratch = path.startswith(os.path.dirname(os.environ["TMPDIR"]) + os.sep)
        if not (is_importing and is_file) or is_scratch:
            return real(database, *arguments, **options)
        opened.append(path)
        base = options.get("factory", homes[0].Connection)
        members = {use: guarded(getattr(base, use), path) for use in _USES}
        return real(
            ":memory:", *arguments, **{**options, "factory": type(base.__name__, (base,), members)}
        )

    def guarded(method: Callable[..., Any], path: str) -> Callable[..., Any]:
        def use(*arguments: Any, **options: Any) -> Any:
            if not is_importing:
                real(path)
            return method(*arguments, **options)

        return use

    for home in homes:
        vars(home)["connect"] = connect
    try:
        yield opened
    finally:
        is_importing = False
        for home in homes:
            if home.connect is connect:
                vars(home)["connect"] = real
