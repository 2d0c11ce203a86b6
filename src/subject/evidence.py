"""What the source of each function says before it is run."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

from .loaded import Subject
from .references import is_standard, lookup, reference_to, resolve
from .signatures import functions_behind

MAX_CONSTANT_LENGTH = 80  # longer strings are messages, not inputs

# The standard library is patched only where it reaches outside the process.
_BOUNDARY_MODULES = frozenset(
    "os posix nt genericpath subprocess socket _socket shutil time platform getpass glob http ssl"
    " select tempfile pwd grp spwd locale _locale signal fcntl termios tty pty importlib pkgutil"
    " random uuid multiprocessing webbrowser smtplib ftplib imaplib sqlite3 _sqlite3 ctypes"
    " resource tarfile zipfile gzip syslog atexit pydoc curses _curses filecmp".split()
)
_BOUNDARY_NAMES = frozenset(
    "open input urlopen urlretrieve sleep open_connection __import__ exists isfile isdir islink"
    " ismount lexists realpath getsize getmtime samefile create_subprocess_exec"
    " create_subprocess_shell getfilesystemencoding".split()
)
_TRANSPORTS = (
    ("httpx2._transports.default", "handle_request"),
    ("httpx2._transports.default", "handle_async_request"),
    ("requests.adapters", "send"),
    ("httpx._transports.default", "handle_request"),
    ("httpx._transports.default", "handle_async_request"),
)
_PURE_NAMES = frozenset(
    "fspath fsencode fsdecode getenv strftime strptime UUID mktime inet_aton inet_ntoa inet_pton"
    " inet_ntop htonl htons ntohl ntohs".split()
)
_PLATFORM_DATA = frozenset({"sys.platform", "os.name", "sys.byteorder", "sys.executable"})
_DATA = (type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset)
_MISSING = object()

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Collaborator(NamedTuple):
    """Something outside the function that a test may replace, and the lines that use it."""

    reference: str
    first_line: int
    last_line: int
    is_called: bool
    on_boundary: bool


class Handler(NamedTuple):
    line: int
    first_guarded: int
    last_guarded: int
    exceptions: tuple[type[BaseException], ...]


@dataclass
class Facts:
    constants: list[Any] = field(default_factory=list)
    collaborators: list[Collaborator] = field(default_factory=list)
    own_attributes: list[str] = field(default_factory=list)  # read from `self`
    handlers: list[Handler] = field(default_factory=list)
    callees: list[str] = field(default_factory=list)  # last names only
    names: list[str] = field(default_factory=list)  # of every attribute that it mentions
    returns: list[int] = field(default_factory=list)  # lines that return or yield a value


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
            yield from definitions(child, f"{prefix}{child.name}.<locals>.")
        elif isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix)


def dotted_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute) and (owner := dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    if isinstance(node, ast.Call) and dotted_name(node.func) == "super":
        return "super()"
    return None


def constants_in(tree: ast.AST) -> list[Any]:
    """Literals, except docstrings and the wording of exceptions."""
    found, pending = [], [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant):
            text = isinstance(node.value, (str, bytes)) and len(node.value) <= MAX_CONSTANT_LENGTH
            if text or type(node.value) in (int, float):
                found.append(node.value)
        elif not (
            isinstance(node, ast.Raise)
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        ):
            pending.extend(ast.iter_child_nodes(node))
    return list(dict.fromkeys(found))


def patterns_in(subject: Subject) -> list[re.Pattern[Any]]:
    """Regular expressions that the module and its classes hold, compiled or as text."""
    values = list(vars(subject.module).items())
    for _, value in values[:]:
        if issubclass(type(value), type) and value.__module__ == subject.name:
            values += vars(value).items()
    patterns = []
    for name, value in values:
        if type(value) is re.Pattern:
            patterns.append(value)
        elif type(value) is str and name != "__doc__" and re.search(r"\(\?|\\[dws]|\]\+", value):
            try:
                patterns.append(re.compile(value))
            except (re.error, RecursionError, OverflowError):
                continue
    return patterns


def defined_in(thing: object, subject: Subject) -> bool:
    if issubclass(type(thing), type):
        return bool(thing.__module__ == subject.name)
    return any(found.__code__.co_filename == subject.path for found in functions_behind(thing))


def is_boundary(thing: object, name: str) -> bool:
    owner = getattr(thing, "__objclass__", type(getattr(thing, "__self__", None)))
    module = getattr(thing, "__module__", None) or owner.__module__
    if (module, name) in _TRANSPORTS:
        return True
    if not isinstance(module, str) or not is_standard(module) or name in _PURE_NAMES:
        return False
    return name in _BOUNDARY_NAMES or module.partition(".")[0] in _BOUNDARY_MODULES


def gather(subject: Subject, scope: str, function: Function) -> Facts:
    facts = Facts(constants=constants_in(function))
    parts = [part for statement in function.body for part in ast.walk(statement)]
    names = _Names(subject, scope, function, parts)
    called = {id(part.func): part for part in parts if isinstance(part, ast.Call)}
    owners = {id(part.value) for part in parts if isinstance(part, ast.Attribute)}
    tested = {id(part.test) for part in parts if isinstance(part, ast.If)}
    tested |= {id(part.operand) for part in parts if isinstance(part, ast.UnaryOp)}
    facts.names = [part.attr for part in parts if isinstance(part, ast.Attribute)]
    for part in parts:
        if isinstance(part, (ast.Return, ast.Yield, ast.YieldFrom)) and part.value:
            facts.returns.append(part.lineno)
        if isinstance(part, ast.Try):
            last = part.body[-1].end_lineno or part.lineno
            for clause in part.handlers:
                caught = _caught(subject.module, clause.type)
                facts.handlers.append(Handler(clause.lineno, part.lineno, last, caught))
        if not (isinstance(part, (ast.Name, ast.Attribute)) and isinstance(part.ctx, ast.Load)):
            continue
        dotted = dotted_name(part)
        use: ast.expr = called.get(id(part), part)
        if use is not part:
            facts.callees.append(part.id if isinstance(part, ast.Name) else part.attr)
        if dotted is None:
            continue
        if dotted.count(".") == 1 and dotted.startswith(f"{names.receiver}."):
            facts.own_attributes.append(dotted.partition(".")[2])
        if use is part and id(part) in owners and not names.is_plain_data(dotted):
            continue
        if found := names.replaceable(dotted, use is not part, id(part) in tested):
            lines = (use.lineno, use.end_lineno or use.lineno)
            facts.collaborators.append(Collaborator(found[0], *lines, use is not part, found[1]))
    return facts


def _caught(module: ModuleType, node: ast.expr | None) -> tuple[type[BaseException], ...]:
    parts = node.elts if isinstance(node, ast.Tuple) else [node] if node else []
    found = [lookup(module, dotted_name(part) or "") for part in parts]
    classes = [cls for each in found for cls in (each if type(each) is tuple else [each])]
    known = [cls for cls in classes if isinstance(cls, type) and issubclass(cls, BaseException)]
    return tuple(known) or (Exception,)


class _Names:
    """Resolves the dotted names of one function to things that may be patched."""

    def __init__(self, subject: Subject, scope: str, function: Function, parts: list[ast.AST]):
        self._subject = subject
        owner = lookup(subject.module, scope.partition(".<locals>")[0].rpartition(".")[0])
        self._owner = owner if isinstance(owner, type) else None
        first = [argument.arg for argument in function.args.posonlyargs + function.args.args][:1]
        self.receiver = first[0] if first and "<locals>" not in scope and self._owner else "self"
        self._locals = {part.arg for part in ast.walk(function.args) if isinstance(part, ast.arg)}
        self._imports: dict[str, str] = {}
        shared: set[str] = set()
        for part in parts:
            if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
                self._locals.add(part.id)
            elif isinstance(part, ast.Global):
                shared.update(part.names)
            elif isinstance(part, ast.Import):
                for alias in part.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._imports[alias.asname or module] = f"{module}:"
            elif isinstance(part, ast.ImportFrom) and not part.level:
                for alias in part.names:
                    self._imports[alias.asname or alias.name] = f"{part.module}:{alias.name}"
        self._locals -= shared

    def is_plain_data(self, dotted: str) -> bool:
        return self.replaceable(dotted, False, False) is not None

    def replaceable(self, dotted: str, is_called: bool, is_tested: bool) -> tuple[str, bool] | None:
        """The reference to patch, and whether it lies on the boundary."""
        try:
            reference, thing = self._locate(dotted)
            if thing is _MISSING:
                return None
            if not is_called:
                # An optional import is tested for being there.
                optional = is_tested and callable(thing) and not defined_in(thing, self._subject)
                return (reference, False) if optional or self._is_data(dotted, thing) else None
            if not callable(thing) or defined_in(thing, self._subject):
                return None
            if isinstance(thing, type) and issubclass(thing, BaseException):
                return None
            if is_boundary(thing, dotted.rpartition(".")[2]):
                return reference, True
            home = getattr(thing, "__module__", None)
            return (reference, False) if isinstance(home, str) and not is_standard(home) else None
        except Exception:  # attribute access runs the project's own code
            return None

    def _locate(self, dotted: str) -> tuple[str, object]:
        first, _, rest = dotted.partition(".")
        if first in (self.receiver, "super()") and self._owner and rest and "." not in rest:
            for base in self._owner.__mro__[first == "super()" :]:
                if rest in vars(base):
                    home = reference_to(base)
                    is_method = any(functions_behind(vars(base)[rest]))
                    if home and is_method and callable(getattr(base, rest)):
                        return f"{home}.{rest}", getattr(base, rest)
                    if base.__module__ in _BOUNDARY_MODULES and (own := reference_to(self._owner)):
                        return f"{own}.{rest}", getattr(base, rest)  # a C class cannot be patched
                    break
        elif first in self._imports:
            reference = f"{self._imports[first]}.{rest}".replace(":.", ":").rstrip(".")
            if reference.partition(":")[0] in sys.modules:
                return reference, resolve(reference)
        elif first not in self._locals and not first.startswith("__"):
            return f"{self._subject.name}:{dotted}", lookup(self._subject.module, dotted, _MISSING)
        return "", _MISSING

    def _is_data(self, dotted: str, thing: object) -> bool:
        if type(thing) not in _DATA and not isinstance(thing, Mapping):
            return False
        owner = lookup(self._subject.module, dotted.rpartition(".")[0])
        if isinstance(owner, ModuleType) and is_standard(owner.__name__):
            return dotted in _PLATFORM_DATA
        # Class-level constants are the names of states, not settings.
        return not isinstance(owner, type)
