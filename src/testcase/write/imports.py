"""Names for REFs in one file, and the import block that provides them."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Collection, Iterable

from ..literals import as_name, is_name, quoted, unused

FIXTURES = ("tmp_path", "monkeypatch", "capsys", "caplog", "recwarn", "set_clock", "set_seed")
# pytest would collect or call a module-level name like these.
_SPECIAL = re.compile(
    r"test|Test|.*TestCase$|setup$|setup_|setUp|teardown|tearDown|pytest_|pytestmark$|__"
)
# Standard names that everybody imports bare.
_BARE = frozenset({"types:SimpleNamespace", "pathlib:Path", "decimal:Decimal"})
_NO_TEST = "fastapi.testclient:TestClient"  # it tells pytest so itself
_UNIX_ONLY = frozenset("fcntl grp posix pty pwd resource syslog termios tty".split())
# The printer's own modules keep their usual names whatever the project calls its things.
_OURS = frozenset({"pytest", "mock"})


def dotted(owner: str, names: Iterable[str]) -> str:
    for name in names:
        owner = f"{owner}.{name}" if is_name(name) else f"getattr({owner}, {quoted(name)})"
    return owner


class Imports:
    def __init__(
        self,
        module: str = "",
        *,
        reserved: Collection[str] = (),
        live: Collection[str] = (),
        shadowed: Collection[str] = (),
    ) -> None:
        """`live` are REF values that get rebound, so must be read through their module.

        `shadowed` are modules that are hidden by a same-named attribute of their package.
        """
        self._project = module.partition(".")[0]
        self._reserved = {*FIXTURES, *reserved}
        self._live = live
        self._shadowed = shadowed
        self._spellings: dict[str, str] = {}
        self._plain: set[tuple[str, str]] = set()  # module, alias
        self._members: set[tuple[str, str, str]] = set()  # module, name, alias
        self._loaded: list[str] = []
        self.taken: set[str] = set()

    def name(self, value: str) -> str:
        module, _, path = value.partition(":")
        if not path:
            return self._module(module)
        head, *rest = path.split(".")
        key = f"{module}:{head}"
        if key not in self._spellings:
            self._spellings[key] = self._member(module, head)
        return dotted(self._spellings[key], rest)

    def claim(self, name: str) -> str:
        """A module-level name for something that the file defines itself."""
        name = unused(name, self.taken, self._reserved)
        self.taken.add(name)
        return name

    def is_addressable(self, module: str) -> bool:
        """Whether following its dotted name from the top package arrives at the module."""
        parts = module.split(".")
        prefixes = (".".join(parts[: end + 1]) for end in range(len(parts)))
        return all(map(is_name, parts)) and not any(p in self._shadowed for p in prefixes)

    def _is_standard(self, module: str) -> bool:
        top = module.partition(".")[0]
        return top in sys.stdlib_module_names and top != self._project

    def _is_free(self, name: str) -> bool:
        return is_name(name) and not (
            name in self.taken
            or name in self._reserved
            or name in _OURS
            or hasattr(builtins, name)
            or name in ("l", "O", "I")
            or _SPECIAL.match(name)
        )

    def _member(self, module: str, name: str) -> str:
        key = f"{module}:{name}"
        if module == "builtins" and is_name(name) and name not in self._reserved:
            self.taken.add(name)
            return name
        bare = key in _BARE or not (self._is_standard(module) or module == "pytest")
        # A private name may go away, which must fail only the tests that use it.
        importable = all(map(is_name, module.split("."))) and not name.startswith("_")
        is_free = self._is_free(name) or (key == _NO_TEST and name not in self.taken)
        if bare and importable and key not in self._live and is_free:
            self._members.add((module, name, ""))
            return self.claim(name)
        return dotted(self._module(module), [name])

    def _module(self, module: str) -> str:
        if module not in self._spellings:
            self._spellings[module] = self._import(module)
        return self._spellings[module]

    def _import(self, module: str) -> str:
        if module in _UNIX_ONLY and self._is_standard(module):  # only its users are skipped
            return f"{self.name('pytest:importorskip')}({quoted(module)})"
        package, _, last = module.rpartition(".")
        ours = module in ("pytest", "unittest.mock") and last not in self._reserved
        if module == "os.path":
            return f"{self._module('os')}.path"
        name = last
        if not last.isidentifier():
            name = "script"
        elif not (ours or self._is_free(last)):
            stem = as_name(last, "module")
            name = f"module_{stem}" if _SPECIAL.match(f"{stem}_") else f"{stem}_module"
        name = self.claim(name)
        alias = "" if name == last else name
        if not self.is_addressable(module):
            self._loaded.append(
                f"{name} = {self.name('importlib:import_module')}({quoted(module)})"
            )
        elif package:
            self._members.add((package, last, alias))
        else:
            self._plain.add((module, alias))
        return name

    def lines(self) -> list[str]:
        members: dict[str, list[str]] = {}
        for module, name, alias in sorted(self._members):
            members.setdefault(module, []).append(_aliased(name, alias))
        return [
            *(f"import {_aliased(module, alias)}" for module, alias in sorted(self._plain)),
            *(f"from {module} import {', '.join(names)}" for module, names in members.items()),
            *self._loaded,
        ]


def with_modules(code: str, imports: Imports) -> str:
    """Our own code, with each module that it uses imported and spelled as the file knows it."""

    def spelled(found: re.Match[str]) -> str:
        is_module = found[0] in sys.stdlib_module_names or found[0] in ("pytest", "numpy")
        return imports.name(f"{found[0]}:") if is_module else found[0]

    return re.sub(r"(?<![\w.'\"])\w+(?=\.\w)", spelled, code)


def _aliased(name: str, alias: str) -> str:
    return f"{name} as {alias}" if alias else name
