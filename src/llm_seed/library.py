"""The rest of the project's source, as a prompt shows it: definitions by name, and real callers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from ..sandbox.privacy.project import is_quotable, public_source
from .outline import CLASS, VALUE, Definition, Outline

# These bound the time spent reading a large project.
MOST_FILES = 2500
LARGEST_FILE = 400_000
LONGEST_BODY = 40  # lines; of a longer function, only the start is shown
LONGEST_FIELD = 8  # lines
MOST_BASES = 3
_FACTORY = re.compile(r"(?m)^def ((?:create|make|build|get)_app(?:lication)?)\(")
_ROUTE = re.compile(r"\b(?:re_)?path\((?:[^()]|\([^()]*\))*\)")
_outline = lru_cache(32)(Outline)


class Library:
    def __init__(self, root: Path, module: str) -> None:
        self._root, self._module = root, module

    @cached_property
    def _sources(self) -> dict[str, str]:
        """By module, the nearest first."""
        found = {}
        for path in islice((self._root / self._module.partition(".")[0]).rglob("*.py"), MOST_FILES):
            with suppress(OSError, SyntaxError, ValueError):
                if is_quotable(path) and path.stat().st_size <= LARGEST_FILE:
                    name = ".".join(path.relative_to(self._root).with_suffix("").parts)
                    found[name.removesuffix(".__init__")] = public_source(path)
        parts = set(self._module.split("."))
        return dict(sorted(found.items(), key=lambda e: (-len(parts & set(e[0].split("."))), e[0])))

    def definition(self, name: str, hint: str = "", bases: int = MOST_BASES) -> str:
        """As source under the name of its module, or "". `hint` is a line that imports it."""
        *path, last = name.split(".")
        defines = re.compile(
            rf"(?m)^\s*(?:(?:class|def|async def) {re.escape(last)}\b|{re.escape(last)} *[:=])"
        )
        homes = [
            module
            for module, text in self._sources.items()
            if last in text and defines.search(text)
        ]
        homes.sort(
            key=lambda module: module.rpartition(".")[2] not in (*path, *re.split(r"\W", hint))
        )
        for module in homes:
            outline = _outline(self._sources[module])
            found = outline.named(".".join([*path[-1:], last])) or outline.named(last)
            if found and not outline.text(found.first).lstrip().startswith(("import ", "from ")):
                text = "\n".join([f"# in {module}", *_shown(outline, found)])
                header = " ".join(map(outline.text, range(found.first, found.body)))
                parents = (
                    re.findall(r"\b[A-Z]\w+", header.partition("(")[2])
                    if found.kind == CLASS
                    else []
                )
                more = (self.definition(each, "", 0) for each in parents[:bases] if each != last)
                return "\n".join(filter(None, [text, *more]))
        return ""

    def routes(self, names: Collection[str]) -> Iterator[str]:
        """The entries of the package's tables of URLs that lead to those functions or classes."""
        for module, text in self._sources.items():
            entries = _ROUTE.findall(text) if "urlpatterns" in text else []
            own = [each for each in entries if not {*names}.isdisjoint(re.findall(r"\w+", each))]
            if own:
                yield "\n".join([f"# in {module}", *re.findall(r"(?m)^app_name.*", text), *own])

    def factories(self) -> Iterator[str]:
        """The package's functions that make a web application, if this module is part of one."""
        for module, text in self._sources.items():
            for name in _FACTORY.findall(text) if module != self._module else ():
                yield self.definition(name, module)


def _shown(outline: Outline, definition: Definition) -> Iterator[str]:
    """Of a class: its fields, its constructor and the signatures of what is public."""
    if definition.kind != CLASS:
        last = min(definition.last, definition.body + LONGEST_BODY)
        yield from map(outline.text, range(definition.first, last + 1))
        yield from ["    ..."] * (last < definition.last)
        return
    yield from map(outline.text, range(definition.first, definition.body))
    for member in outline.definitions:
        if member.owner != definition.name:
            continue
        is_field = member.kind == VALUE and member.last - member.first < LONGEST_FIELD
        if member.short_name == "__init__" or is_field:
            yield from _shown(outline, member)
        elif member.kind != VALUE and not member.short_name.startswith("_"):
            lines = [outline.text(line) for line in range(member.first, member.body)]
            yield "\n".join(each for each in lines if each.strip()) + " ..."
