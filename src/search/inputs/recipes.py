"""How to make the library types whose constructors say nothing useful about themselves."""

from __future__ import annotations

import ast
import sys
from functools import cache
from random import Random
from types import ModuleType

from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
from ..adapters.adapter import Recipe, wrapping
from ..adapters.table import ADAPTERS
from ..words import WORDS

PYTHON_SOURCES = (
    "x = 1", "import os", "import os.path as p", "from os import path", "from . import a",
    "from a.b import c as d, e", "from a import *", "def f(a, b=1, *c, **d):\n    return a",
    "def f(a: int) -> str:\n    pass", "class A(B, metaclass=M):\n    x: int = 1",
    "class A:\n    def f(self):\n        super().f()", "f(1, *a, key=2, **b)", "x: int = 1",
    "x = [*a, 1]", "x = {**a, 'k': 1}", "x = f'{a} b'", "x = 'text'", "a.b[0] += 1",
    "def g():\n    x = yield from a\n    return 1", "for i in a:\n    break",
    "if a and not b:\n    pass\nelse:\n    pass", "while a < 1:\n    continue",
    "try:\n    pass\nexcept E as e:\n    raise", "with a as b:\n    pass",
    "x = [i for i in a if i]", "x = lambda a: a + 1", "async def f():\n    await a", "assert a, b",
)  # fmt: skip


def _word(rng: Random) -> Node:
    return const(rng.choice(WORDS))


def _day(rng: Random) -> list[Node]:
    return [const(2021), const(rng.randint(1, 12)), const(rng.randint(1, 28))]


def _moment(rng: Random) -> Node:
    zone = [keyword("tzinfo", ref("datetime", "timezone.utc"))] * (rng.random() < 0.3)
    return call(ref("datetime", "datetime"), *_day(rng), const(9), *zone)


def _text_stream(rng: Random) -> Node:
    return call(ref("io", "StringIO"), const(f"{rng.choice(WORDS)}\n"))


def _byte_stream(rng: Random) -> Node:
    return call(ref("io", "BytesIO"), const(f"{rng.choice(WORDS)}\n".encode()))


def type_expression(rng: Random, depth: int = 0) -> Node:
    """A class or an annotation as a value, for code that inspects types."""
    roll = rng.random()
    if roll < 0.45 or depth > 1:
        return ref(*rng.choice(_PLAIN_TYPES))
    if roll < 0.6:
        return _record_class(rng, depth)
    if roll < 0.67:
        return call(ref("enum", "Enum"), const("Colour"), const("red green"))
    name, arity = rng.choice(_GENERICS)
    inner = [type_expression(rng, depth + 1) for _ in range(arity)]
    index = inner[0] if arity == 1 else nodes.listing(inner, nodes.TUPLE)
    return Node(nodes.OPERATOR, "[]", (ref("typing", name), index))


def _record_class(rng: Random, depth: int = 0) -> Node:
    field = nodes.listing((const("value"), type_expression(rng, depth + 1)), nodes.TUPLE)
    return call(ref("dataclasses", "make_dataclass"), const("Record"), nodes.listing([field]))


def _dataclass(rng: Random) -> Node:
    return _record_class(rng) if rng.random() < 0.5 else call(_record_class(rng), _word(rng))


def _named_tuple(rng: Random) -> Node:
    cls = call(ref("collections", "namedtuple"), const("Point"), const("x y"))
    return call(cls, const(1), _word(rng))


_PLAIN_TYPES = (
    *(("builtins", name) for name in ("str", "int", "float", "bool", "list", "dict", "bytes")),
    *(("datetime", "datetime"), ("decimal", "Decimal"), ("uuid", "UUID"), ("typing", "Any")),
)
_EVERYDAY = (
    *("datetime.datetime", "decimal.Decimal", "uuid.UUID", "pathlib.Path", "io.StringIO"),
    *("dataclasses.dataclass", "collections.namedtuple", "typing.GenericAlias"),
)
_GENERICS = (("List", 1), ("Optional", 1), ("Set", 1), ("Dict", 2), ("Union", 2), ("Tuple", 2))

