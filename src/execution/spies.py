"""Inputs that behave as the plain values do, and note what the code asks of them.

A spy never invents an answer: what would fail still fails. So a traced run is a real run, and
each request says which one input to change, and into what.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from sys import _getframe
from typing import Any, NoReturn, SupportsIndex, TypeVar

from .doubles import Reply, StandIn, Stub
from .trace import Failure

# What is asked, and the detail that goes with it.
ATTRIBUTE = "attribute"  # a name that it lacks
CALL = "call"
ITEM = "item"  # a key or index that it lacks
ITERATE = "iterate"
NUMBER = "number"  # the other operand, or None
NUMERAL = "numeral"  # int or float, which could not read it
COMBINE = "combine"  # a value of another type that it was added to
SPECIAL = "special"  # the name of a special method
TEXT = "text"  # (method name, arguments): it was used as a string
INSTANCE_OF = "instance of"  # the class or classes
UNANSWERED = "unanswered"  # a line that called a stub and has no answer of its own
ANSWERED = "answered"  # (line, the Reply given, arguments, keywords)

Note = Callable[[str, object, Failure], None]  # what, its detail, and the error raised
_Spy = TypeVar("_Spy", bound="Spy | SpyStub")
_Number = TypeVar("_Number", int, float)

_STRING_METHODS = frozenset(name for name in dir(str) if not name.startswith("_"))


def _ignore(*_: object) -> None:
    """For instances that the subject makes itself, as with `type(value)()`."""


def _fail(spy: Spy | SpyStub, what: str, detail: object, error: Exception) -> NoReturn:
    spy._note(what, detail, error)
    raise error


def _refusing(what: str, detail: object = None) -> Callable[..., NoReturn]:
    def method(self: Spy, /, *args: object, **kwargs: object) -> NoReturn:
        _fail(self, what, detail, TypeError(f"a guessed value does not support {detail or what}"))

    return method


class Spy:
    """The requests that every guessed value turns down."""

    __slots__ = ()
    _note: Note = staticmethod(_ignore)

    def __getattr__(self, name: str) -> NoReturn:
        _fail(self, ATTRIBUTE, name, AttributeError(f"a guessed value has no attribute {name!r}"))

    __call__ = _refusing(CALL)
    __enter__ = __exit__ = _refusing(SPECIAL, "__enter__")
    __aenter__ = __aexit__ = _refusing(SPECIAL, "__aenter__")
    __await__ = _refusing(SPECIAL, "__await__")
    __next__ = _refusing(SPECIAL, "__next__")
    __neg__ = __abs__ = __round__ = __index__ = _refusing(NUMBER)


def _arithmetic(base: type, name: str) -> Callable[[Spy, object], object]:
    def method(self: Spy, other: object) -> object:
        operation = getattr(base, name, None)
        try:
            result = operation(self, other) if operation else NotImplemented
        except TypeError as error:
            _fail(self, _kind_of_operand(other), other, error)
        if result is NotImplemented and not (name == "__radd__" and isinstance(other, base)):
            self._note(_kind_of_operand(other), other, TypeError)
        return result

    return method


def _kind_of_operand(other: object) -> str:
    return NUMBER if type(other) in (int, float, bool) or type(other) is SpyStr else COMBINE


class Watching(Spy):
    """Built-in containers and strings also turn down new attributes and foreign operands."""

    __slots__ = ()

    def __setattr__(self, name: str, value: object) -> None:
        _fail(self, ATTRIBUTE, name, AttributeError(f"a guessed value has no attribute {name!r}"))


class SpyStr(Watching, str):
    def __getattribute__(self, name: str) -> object:
        if name not in _STRING_METHODS:
            return str.__getattribute__(self, name)
        method, note = str.__getattribute__(self, name), self._note

        def noted(*args: object, **kwargs: object) -> object:
            try:
                result = method(*args, **kwargs)
            except TypeError as error:
                note(COMBINE, args[0], error) if args else note(ATTRIBUTE, name, error)
                raise
            note(TEXT, (name, args), None)
            return result

        return noted

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        try:
            found = str.__getitem__(self, key)
        except (TypeError, IndexError) as error:
            _fail(self, ITEM, key, error)
        self._note(ITERATE, key, None)
        return self._character(found) if type(key) is int else found

    def __setitem__(self, key: object, value: object = None) -> None:
        _fail(self, ITEM, key, TypeError("a guessed value does not support item assignment"))

    __delitem__ = __setitem__

    def __iter__(self) -> Iterator[str]:
        self._note(ITERATE, None, None)
        return map(self._character, str.__iter__(self))

    def _character(self, text: str) -> SpyStr:
        """What fails on a character shows that the string should have been a list."""

        def note(what: str, detail: object, error: Failure) -> None:
            if error is not None:
                self._note(ITERATE, None, error)

        return watch(SpyStr(text), note)

    def __contains__(self, key: object) -> bool:
        if not isinstance(key, str):
            _fail(self, ITEM, key, TypeError("a guessed value cannot hold this"))
        found = str.__contains__(self, key)
        if not found:
            self._note(ITEM, key, None)
        return found

    def _number(self, convert: type[_Number]) -> _Number:
        try:
            return convert(str.__str__(self))
        except ValueError as error:
            _fail(self, NUMERAL, convert, error)

    def __int__(self) -> int:
        return self._number(int)

    def __float__(self) -> float:
        return self._number(float)

    __hash__ = str.__hash__


class SpyDict(Watching, dict[object, object]):
    def _look(self, key: object) -> None:
        if not dict.__contains__(self, key):
            self._note(ITEM, key, None)

    def __missing__(self, key: object) -> NoReturn:
        _fail(self, ITEM, key, KeyError(key))

    def __contains__(self, key: object) -> bool:
        self._look(key)
        return dict.__contains__(self, key)

    def get(self, key: object, default: object = None, /) -> object:
        self._look(key)
        return dict.get(self, key, default)

    def pop(self, key: object, /, *default: object) -> object:
        if not default:
            self[key]
        self._look(key)
        return dict.pop(self, key, *default)

    def copy(self) -> SpyDict:
        return watch(SpyDict(self), self._note)


class SpyList(Watching, list[object]):
    def __getitem__(self, key: Any) -> Any:
        try:
            return list.__getitem__(self, key)
        except (TypeError, IndexError) as error:
            _fail(self, ITEM, key, error)

    def __contains__(self, key: object) -> bool:
        found = list.__contains__(self, key)
        if not found:
            self._note(ITEM, key, None)
        return found


class SpyStandIn(Spy, StandIn):
    def __getitem__(self, key: object) -> NoReturn:
        _fail(self, SPECIAL, "__getitem__", TypeError("a guessed value is not subscriptable"))

    __setitem__ = _refusing(SPECIAL, "__setitem__")
    __contains__ = _refusing(SPECIAL, "__contains__")
    __iter__ = _refusing(SPECIAL, "__iter__")


class SpyStub(Stub):
    __slots__ = ("_note",)
    _note: Note

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        line = _getframe(1).f_lineno
        if line not in self._by_line:
            self._note(UNANSWERED, line, None)
        reply: Reply | None = self._next(line)
        self._note(ANSWERED, (line, reply, args, kwargs), None)
        return self._give(reply)

    def __getattr__(self, name: str) -> Note:
        if name == "_note":
            return _ignore
        _fail(self, ATTRIBUTE, name, AttributeError(f"a guessed value has no attribute {name!r}"))

    def __deepcopy__(self, memo: object) -> SpyStub:
        return self


def watch(spy: _Spy, note: Note) -> _Spy:
    object.__setattr__(spy, "_note", note)
    return spy


for _base, _spy in ((str, SpyStr), (list, SpyList), (dict, SpyDict)):
    for _name in "add radd sub rsub mul truediv rtruediv floordiv pow and or lt le gt ge".split():
        setattr(_spy, f"__{_name}__", _arithmetic(_base, f"__{_name}__"))
