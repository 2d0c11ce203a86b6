"""Prints the givens of one test, in the ways that the table of givens asks for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from .. import nodes as n
from ..givens import kind_of
from ..literals import as_name, is_name, quoted, snake_case
from ..nodes import Node
from .expressions import Writer
from .pinning import write_pin


class Arranger:
    def __init__(self, writer: Writer, folders: Sequence[str], standalone: bool) -> None:
        """`folders` exist already. A `standalone` test has no autouse fixtures."""
        self.source = writer.source
        self._writer = writer
        self._folders = {PurePosixPath(), *map(PurePosixPath, folders)}
        self._standalone = standalone
        self._patches: list[Node] = []

    def write(self, givens: Sequence[Node], read: Collection[str], absent: Collection[str]) -> str:
        """Returns the patches, as the items of a `with`, since they go round the steps.

        `read` are the variables that the test reads. What is `absent` must be created by its patch.
        """
        if self._standalone and any(kind_of(given).is_path for given in givens):
            self.monkeypatch("chdir(tmp_path)")
        for given in givens:
            kind_of(given).write(self, given)
        return ", ".join(self._item(p, p.value in read, p.value in absent) for p in self._patches)

    def monkeypatch(self, call: str) -> None:
        self._writer.emit(f"{self._writer.fixture('monkeypatch')}.{call}")

    def on_path(self, path: str, call: str) -> None:
        self._writer.emit(f"({self._writer.fixture('tmp_path')} / {quoted(path)}).{call}")

    def folder(self, path: PurePosixPath) -> None:
        if path not in self._folders:
            options = "" if path.parent in self._folders else "parents=True"
            self.on_path(str(path), f"mkdir({options})")
            self._folders.update([path, *path.parents])

    def pin(self, given: Node) -> None:
        if not self._standalone:
            write_pin(given, self._writer)

    def log_from(self, level: str) -> None:
        writer = self._writer
        writer.emit(
            f"{writer.fixture('caplog')}.set_level({writer.imports.name(f'logging:{level}')})"
        )

    def patch(self, given: Node) -> None:
        self._patches.append(given)

    def _item(self, given: Node, is_read: bool, is_absent: bool) -> str:
        writer = self._writer
        module, _, path = given.value.partition(":")
        owner, _, name = path.rpartition(".")
        role = snake_case(name).strip("_")
        replacement = given.children[0]
        if replacement.kind == n.STUB:
            options = [f"new_callable={writer.mock('AsyncMock')}"] if replacement.value else []
            options.append(writer.answers(replacement))
        elif replacement == n.call(n.ref("unittest.mock", "MagicMock")):
            options = []
        else:
            options = [f"new={writer.source(replacement, f'fake_{role}')}"]
        options += ["create=True"] * is_absent
        if writer.imports.is_addressable(module) and all(map(is_name, path.split("."))):
            start = f"{writer.mock('patch')}({quoted(f'{module}.{path}')}"
        else:
            target = writer.imports.name(f"{module}:{owner}")
            start = f"{writer.mock('patch.object')}({target}, {quoted(name)}"
        item = f"{', '.join([start, *options])})"
        if not is_read:
            return item
        writer.variables[given.value] = writer.fresh(as_name(f"mock_{role}"))
        return f"{item} as {writer.variables[given.value]}"
