"""The one representation of a test: an immutable tree of plain data.

A case is a `CASE` node whose children are its givens, then its steps. Every part has the same
three fields, so mutation, shrinking and storage need one walk for all of them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

Path = tuple[int, ...]


class Node(NamedTuple):
    """One part of a test. The kinds below say what its value and its children are.

    Code that walks any node uses `children`. Code that knows the kind uses the names here.
    """

    kind: str
    value: Any = None
    children: tuple[Node, ...] = ()

    @property
    def parts(self) -> tuple[Node, ...]:
        """Of a CASE: its givens, then its steps."""
        return self[2]

    @property
    def last_step(self) -> Node:
        """Of a CASE."""
        return self[2][-1]

    @property
    def expression(self) -> Node:
        """What a LET binds, a KEYWORD passes, or a DRIVE runs."""
        return self[2][0]

    @property
    def callee(self) -> Node:
        """Of a CALL."""
        return self[2][0]

    @property
    def arguments(self) -> tuple[Node, ...]:
        """Of a CALL: the positional ones, then KEYWORDs."""
        return self[2][1:]

    @property
    def owner(self) -> Node:
        """Of an ATTR."""
        return self[2][0]


# Expressions. The comment gives the value, then the children.
CONST = "const"  # None, bool, int, float, complex, str, bytes or Ellipsis
LIST = "list"  # -; elements
TUPLE = "tuple"  # -; elements
SET = "set"  # -; elements
DICT = "dict"  # -; PAIRs
PAIR = "pair"  # -; key, value
REF = "ref"  # "module:dotted.name", or "module:" for the module itself
VAR = "var"  # the name that an earlier step bound
ATTR = "attr"  # attribute name; owner
CALL = "call"  # -; callee, positional arguments, KEYWORDs
KEYWORD = "keyword"  # name; value
OPERATOR = "operator"  # a key of OPERATORS; operands
TWEAK = "tweak"  # -; a real object, then KEYWORDs that are set on it as attributes
STANDIN = "standin"  # the REF value of a class to pass for, or None; KEYWORDs as attributes
STUB = "stub"  # None or ASYNC; ANSWERs. A callable, printed as a Mock
ANSWER = "answer"  # the calling line that it answers, or ANY_LINE; a result or RAISES
RAISES = "raises"  # -; the exception
SUBCLASS = "subclass"  # the REF value of the base; KEYWORDs as class attributes
# The source of a `def`, with placeholders as in VERBATIM; expressions. It stands for the function,
# or if that yields it is a fixture, and stands for what it yields, once in each test.
HELPER = "helper"
DRIVE = "drive"  # one of DRIVES; a lazy result. Only as the whole expression of a LET

# Givens: the world that the steps run in. The working folder is always a fresh, empty one.
# givens.py has a record for each.
ENV = "env"  # variable name; a string, or None to unset it
STDIN = "stdin"  # -; a string
ARGV = "argv"  # -; a list of strings
FILE = "file"  # relative path; a string or bytes
FOLDER = "folder"  # relative path
PATCH = "patch"  # the REF value of what is replaced; its replacement, which may hold no VAR
VERBOSE = "verbose"  # -; -. Log records are made from DEBUG up
PIN = "pin"  # a group in pins.py; its setting, then PAIRs for the places that are replaced

# Steps. Only the last may raise.
LET = "let"  # the name to bind, or None; expression
ASSIGN = "assign"  # -; an ATTR or a "[]" OPERATOR, then the value
DELETE = "delete"  # -; an ATTR or a "[]" OPERATOR
VERBATIM = "verbatim"  # statements in which `placeholder(i)` stands for child i; expressions

CASE = "case"  # -; givens, then steps

GIVENS = frozenset({ENV, STDIN, ARGV, FILE, FOLDER, PATCH, PIN, VERBOSE})
SEQUENCES = frozenset({LIST, TUPLE, SET})
LITERALS = SEQUENCES | {CONST, DICT, PAIR}
ASYNC = "async"
# Successive calls from one line take that line's answers in turn, and the last one repeats.
# A line with no answer of its own takes those for ANY_LINE, else the first line's, else None.
ANY_LINE = 0
DRIVES = ("await", "iterate", "iterate some", "async iterate", "enter", "async enter")
BINARY_OPERATORS = (
    *("+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "<<", ">>"),
    *("==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not"),
)
UNARY_OPERATORS = {"neg": "-", "pos": "+", "invert": "~", "not": "not "}
OPERATORS = (*BINARY_OPERATORS, *UNARY_OPERATORS, "[]")

# The rungs of the ladder: the most that a test takes to set up.
REAL, PREPARED, STAND_INS, BOUNDARY, COLLABORATORS = range(1, 6)

NONE = Node(CONST, None)
UNSPELT = Node(CONST, "alpha")  # in a real call, for a value that no test can spell

_new = tuple.__new__  # several times faster than Node(), for the two hottest places


def const(value: object) -> Node:
    return _new(Node, (CONST, value, ()))


def ref(module: str, name: str = "") -> Node:
    return Node(REF, f"{module}:{name}")


def var(name: str) -> Node:
    return Node(VAR, name)


def attr(owner: Node, name: str) -> Node:
    return Node(ATTR, name, (owner,))


def keyword(name: str, value: Node) -> Node:
    return Node(KEYWORD, name, (value,))


def call(callee: Node, *arguments: Node) -> Node:
    return Node(CALL, None, (callee, *arguments))


def listing(elements: Iterable[Node], kind: str = LIST) -> Node:
    return Node(kind, None, tuple(elements))


def pair(key: Node, value: Node) -> Node:
    return Node(PAIR, None, (key, value))


def mapping(items: Iterable[tuple[Node, Node]]) -> Node:
    return Node(DICT, None, tuple(pair(key, value) for key, value in items))


def answer(result: Node, line: int = ANY_LINE) -> Node:
    return Node(ANSWER, line, (result,))


def stub(*results: Node) -> Node:
    return Node(STUB, None, tuple(answer(result) for result in results))


def let(name: str | None, value: Node) -> Node:
    return Node(LET, name, (value,))


def case(parts: Iterable[Node]) -> Node:
    """A case of these parts, with the givens moved to the front."""
    return Node(CASE, None, tuple(sorted(parts, key=lambda part: part.kind not in GIVENS)))


def placeholder(index: int) -> str:
    return f"_hole{index}_"


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(current.children))


def walk_paths(node: Node) -> Iterator[tuple[Path, Node]]:
    pending: list[tuple[Path, Node]] = [((), node)]
    while pending:
        path, current = pending.pop()
        yield path, current
        for index in range(len(current.children) - 1, -1, -1):
            pending.append(((*path, index), current.children[index]))


def at(node: Node, path: Path) -> Node:
    for index in path:
        node = node.children[index]
    return node


def replace(node: Node, path: Path, new: Node | None) -> Node:
    """The tree with `new` at `path`. None removes what is there."""
    if not path:
        assert new is not None, "the root cannot be removed"
        return new
    kind, value, children = node
    changed = list(children)
    index = path[0]
    if len(path) > 1:
        changed[index] = replace(children[index], path[1:], new)
    elif new is None:
        del changed[index]
    else:
        changed[index] = new
    return _new(Node, (kind, value, tuple(changed)))


def with_children(node: Node, children: Iterable[Node]) -> Node:
    return Node(node.kind, node.value, tuple(children))


def extended(node: Node, *children: Node) -> Node:
    return Node(node.kind, node.value, node.children + children)


def is_literal(node: Node) -> bool:
    return all(part.kind in LITERALS for part in walk(node))


def uses_variables(node: Node) -> bool:
    return any(part.kind == VAR for part in walk(node))
