"""Puts back the settings of the whole process, which no snapshot of the project holds."""

from __future__ import annotations

import logging
import re
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from types import CodeType
from typing import Any, NamedTuple

from ..subject.references import fields_of, resolve
from ..testcase import draft, nodes
from ..testcase import process_state as table
from ..testcase.draft import Restore

# Reading them all takes as long as a quick test. So it is done this seldom, and after every test
# only for those that the module mentions or that have been seen to change.
CHECK_EVERY = 40
MAX_NEW_LOGGERS = 100  # named after the search's inputs; each makes the comparison slower

_MODULES = (
    "calendar csv decimal functools gc locale logging os random signal socket stat sys time"
    " warnings"
)
_MISSING = object()
_NEW_LOGGER: tuple[Any, ...] = (logging.NOTSET, True, False, [], [])

SETTERS = {
    **{s: name for name, setting in table.SETTINGS.items() for s in setting.setters.split()},
    **dict.fromkeys(table.LOGGER_SETTERS.split(), table.LOGGERS),
}


class _Watch(NamedTuple):
    state: Callable[[], object]
    before: object
    undo: Callable[[], Iterable[Restore]]
    word: str  # source that holds this probably changes it


def setting(name: str) -> Restore:
    return Restore(draft.SETTING, None, name)


# Each fork makes its own ProcessState, and inherits what the worker's first one has cached.
@cache
def _compiled(expression: str) -> CodeType:
    return compile(expression, "<setting>", "eval")


@cache
def _mentions(source: str, word: str) -> bool:
    return re.search(word, source) is not None


