"""What one use of a value in the source, or one expression, says about its type."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from . import hints
from .hints import Hint

TEXT, BYTES, INTEGER, REAL, FLAG, NOTHING = (
    Hint(hints.SCALAR, cls) for cls in (str, bytes, int, float, bool, type(None))
)
LIST = Hint(hints.COLLECTION, list, (None,))
SET = Hint(hints.COLLECTION, set, (None,))
TUPLE = Hint(hints.COLLECTION, tuple, (None,))
DICT = Hint(hints.MAPPING, dict, (None, None))
FUNCTION = Hint(hints.FUNCTION, None, (None,))
CLASS = Hint(hints.CLASS, object)

# How much a piece of evidence counts. A name counts as LIKELY.
FAINT, LIKELY, CLEAR, CERTAIN = 1.0, 3.0, 5.0, 12.0


class Vote(NamedTuple):
    options: tuple[Hint, ...]  # the likeliest first
    weight: float


_NUMBER = (INTEGER, REAL)
_SIZED = (TEXT, LIST, DICT, BYTES, SET, TUPLE)
_DISPLAYS: dict[type, Hint] = {
    ast.JoinedStr: TEXT, ast.List: LIST, ast.ListComp: LIST, ast.Dict: DICT, ast.DictComp: DICT,
    ast.Set: SET, ast.SetComp: SET, ast.Tuple: TUPLE, ast.Lambda: FUNCTION, ast.Compare: FLAG,
}  # fmt: skip
_RESULTS = {
    **dict.fromkeys("str repr join format strip lower upper decode".split(), TEXT),
    **dict.fromkeys("int len ord".split(), INTEGER),
    **dict.fromkeys("list sorted split splitlines".split(), LIST),
    "float": REAL, "bool": FLAG, "dict": DICT, "set": SET, "bytes": BYTES, "encode": BYTES,
}  # fmt: skip
# By the last name of a built-in, a library's function or a method: what its arguments are.
_ARGUMENTS = {
    name: vote
    for names, vote in {
        "range chr divmod bin hex zfill to_bytes randint randrange seek": Vote((INTEGER,), CLEAR),
        "abs round sleep floor ceil sqrt log log10 isfinite isnan timedelta": Vote(_NUMBER, CLEAR),
        "int": Vote((INTEGER, TEXT, REAL), LIKELY),
        "float Decimal": Vote((REAL, INTEGER, TEXT), LIKELY),
        "bool": Vote((FLAG,), FAINT),
        "len": Vote(_SIZED, FAINT),
        "list tuple set frozenset sorted enumerate zip iter reversed sum any all extend": Vote(
            (LIST, TEXT, DICT, SET, TUPLE), LIKELY
        ),
        "dict update": Vote((DICT, LIST), LIKELY),
        "startswith endswith strip lstrip rstrip split rsplit partition rpartition find rfind"
        " match fullmatch search findall finditer sub escape unescape normalize quote unquote"
        " urlparse urlsplit urljoin strptime strftime fromisoformat loads dedent ord StringIO"
        " getenv encode decode open Path exists isfile isdir basename dirname abspath splitext"
        " expanduser import_module": Vote((TEXT, BYTES), LIKELY),
        "b64encode urlsafe_b64encode hexlify BytesIO md5 sha1 sha256": Vote((BYTES,), CLEAR),
        "callable wraps": Vote((FUNCTION,), CLEAR),
        "issubclass": Vote((CLASS,), CLEAR),
    }.items()
    for name in names.split()
}


def last_name_of(callee: ast.expr) -> str:
    return getattr(callee, "attr", None) or getattr(callee, "id", "")


def evident_type(node: ast.expr) -> Hint | None:
    """Where the expression alone tells."""
    if isinstance(node, ast.Constant):
        return None if node.value in (None, ...) else Hint(hints.SCALAR, type(node.value))
    if isinstance(node, ast.UnaryOp):
        return FLAG if isinstance(node.op, ast.Not) else evident_type(node.operand)
    if isinstance(node, ast.Call):
        return _RESULTS.get(last_name_of(node.func))
    if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub, ast.Mod)):
        return evident_type(node.left)
    return _DISPLAYS.get(type(node))


def like(found: Hint | None, weight: float) -> Vote | None:
    """A value that meets a number may be a number of either kind."""
    options = {INTEGER: _NUMBER, REAL: (REAL, INTEGER), TUPLE: (TUPLE, LIST)}
    return Vote(options.get(found, (found,)), weight) if found else None


def as_argument(call: ast.Call, name: str, index: int) -> Vote | None:
    """`name` is the last name of what is called."""
    if name == "join":
        is_text = isinstance(call.func, ast.Attribute) and len(call.args) == 1
        return Vote((Hint(hints.COLLECTION, list, (TEXT,)) if is_text else TEXT,), CLEAR)
    if name in ("getattr", "setattr", "hasattr"):
        return Vote((TEXT,), CLEAR) if index == 1 else None
    if name in ("map", "filter"):
        return Vote((LIST if index else FUNCTION,), LIKELY)
    if name in ("min", "max"):
        return Vote(_NUMBER if call.args[1:] else (LIST,), LIKELY)
    if name == "isinstance":
        return Vote((CLASS,), CLEAR) if index else None
    takes_more = name in ("range", "divmod", "round", "zip", "sub", "match", "search", "strptime")
    return _ARGUMENTS.get(name) if index == 0 or takes_more else None


def in_operation(use: ast.expr, parent: ast.AST) -> Vote | None:
    """For every use but an argument, an attribute and an assignment."""
    match parent:
        case ast.Call(func=callee) if callee is use:
            return Vote((FUNCTION, CLASS), CERTAIN)
        case ast.BinOp(left, operator, right) | ast.AugAssign(left, operator, right):
            return _in_arithmetic(operator, right if left is use else left, left is use)
        case ast.Compare(left, [operator, *_], [right, *_]):
            return _in_comparison(operator, right if left is use else left, left is use)
        case ast.Subscript(value, key) if value is use:
            if evident_type(key) == TEXT:
                return Vote((DICT,), CLEAR)
            if isinstance(key, ast.Slice):
                return Vote((TEXT, LIST, BYTES), LIKELY)
            if isinstance(key, ast.Constant) and key.value:  # a string's second letter is rare
                return Vote((TUPLE, LIST), CLEAR)
            return Vote((LIST, TEXT, TUPLE) if evident_type(key) else (DICT, LIST, TEXT), LIKELY)
        case ast.Slice() | ast.UnaryOp(op=ast.USub() | ast.Invert()):
            return Vote(_NUMBER, CLEAR)
        case ast.For(iter=source) | ast.comprehension(iter=source) if source is use:
            return Vote((LIST, TEXT, DICT, SET, TUPLE), LIKELY)
        case ast.Starred():
            return Vote((LIST, TUPLE), CLEAR)
        case ast.keyword(arg=None):
            return Vote((DICT,), CLEAR)
        case ast.If() | ast.While() | ast.UnaryOp() | ast.BoolOp() | ast.IfExp():
            return Vote((FLAG,), FAINT / 2)
        case ast.FormattedValue(format_spec=spec):
            if spec and re.search(r"[,dfe%x]'$", ast.unparse(spec)):
                return Vote(_NUMBER, CLEAR)
            return Vote((TEXT, INTEGER, REAL), FAINT)
    return None


def _in_arithmetic(operator: ast.operator, other: ast.expr, is_left: bool) -> Vote | None:
    found = evident_type(other)
    if isinstance(operator, ast.Mult) and found in (TEXT, BYTES, LIST):
        return Vote((INTEGER,), CLEAR)
    if isinstance(operator, ast.Mod) and found == TEXT and not is_left:
        return Vote((TEXT, INTEGER, REAL), FAINT)
    if isinstance(operator, ast.Mod) and is_left and found not in _NUMBER:
        return Vote((TEXT, INTEGER), FAINT)
    if found:
        return like(found, CLEAR)
    if isinstance(operator, ast.Add):
        return Vote((INTEGER, TEXT, REAL, LIST, BYTES), FAINT)
    return Vote(_NUMBER, FAINT if isinstance(operator, (ast.BitOr, ast.BitAnd)) else LIKELY)


def _in_comparison(operator: ast.cmpop, other: ast.expr, is_left: bool) -> Vote | None:
    found = evident_type(other)
    if isinstance(operator, (ast.Is, ast.IsNot)):
        return Vote((FLAG,), FAINT) if found == FLAG else Vote((), FAINT)
    if not isinstance(operator, (ast.In, ast.NotIn)):
        is_order = isinstance(operator, (ast.Lt, ast.LtE, ast.Gt, ast.GtE))
        return like(found, CLEAR) or (Vote(_NUMBER, FAINT) if is_order else None)
    if is_left:
        members = getattr(other, "elts", None) or getattr(other, "keys", None) or [other]
        first = members[0] and evident_type(members[0])
        return like(first, CLEAR) if first in (TEXT, BYTES, INTEGER) else None
    if isinstance(other, ast.Constant) and found in (TEXT, BYTES):
        is_key = isinstance(other.value, str) and other.value.isidentifier()
        return Vote((DICT, TEXT, LIST), LIKELY) if is_key else like(found, CLEAR)
    return Vote((LIST, DICT, SET, TEXT, TUPLE), LIKELY)