# By the top-level package and the name of the class.
_RECIPES: dict[str, Recipe] = {
    "datetime.date": lambda rng: call(ref("datetime", "date"), *_day(rng)),
    "datetime.datetime": _moment,
    "datetime.time": lambda rng: call(ref("datetime", "time"), const(9), const(30)),
    "datetime.timedelta": lambda rng: call(
        ref("datetime", "timedelta"), keyword("seconds", const(rng.choice((0, 90, 90_000))))
    ),
    "datetime.tzinfo": lambda rng: ref("datetime", "timezone.utc"),
    "datetime.timezone": lambda rng: ref("datetime", "timezone.utc"),
    "decimal.Decimal": wrapping("decimal", "Decimal", "1.5", "0", "-2", "100"),
    "fractions.Fraction": wrapping("fractions", "Fraction", "1/2", "0", "-3"),
    "uuid.UUID": wrapping("uuid", "UUID", "12345678-1234-5678-1234-567812345678"),
    "re.Pattern": wrapping("re", "compile", "[a-z]+", r"(\d+)"),
    "xml.Element": wrapping(
        "xml.etree.ElementTree", "fromstring", '<root><item id="1">text</item></root>', "<root/>"
    ),
    "re.Match": lambda rng: call(ref("re", "match"), const("((.).(.))(.*)"), _word(rng)),
    "logging.Logger": wrapping("logging", "getLogger", "example"),
    "collections.deque": wrapping("collections", "deque", [], [1, 2]),
    "collections.OrderedDict": wrapping("collections", "OrderedDict", {}, {"alpha": 1}),
    "collections.Counter": wrapping("collections", "Counter", {}, {"alpha": 1}),
    "collections.UserString": wrapping("collections", "UserString", "alpha"),
    "collections.defaultdict": wrapping("collections", "defaultdict", list, int),
    "collections.ByteString": lambda rng: const(rng.choice(WORDS).encode()),
    "builtins.bytearray": wrapping("builtins", "bytearray", b"alpha", b""),
    "builtins.memoryview": wrapping("builtins", "memoryview", b"alpha"),
    "builtins.range": wrapping("builtins", "range", 0, 3),
    "builtins.slice": wrapping("builtins", "slice", 1, 2),
    "builtins.module": lambda rng: ref("string"),
    "numbers.Number": lambda rng: const(2),
    "numbers.Real": lambda rng: const(1.5),
    "numbers.Integral": lambda rng: const(2),
    "dataclasses.dataclass": _dataclass,
    "collections.namedtuple": _named_tuple,
    "typing.GenericAlias": type_expression,
    **dict.fromkeys(
        ("pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath", "os.PathLike"),
        wrapping("pathlib", "Path", "data.txt", "docs"),
    ),
    **dict.fromkeys(
        ("io.StringIO", "io.TextIOBase", "io.TextIOWrapper", "io.IOBase", "typing.TextIO"),
        _text_stream,
    ),
    **dict.fromkeys(("io.BytesIO", "io.BufferedReader", "typing.BinaryIO"), _byte_stream),
    "typing.IO": lambda rng: rng.choice((_text_stream, _byte_stream))(rng),
    **{kind: recipe for each in ADAPTERS for kind, recipe in each.recipes.items()},
}
_PARAMETERS = [pair for each in ADAPTERS for pair in each.parameters.items()]

# Attributes that give a library type away. A package outside the standard library counts only
# if the project has loaded it.
_TELLTALES = {
    "io.StringIO": "read readline readlines write writelines seek tell flush getvalue isatty",
    "io.BytesIO": "read readline write seek tell readinto",
    "datetime.datetime": "year month day hour minute strftime isoformat weekday tzinfo timestamp",
    "datetime.timedelta": "total_seconds days",
    "pathlib.Path": "exists is_file is_dir read_text write_text read_bytes suffix stem iterdir"
    " glob mkdir as_posix expanduser joinpath resolve",
    "re.Pattern": "match fullmatch search findall finditer sub pattern",
    "xml.Element": "attrib findtext iterfind itertext",
    "re.Match": "group groups groupdict span",
    "logging.Logger": "debug warning exception setLevel addHandler",
    "collections.deque": "popleft appendleft",
    "collections.namedtuple": "_fields _asdict _replace",
    "dataclasses.dataclass": "__dataclass_fields__",
    "typing.GenericAlias": "__origin__ __args__ __supertype__ __mro__ __bases__ __annotations__",
    **{kind: names for each in ADAPTERS for kind, names in each.telltales.items()},
}


def make(cls: type, rng: Random) -> Node | None:
    package = str(cls.__module__).partition(".")[0].lstrip("_")
    if recipe := _RECIPES.get(f"{package}.{cls.__name__}"):
        return recipe(rng)
    if any(base.__name__ == "AST" for base in cls.__mro__):
        return rng.choice(found) if (found := _syntax_nodes(cls)) else None
    return None


def any_library_value(rng: Random) -> Node:
    return _RECIPES[rng.choice(_EVERYDAY)](rng)


def tells(attribute: str) -> bool:
    return any(attribute in attributes.split() for attributes in _TELLTALES.values())


def for_parameter(name: str, rng: Random) -> Node | None:
    """Half the time, what a loaded framework passes under that name."""
    for parameter, kind in _PARAMETERS:
        if parameter == name and _is_available(kind) and rng.random() < 0.5:
            return _RECIPES[kind](rng)
    return None


def _is_available(kind: str) -> bool:
    package = kind.partition(".")[0]
    return package in sys.stdlib_module_names or package in sys.modules


def having(attribute: str, rng: Random) -> Node | None:
    telling = (kind for kind, attributes in _TELLTALES.items() if attribute in attributes.split())
    kinds = list(filter(_is_available, telling))
    return _RECIPES[rng.choice(kinds)](rng) if kinds else None


def syntax_class(name: str, home: dict[str, object]) -> type | None:
    """The class of syntax node called `name`, from whichever parser the module imports."""
    for value in home.values():
        if type(value) is type(ast) and "NodeVisitor" in vars(value):
            found = getattr(value, name, None)
            return found if isinstance(found, type) else None
    return None


@cache
def _syntax_nodes(cls: type) -> list[Node]:
    """For each snippet that holds such a node: parse it, and walk down to the node."""
    parser, found = _parser_of(cls), []
    for source in PYTHON_SOURCES:
        try:
            pending = [(parser.parse(source), call(ref(parser.__name__, "parse"), const(source)))]
        except SyntaxError:
            continue
        while pending:
            tree, node = pending.pop(0)
            if isinstance(tree, cls):
                found.append(node)
                break
            for name, child in parser.iter_fields(tree):
                field = nodes.attr(node, name)
                if isinstance(child, parser.AST):
                    pending.append((child, field))
                elif isinstance(child, list):
                    pending += [
                        (member, Node(nodes.OPERATOR, "[]", (field, const(index))))
                        for index, member in enumerate(child)
                        if isinstance(member, parser.AST)
                    ]
    return found


def _parser_of(cls: type) -> ModuleType:
    if issubclass(cls, ast.AST):
        return ast
    for module in list(sys.modules.values()):
        members = getattr(module, "__dict__", {})
        if "iter_fields" in members and members.get("AST") in cls.__mro__:
            return module
    return ast
