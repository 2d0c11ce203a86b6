"""How to make the library types whose constructors say nothing useful about themselves."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from functools import cache
from random import Random
from typing import Any

from ...subject.references import literal
from ...testcase import nodes
from ...testcase.nodes import Node, call, const, keyword, ref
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


def _value(value: Any) -> Node:
    return literal(value) or nodes.NONE


def _word(rng: Random) -> Node:
    return const(rng.choice(WORDS))


def _day(rng: Random) -> list[Node]:
    return [const(2021), const(rng.randint(1, 12)), const(rng.randint(1, 28))]


def _moment(rng: Random) -> Node:
    zone = [keyword("tzinfo", ref("datetime", "timezone.utc"))] * (rng.random() < 0.3)
    return call(ref("datetime", "datetime"), *_day(rng), const(9), *zone)


def _array(rng: Random) -> Node:
    numbers = rng.choice(((0, 1, 2, -3), (0.0, 0.5, -1.5, 2.0), (0,), (0.0,)))

    def block(shape: list[int]) -> Any:
        return [block(shape[1:]) for _ in range(shape[0])] if shape else rng.choice(numbers)

    shape = [rng.choice((0, 1, 2, 2, 3)) for _ in range(rng.choice((1, 1, 2, 2, 3)))]
    return call(ref("numpy", "array"), _value(block(shape)))


def _frame(rng: Random) -> Node:
    return call(ref("pandas", "DataFrame"), _value({rng.choice(WORDS): [1, 2]}))


def django_request(rng: Random) -> Node:
    method = nodes.attr(call(ref("django.test", "RequestFactory")), rng.choice(("get", "post")))
    return call(method, const("/"), Node(nodes.DICT))


def _text_stream(rng: Random) -> Node:
    return call(ref("io", "StringIO"), const(f"{rng.choice(WORDS)}\n"))


def _byte_stream(rng: Random) -> Node:
    return call(ref("io", "BytesIO"), const(f"{rng.choice(WORDS)}\n".encode()))


def _wrapping(module: str, name: str, *samples: Any) -> Callable[[Random], Node]:
    return lambda rng: call(ref(module, name), _value(rng.choice(samples)))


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
_RECIPES: dict[str, Callable[[Random], Node]] = {
    "datetime.date": lambda rng: call(ref("datetime", "date"), *_day(rng)),
    "datetime.datetime": _moment,
    "datetime.time": lambda rng: call(ref("datetime", "time"), const(9), const(30)),
    "datetime.timedelta": lambda rng: call(
        ref("datetime", "timedelta"), keyword("seconds", const(rng.choice((0, 90, 90_000))))
    ),
    "datetime.tzinfo": lambda rng: ref("datetime", "timezone.utc"),
    "datetime.timezone": lambda rng: ref("datetime", "timezone.utc"),
    "decimal.Decimal": _wrapping("decimal", "Decimal", "1.5", "0", "-2", "100"),
    "fractions.Fraction": _wrapping("fractions", "Fraction", "1/2", "0", "-3"),
    "uuid.UUID": _wrapping("uuid", "UUID", "12345678-1234-5678-1234-567812345678"),
    "re.Pattern": _wrapping("re", "compile", "[a-z]+", r"(\d+)"),
    "xml.Element": _wrapping(
        "xml.etree.ElementTree", "fromstring", '<root><item id="1">text</item></root>', "<root/>"
    ),
    "re.Match": lambda rng: call(ref("re", "match"), const("((.).(.))(.*)"), _word(rng)),
    "logging.Logger": _wrapping("logging", "getLogger", "example"),
    "collections.deque": _wrapping("collections", "deque", [], [1, 2]),
    "collections.OrderedDict": _wrapping("collections", "OrderedDict", {}, {"alpha": 1}),
    "collections.Counter": _wrapping("collections", "Counter", {}, {"alpha": 1}),
    "collections.UserString": _wrapping("collections", "UserString", "alpha"),
    "collections.defaultdict": _wrapping("collections", "defaultdict", list, int),
    "collections.ByteString": lambda rng: const(rng.choice(WORDS).encode()),
    "builtins.bytearray": _wrapping("builtins", "bytearray", b"alpha", b""),
    "builtins.memoryview": _wrapping("builtins", "memoryview", b"alpha"),
    "builtins.range": _wrapping("builtins", "range", 0, 3),
    "builtins.slice": _wrapping("builtins", "slice", 1, 2),
    "builtins.module": lambda rng: ref("string"),
    "numbers.Number": lambda rng: const(2),
    "numbers.Real": lambda rng: const(1.5),
    "numbers.Integral": lambda rng: const(2),
    "dataclasses.dataclass": _dataclass,
    "collections.namedtuple": _named_tuple,
    "typing.GenericAlias": type_expression,
    "django.HttpRequest": django_request,
    "numpy.ndarray": _array,
    "pandas.DataFrame": _frame,
    "pandas.Series": _wrapping("pandas", "Series", [1, 2], [0.5], ["alpha"]),
    **dict.fromkeys(
        ("pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath", "os.PathLike"),
        _wrapping("pathlib", "Path", "data.txt", "docs"),
    ),
    **dict.fromkeys(
        ("io.StringIO", "io.TextIOBase", "io.TextIOWrapper", "io.IOBase", "typing.TextIO"),
        _text_stream,
    ),
    **dict.fromkeys(("io.BytesIO", "io.BufferedReader", "typing.BinaryIO"), _byte_stream),
    "typing.IO": lambda rng: rng.choice((_text_stream, _byte_stream))(rng),
}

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
    "numpy.ndarray": "shape ndim dtype astype reshape tolist mean",
    "pandas.DataFrame": "columns iloc loc groupby iterrows dropna fillna empty",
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


def having(attribute: str, rng: Random) -> Node | None:
    kinds = [
        kind
        for kind, attributes in _TELLTALES.items()
        if attribute in attributes.split()
        and (
            kind.partition(".")[0] in sys.stdlib_module_names
            or kind.partition(".")[0] in sys.modules
        )
    ]
    return _RECIPES[rng.choice(kinds)](rng) if kinds else None


def syntax_class(name: str, home: dict[str, Any]) -> type | None:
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


def _parser_of(cls: type) -> Any:
    if issubclass(cls, ast.AST):
        return ast
    for module in list(sys.modules.values()):
        members = getattr(module, "__dict__", {})
        if "iter_fields" in members and members.get("AST") in cls.__mro__:
            return module
    return ast