class ProcessState:
    """Takes the settings as they now are for those to return to."""

    def __init__(self, source: str) -> None:
        self._scope: dict[str, object] = {name: import_module(name) for name in _MODULES.split()}
        self._scope |= {"numpy": sys.modules["numpy"]} if "numpy" in sys.modules else {}
        self._modules = sys.modules.copy()
        self._loggers = {each: _settings_of(each) for each in _loggers()}
        self._tables = {
            name: (live := resolve(name), dict(live))
            for name in table.TABLES
            if name.partition(":")[0] in sys.modules
        }
        self._all = [*self._settings(), *self._signals(), *self._attributes()]
        self._all += [
            _Watch(self._loggers_are_same, True, self._restore_loggers, "setLevel|addHandler"),
            _Watch(self._modules_are_same, True, self._restore_modules, r"sys\.modules\["),
            _Watch(self._tables_are_same, True, self._restore_tables, "register_|addLevelName"),
        ]
        self._hot = [watch for watch in self._all if _mentions(source, watch.word)]
        self._runs = 0

    def restore(self, thorough: bool) -> list[Restore]:
        """Undo every change, and say what a written test would have to protect."""
        self._runs += 1
        if len(sys.modules) != len(self._modules):
            self._accept_loading()
        changes: list[Restore] = []
        for watch in self._all if thorough or not self._runs % CHECK_EVERY else self._hot:
            if watch.state() != watch.before:
                changes += watch.undo()
                if not any(watch is other for other in self._hot):
                    self._hot.append(watch)
        return changes

    def _settings(self) -> Iterable[_Watch]:
        for name, (undo, _, state) in table.SETTINGS.items():
            if state == "None" or name == table.MODULES:
                continue
            if state == "*":
                state = f"({undo})[0].keywords"
            with suppress(AttributeError, NameError):  # not in this Python, or not in use
                read = eval(_compiled(f"lambda: ({state or undo})"), self._scope)
                put_back = eval(_compiled(f"({undo})"), self._scope)
                word = re.findall(r"\w+\.(\w+)", undo)[name.startswith("numpy")]
                word = {"decimal": "etcontext", table.WARNINGS: r"filterwarnings|simplefilter"}.get(
                    name, word
                )
                yield _Watch(read, read(), partial(_call, name, *put_back), word)

    def _signals(self) -> Iterable[_Watch]:
        get = import_module("_signal").getsignal  # the public one is far slower
        for number in signal.Signals:
            if number != signal.SIGALRM and (handler := signal.getsignal(number)) is not None:
                undo = partial(_call, table.SIGNAL + number.name, signal.signal, number, handler)
                yield _Watch(partial(get, number), get(number), undo, rf"\b{number.name}\b")

    def _attributes(self) -> Iterable[_Watch]:
        for module, names in table.ATTRIBUTES.items():
            for name in names.split() if module in sys.modules else ():
                members = vars(sys.modules[module])
                before = members.get(name, _MISSING)
                state = partial(_is_member, members, name, before)
                undo = partial(_rebind, module, name, before)
                yield _Watch(state, True, undo, rf"\b{module}\.{name} *=")

    def _loggers_are_same(self) -> bool:
        saved, loggers = self._loggers, _loggers()
        if len(loggers) > len(saved) + MAX_NEW_LOGGERS:
            for logger in set(loggers).difference(saved):
                logging.root.manager.loggerDict.pop(logger.name, None)
        return all(
            (log.level, log.propagate, log.disabled, log.handlers, log.filters)
            == saved.get(log, _NEW_LOGGER)
            for log in loggers
        )

    def _restore_loggers(self) -> list[Restore]:
        for log in _loggers():
            log.level, *rest = self._loggers.get(log, _NEW_LOGGER)
            log.propagate, log.disabled, log.handlers[:], log.filters[:] = rest
        logging.root.setLevel(logging.root.level)  # which clears every logger's cache
        return [setting(table.LOGGERS)]

    def _modules_are_same(self) -> bool:
        return sys.modules == self._modules

    def _restore_modules(self) -> list[Restore]:
        added = [name for name in sys.modules if name not in self._modules]
        for name in added:
            del sys.modules[name]
        sys.modules.update(self._modules)
        named = [table.MODULE + name for name in added if type(name) is str]
        return list(map(setting, (table.MODULES, *named)))

    def _tables_are_same(self) -> bool:
        return all(live == saved for live, saved in self._tables.values())

    def _restore_tables(self) -> list[Restore]:
        changed = [name for name, (live, saved) in self._tables.items() if live != saved]
        for live, saved in map(self._tables.__getitem__, changed):
            live.clear()
            live.update(saved)
        return list(map(setting, changed))

    def _accept_loading(self) -> None:
        """Code that is loaded late registers itself once only, so that must not be undone."""
        added = {name: m for name, m in sys.modules.items() if name not in self._modules}
        if any(_was_imported(name, module) for name, module in added.items()):
            self._modules |= added
            self._loggers = {each: _settings_of(each) for each in _loggers()} | self._loggers
            for live, saved in self._tables.values():
                saved.update(live)
        elif not any(watch.undo == self._restore_modules for watch in self._hot):
            self._hot += [watch for watch in self._all if watch.undo == self._restore_modules]


def _was_imported(name: str, module: object) -> bool:
    spec = fields_of(module).get("__spec__")
    # Only the import system sets this; a plug-in that is loaded by its path lacks it.
    return getattr(spec, "name", None) == name and (
        hasattr(spec, "_initializing") or not getattr(spec, "has_location", False)
    )


def _call(name: str, function: Callable[..., object], *arguments: object) -> list[Restore]:
    # The decimal context is live once it is set, so it is a copy that is set.
    function(*(each.copy() if name == "decimal" else each for each in arguments))  # type: ignore[attr-defined]
    return [setting(name)]


def _is_member(members: dict[str, object], name: str, value: object) -> bool:
    return members.get(name, _MISSING) is value


def _rebind(module: str, name: str, before: object) -> list[Restore]:
    if before is _MISSING:
        delattr(sys.modules[module], name)
    else:
        setattr(sys.modules[module], name, before)
    return [Restore(draft.ADDED if before is _MISSING else draft.REBOUND, nodes.ref(module), name)]


def _loggers() -> list[logging.Logger]:
    known = [logging.root, *logging.root.manager.loggerDict.values()]
    return [each for each in known if isinstance(each, logging.Logger)]


def _settings_of(log: logging.Logger) -> tuple[Any, ...]:
    return log.level, log.propagate, log.disabled, log.handlers[:], log.filters[:]
