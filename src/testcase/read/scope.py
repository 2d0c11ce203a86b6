"""What the names in a piece of text refer to."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from collections.abc import Collection

from .. import nodes as n
from ..nodes import Node

MOCK = "unittest.mock"
MAGIC_MOCK = n.call(n.ref(MOCK, "MagicMock"))
# Markers, which are gone by the time that a case is complete.
MONKEYPATCH = n.ref("pytest", "MonkeyPatch")
WORKING_FOLDER = n.call(n.ref("pathlib", "Path.cwd"))

# Names that models use without importing them.
COMMON_NAMES = {
    name: n.ref(module, name)
    for module, names in {
        MOCK: "Mock MagicMock AsyncMock PropertyMock patch mock_open create_autospec ANY sentinel",
        "argparse": "Namespace ArgumentParser",
        "collections": "OrderedDict defaultdict namedtuple deque Counter",
        "collections.abc": "Mapping MutableMapping Sequence Iterable Iterator Callable",
        "contextlib": "contextmanager redirect_stdout redirect_stderr",
        "dataclasses": "dataclass field",
        "datetime": "date timedelta timezone",
        "decimal": "Decimal",
        "enum": "Enum",
        "fractions": "Fraction",
        "functools": "partial wraps",
        "io": "StringIO BytesIO",
        "pathlib": "Path",
        "pytest": "raises",
        "tempfile": "TemporaryDirectory NamedTemporaryFile",
        "types": "SimpleNamespace ModuleType",
        "typing": "Any Dict List Optional Set Tuple Type Union",
        "uuid": "UUID uuid4",
    }.items()
    for name in names.split()
} | {
    "mock": n.ref(MOCK),
    "mocker": n.ref(MOCK),
    "pytest": n.ref("pytest"),
    "monkeypatch": MONKEYPATCH,
    "MonkeyPatch": MONKEYPATCH,
    "tmp_path": WORKING_FOLDER,
    "tmpdir": n.call(n.ref("py", "path.local")),
    "__name__": n.const("tests"),
    "__file__": n.const("tests.py"),
}
# A module that has one of these names imported it; a test should not get it from there.
_SURELY_STANDARD = frozenset({"os", "sys", "re", "io", "tempfile", "shutil", "asyncio"})
# Importing these does something, and a model that uses the word means a variable.
_NOT_GUESSED = frozenset({"this", "antigravity", "code", "cmd", "token", "parser", "test"})
_MADE_UP_MODULE = re.compile(r"(?:\w*_)?(?:your|my|some|the)?_?module(?:_\w+)?|solution|main")
_NAMESPACES = frozenset({"os:path", "datetime:datetime", "datetime:date", f"{MOCK}:patch"})


class Scope:
    def __init__(self, module: str, names: Collection[str], *, guessing: bool) -> None:
        """With `guessing`, a name that nothing defines may be a forgotten import."""
        self.module = module
        self.bindings: dict[str, Node | None] = {}  # None: bound to something we cannot express
        self._names = names
        self._guessing = guessing
        self._modules = {MOCK, "collections.abc", "urllib.parse", "urllib.request", "urllib.error"}
        self._note_module(module)

    def lookup(self, name: str) -> Node | None:
        if name in self.bindings:
            return self.bindings[name]
        if name in self._names and not (self._guessing and name in _SURELY_STANDARD):
            return n.ref(self.module, name)
        if hasattr(builtins, name) and (name == "__import__" or not name.startswith("_")):
            return n.ref("builtins", name)
        if not self._guessing:
            return None
        if name == self.module.partition(".")[0]:
            return n.ref(name)
        if name in COMMON_NAMES:
            return COMMON_NAMES[name]
        if name == self.module.rpartition(".")[2]:
            return n.ref(self.module)
        standard = name in sys.stdlib_module_names and name not in _NOT_GUESSED
        return n.ref(name) if standard else None

    def member(self, owner: Node, name: str) -> Node:
        """Members of modules and classes have REFs; those of other objects are read each time."""
        if owner.kind == n.REF:
            module, _, path = owner.value.partition(":")
            if not path:
                inner = f"{module}.{name}"
                return n.ref(inner) if inner in self._modules else n.ref(module, name)
            last = path.rpartition(".")[2].lstrip("_")
            if owner.value in _NAMESPACES or (last[:1].isupper() and not last.isupper()):
                return n.ref(module, f"{path}.{name}")
        return n.attr(owner, name)

    def dotted(self, path: str) -> str:
        """The REF value for a patch's target. Resolving it imports submodules as needed."""
        first, _, rest = path.partition(".")
        if path.startswith(f"{self.module}."):
            return f"{self.module}:{path[len(self.module) + 1 :]}"
        if self._is_made_up(first) or first == "__main__":
            return f"{self.module}:{rest}"
        known = [module for module in self._modules if path.startswith(f"{module}.")]
        module = max(known, key=len, default=first)
        return f"{module}:{path[len(module) + 1 :]}"

    def add_import(self, tree: ast.Import | ast.ImportFrom) -> None:
        for alias in tree.names:
            if isinstance(tree, ast.Import):
                module = self._real(alias.name)
                self._note_module(module)
                whole = alias.asname or "." not in alias.name
                name = alias.asname or alias.name.partition(".")[0]
                self.bindings[name] = n.ref(module if whole else name)
            elif alias.name != "*":
                module = self.module if tree.level else self._real(tree.module or "")
                self._note_module(module)
                self.bindings[alias.asname or alias.name] = self._imported(module, alias.name)

    def _imported(self, module: str, name: str) -> Node:
        if f"{module}.{name}" == self.module and name in self._names:
            return n.ref(self.module, name)  # `from package import tool`, with `tool.tool`
        if (module, name) == ("_pytest.monkeypatch", "MonkeyPatch"):
            return MONKEYPATCH
        return self.member(n.ref(module), name)

    def _real(self, module: str) -> str:
        return MOCK if module == "mock" else self.module if self._is_made_up(module) else module

    def _is_made_up(self, module: str) -> bool:
        if module == self.module.partition(".")[0] or module in sys.stdlib_module_names:
            return False
        return bool(_MADE_UP_MODULE.fullmatch(module)) or self.module.endswith(f".{module}")

    def _note_module(self, module: str) -> None:
        while module and module != "os.path":
            self._modules.add(module)
            module = module.rpartition(".")[0]
