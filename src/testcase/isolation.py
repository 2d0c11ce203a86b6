"""What cuts a module's tests off from the real world. Workers apply it, and files print it."""

from __future__ import annotations

from collections.abc import Sequence
from os.path import normpath
from typing import NamedTuple

from . import nodes
from .draft import Draft
from .nodes import Node

TEST_FOLDER = nodes.var("tmp_path")
ALWAYS = ""  # as a name: every test needs it


class Override(NamedTuple):
    """A value that the import took from the world, and what it is during a test."""

    name: str  # the identifier by which code gets at it
    owner: Node
    key: str | int
    value: Node  # may hold TEST_FOLDER
    is_item: bool = False
    is_connection: bool = False  # must be closed afterwards
    is_same: bool = False  # as in the sandbox, so only the written tests need it
    is_risky: bool = False  # the project's code may change something through it

    @property
    def place(self) -> Node:
        if self.is_item:
            return Node(nodes.OPERATOR, "[]", (self.owner, nodes.const(self.key)))
        return nodes.attr(self.owner, str(self.key))


class Entry(NamedTuple):
    """A folder, or with a schema an empty SQLite database, that a test's folder starts with."""

    name: str
    path: str
    schema: str | None = None


class Isolation(NamedTuple):
    overrides: tuple[Override, ...] = ()
    entries: tuple[Entry, ...] = ()
    variables: tuple[tuple[str, str | None], ...] = ()  # of the environment; None unsets one
    has_finalisers: bool = False  # some class of the project's has a `__del__`
    # The module's globals that depend on the world, overridden or not.
    unsteady: tuple[str, ...] = ()
    deferred: tuple[str, ...] = ()  # the project's fixtures under which `tmp_path` cannot be made

    def needed_by(self, drafts: Sequence[Draft], has_untraced: bool = False) -> Isolation:
        """Only the parts that the code which these tests run can get at.

        Other tests in the file may run any code, so they get all that could do harm.
        """
        read = {name for draft in drafts for name in draft.variables}
        given = dict(self.variables)
        unset = tuple((name, None) for name in sorted(read - given.keys()))
        if any(draft.mentions is None for draft in drafts):
            return self._replace(variables=self.variables + unset)
        names = {ALWAYS, *(name for draft in drafts for name in draft.mentions or ())}
        if has_untraced:
            names |= {override.name for override in self.overrides if override.is_risky}
            read |= {name for name, value in self.variables if value is not None}
        # A cursor needs the connection that came before it.
        for override in reversed(self.overrides):
            names |= names_in(override.value) if override.name in names else set()
        return self._replace(
            overrides=tuple(override for override in self.overrides if override.name in names),
            entries=tuple(entry for entry in self.entries if entry.name in names),
            variables=tuple(pair for pair in self.variables if pair[0] in read) + unset,
        )

    @property
    def names(self) -> set[str]:
        """All that `needed_by` asks about."""
        return {each.name for each in self.overrides} | {each.name for each in self.entries}

    @property
    def keys(self) -> frozenset[str]:
        """Those whose value differs from one execution to the next."""
        return frozenset(str(each.key) for each in self.overrides if not each.is_same)

    @property
    def folders(self) -> list[str]:
        """Parents first."""
        paths = [e.path if e.schema is None else e.path.rpartition("/")[0] for e in self.entries]
        parts = [path.split("/") for path in paths if path]
        return sorted({"/".join(each[: end + 1]) for each in parts for end in range(len(each))})


def names_in(node: Node) -> set[str]:
    named = (p for p in nodes.walk(node) if p.kind in (nodes.REF, nodes.PATCH, nodes.ATTR))
    return {name for part in named for name in part.value.rpartition(":")[2].split(".") if name}


def in_test_folder(path: str) -> Node:
    return Node(nodes.OPERATOR, "/", (TEST_FOLDER, nodes.const(path))) if path else TEST_FOLDER


def with_test_folder(literal: Node, folder: str) -> Node:
    """The literal with each path inside `folder` spelled from `tmp_path`."""
    is_path = literal.children[:1] == (nodes.ref("pathlib", "Path"),)
    text = literal.children[1].value if is_path else literal.value
    if type(text) is str and f"{text}/".startswith(f"{folder}/") and normpath(text) == text:
        path = in_test_folder(text[len(folder) + 1 :])
        return path if is_path else nodes.call(nodes.ref("builtins", "str"), path)
    if not literal.children:
        return literal
    return nodes.with_children(literal, (with_test_folder(c, folder) for c in literal.children))
