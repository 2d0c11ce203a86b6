"""Puts shared state back after each test, which is far cheaper than a fork."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections import Counter, OrderedDict, UserDict, UserList, deque
from collections.abc import Callable, Iterable
from functools import _lru_cache_wrapper
from importlib.machinery import SourceFileLoader
from types import (
    CellType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from ..subject.references import has_cached_property, is_name, is_standard, item_of, member_of
from ..testcase import draft, nodes
from ..testcase.draft import Restore
from ..testcase.nodes import Node

MAX_DEPTH = 5  # below a module's globals; registries are seldom nested deeper
# Comparing costs about 10 ns an entry, so a test pays some 15 microseconds for this many.
# The rest is compared now and then, and joins these once it is seen to change.
MAX_ENTRIES_PER_TEST = 1500
MAX_SLOTS_PER_TEST = 50  # each costs as much as ten entries
MAX_ENTRIES = 20_000  # of one container; a larger one is a lookup table

_INTERPRETER_NAMES = (
    *("__warningregistry__", "__slotnames__", "__annotations__", "__builtins__"),
    *("__annotations_cache__", "__annotate_func__"),  # from Python 3.14
)
_CONTAINERS = (OrderedDict, Counter, dict, list, set, deque, bytearray)
_HOLDERS = (SimpleNamespace, Namespace, UserDict, UserList)  # of the project's data
_FOLDER_VARIABLES = (b"HOME", b"TMPDIR")  # the sandbox moves these with the working folder
_PLAIN_SETTERS: tuple[object, ...] = (object.__setattr__, ModuleType.__setattr__)
_CONTENTS = vars(CellType)["cell_contents"]
_MISSING = object()
_Descriptor = MemberDescriptorType | GetSetDescriptorType


class Place(NamedTuple):
    """Where a written test finds a container, and how it would protect it."""

    owner: Node | None
    name: str = ""
    how: str = ""  # empty for the namespace of `owner` itself


class Watched(NamedTuple):
    live: Any
    saved: Any
    place: Place
    cls: type | None  # a class's namespace is read-only, and is restored through the class
    holder: Place | None = None  # the container through which a test finds a nameless object


class Slot(NamedTuple):
    """A variable that is in no namespace: a closure's, or one of `__slots__`."""

    descriptor: _Descriptor
    holder: object
    saved: object
    place: Place


class Snapshot:
    def __init__(self, modules: list[ModuleType], in_project: Callable[[str], bool]) -> None:
        """The first module is the target, whose state is compared after every test."""
        self._in_project = in_project
        # A module's globals are watched as a namespace or not at all, never as a plain dict.
        loaded = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
        self._seen = {id(sys.modules), *(id(vars(module)) for module in loaded)}
        self._all: list[Watched] = []
        self._caches: list[tuple[_lru_cache_wrapper[object], Place]] = []
        self._packages: set[str] = set()  # whose objects a test finds only inside containers
        self._accepted: list[Restore] = []
        self._slots: list[Slot] = []
        self._namespace(modules[0], nodes.ref(modules[0].__name__), 0)
        self._own = len(self._all)
        self._own_caches, self._hot_slots = self._caches[:], self._slots[:MAX_SLOTS_PER_TEST]
        self._watch(vars(os.environ).get("_data", {}), Place(None, "", draft.ENVIRONMENT))
        self._environment = self._all[-1]
        self._watch(sys.path, Place(nodes.ref("sys"), "path", draft.MUTATED))
        self._watch(sys.argv, Place(nodes.ref("sys"), "argv", draft.MUTATED))
        self._hot: list[Watched] = []
        room = MAX_ENTRIES_PER_TEST
        for watched in sorted(self._all, key=lambda watched: len(watched.saved)):
            room -= len(watched.saved) + 3
            if room > 0 or watched is self._all[0]:
                self._hot.append(watched)
        for module in modules[1:]:
            self._namespace(module, nodes.ref(module.__name__), 0)
        for name in ("meta_path", "path_hooks"):
            self._watch(getattr(sys, name), Place(nodes.ref("sys"), name, draft.MUTATED))
        self._live = [watched.live for watched in self._hot]
        self._saved = [watched.saved for watched in self._hot]
        self._modules = len(sys.modules)
        self._is_loading = False
        self._follow_loading()

    def restore(self, thorough: bool = False) -> list[Restore]:
        """Undo every change, and say what a written test would have to protect."""
        changes: list[Restore] = []
        live, saved = self._environment[:2]
        for name in _FOLDER_VARIABLES:
            saved[name] = live.get(name, b"")
        if len(sys.modules) != self._modules:
            self._watch_new_modules()
        for cache, place in self._caches if thorough else self._own_caches:
            if cache.cache_info().currsize:
                cache.cache_clear()
                if thorough and not any(cache is other for other, _ in self._own_caches):
                    self._own_caches.append((cache, place))
                if place.owner is not None:
                    changes.append(Restore(draft.CACHED, place.owner, place.name))
        for slot in self._slots if thorough else self._hot_slots:
            if _read(slot.descriptor, slot.holder) is not slot.saved:
                slot.descriptor.__set__(slot.holder, slot.saved)
                if slot.place.owner is not None:
                    changes.append(Restore(draft.REBOUND, *slot.place[:2]))
                if not any(slot is other for other in self._hot_slots):
                    self._hot_slots.append(slot)
        if not thorough and _equal(self._live, self._saved):
            return changes
        for watched in self._all if thorough else self._hot:
            if not _equal(watched[0], watched[1]):
                changes += _put_back(watched)
                if thorough and not any(watched is other for other in self._hot):
                    self._hot.append(watched)
                    self._live.append(watched.live)
                    self._saved.append(watched.saved)
        if thorough and any(change.how == draft.MUTATED_DEEPLY for change in changes):
            changes += [Restore(draft.OBJECTS, None, name) for name in sorted(self._packages)]
        return changes + self._accepted if thorough else changes

    def accept_process_state(self) -> None:
        """Take the environment, path and arguments as they now are for the state to return to."""
        for watched in self._all[self._own : self._own + 3]:
            _refill(watched.saved, watched.live)

    def _follow_loading(self) -> None:
        """Code that is loaded late registers itself once only, so that must not be undone.

        What the test changes around it must be: a cache may hold what a patch answered.
        """
        execute = SourceFileLoader.exec_module

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            if self._is_loading:
                return execute(loader, module)
            by_test = {id(each): _copy(each.live) for each in self._changed_elsewhere()}
            self._is_loading = True
            try:
                execute(loader, module)
            finally:
                self._is_loading = False
                for watched in self._changed_elsewhere():
                    self._accept(watched, by_test.get(id(watched), watched.saved))
                self._watch_new_modules()

        SourceFileLoader.exec_module = exec_module  # type: ignore[assignment,method-assign]

    def _changed_elsewhere(self) -> list[Watched]:
        return [each for each in self._all[self._own + 1 :] if not _equal(each.live, each.saved)]

    def _accept(self, watched: Watched, before: Any) -> None:
        live, saved = _copy(watched.live), watched.saved
        if isinstance(live, dict):
            for key in before.keys() - live.keys():
                saved.pop(key, None)
            saved.update({k: v for k, v in live.items() if v is not before.get(k, _MISSING)})
        elif not _equal(live, before):
            _refill(saved, live)
            if watched.live is sys.path:  # the owner's tests must still get theirs back
                self._accepted = [Restore(draft.MUTATED, *watched.place[:2])]

    def _watch_new_modules(self) -> None:
        self._modules = len(sys.modules)
        for name, module in list(sys.modules.items()):
            if type(module) is ModuleType and id(vars(module)) not in self._seen:
                self._seen.add(id(vars(module)))
                if self._in_project(name):
                    self._namespace(module, nodes.ref(name), 0)

    def _slot(self, descriptor: _Descriptor, holder: object, place: Place, depth: int) -> None:
        if (value := _read(descriptor, holder)) is not _MISSING:
            if not callable(value):
                self._slots.append(Slot(descriptor, holder, value, place))
            self._visit(value, place, depth + 1)

    def _watch(
        self, live: Any, place: Place, cls: type | None = None, holder: Place | None = None
    ) -> None:
        self._all.append(Watched(live, _copy(live), place, cls, holder))

    def _namespace(
        self, thing: Any, node: Node | None, depth: int, holder: Place | None = None
    ) -> None:
        if id(thing) in self._seen:
            return
        self._seen.add(id(thing))
        is_plain = type(thing).__setattr__ in _PLAIN_SETTERS
        is_plain = is_plain and (type(thing) is ModuleType or not has_cached_property(type(thing)))
        for base in type(thing).__mro__:
            for name, member in vars(base).items() if "__slots__" in vars(base) else ():
                if type(member) is MemberDescriptorType:
                    place = Place(node if is_plain else None, name, draft.MUTATED)
                    self._slot(member, thing, place, depth)
        try:
            members = object.__getattribute__(thing, "__dict__")
        except AttributeError:
            return
        is_class = issubclass(type(thing), type)
        if node and not is_class and not is_plain:
            node = nodes.call(nodes.ref("builtins", "vars"), node)
        self._watch(members, Place(node), thing if is_class else None, holder)
        home = thing.__name__ if type(thing) is ModuleType else None
        for name, value in list(members.items()):
            if name not in _INTERPRETER_NAMES and not (home and name.startswith("__")):
                place = Place(node if is_name(name) else None, name, draft.MUTATED)
                self._visit(value, holder or place, depth + 1, home)

    def _visit(self, value: Any, place: Place, depth: int, home: str | None = None) -> None:
        kind = type(value)
        if kind in (str, int, bool, ModuleType) or depth > MAX_DEPTH or id(value) in self._seen:
            return
        named = place.owner if place.how == draft.MUTATED else None
        node = _member(named, place.name) if named else None
        deeper = place._replace(how=draft.MUTATED_DEEPLY)
        if kind in (staticmethod, classmethod):
            self._visit(value.__func__, place, depth)
        elif kind is _lru_cache_wrapper:
            self._seen.add(id(value))
            if not is_standard(str(value.__module__)):
                self._caches.append((value, place))
        elif kind.__module__ == "multiprocessing.sharedctypes" and hasattr(kind, "get_obj"):
            self._seen.add(id(value))  # a Value or an Array
            is_plain = kind.__name__ == "Synchronized"
            live = memoryview(value.get_obj()).cast("B")
            where = Place(node, *(("value", draft.REBOUND) if is_plain else ("_obj", draft.COPIED)))
            self._all.append(Watched(live, _copy(live), where, None))
        elif kind is FunctionType:
            if home in (None, value.__module__) and self._in_project(str(value.__module__)):
                self._function(value, node, depth)
        elif issubclass(kind, type):
            if home in (None, value.__module__) and self._in_project(str(value.__module__)):
                self._namespace(value, node, depth)
        elif kind is tuple or issubclass(kind, _CONTAINERS):
            self._seen.add(id(value))
            base = tuple if kind is tuple else _base(value)
            if base.__len__(value) <= MAX_ENTRIES and (kind is base or kind.__eq__ is base.__eq__):
                if kind is not tuple:
                    self._watch(value, place)
                for member in list(
                    dict.values(value) if issubclass(base, dict) else base.__iter__(value)
                ):
                    self._visit(member, deeper, depth + 1)
        elif kind in _HOLDERS or self._in_project(str(kind.__module__)):
            holder = deeper if place.owner and not node else None
            self._packages.update([str(kind.__module__).partition(".")[0]] if holder else ())
            self._namespace(value, node, depth, holder)

    def _function(self, function: FunctionType, node: Node | None, depth: int) -> None:
        self._seen.add(id(function))
        for name in ("__defaults__", "__kwdefaults__"):
            defaults = getattr(function, name) or ()
            for value in defaults.values() if isinstance(defaults, dict) else defaults:
                self._visit(value, Place(node, name, draft.MUTATED_DEEPLY), depth + 1)
        for index, cell in enumerate(function.__closure__ or ()):
            owner = node and item_of(_member(node, "__closure__"), index)
            self._slot(_CONTENTS, cell, Place(owner, "cell_contents", draft.MUTATED), depth)
        for name, value in list(vars(function).items()):
            self._visit(value, Place(node, name, draft.MUTATED), depth + 1)


def _member(owner: Node, name: str) -> Node:
    """A frozen owner is named as `vars(owner)`."""
    return member_of(owner.children[1] if owner.kind == nodes.CALL else owner, name)


def _read(descriptor: _Descriptor, holder: object) -> object:
    try:
        return descriptor.__get__(holder)
    except (AttributeError, ValueError):
        return _MISSING


def _base(container: object) -> Any:
    return next(base for base in _CONTAINERS if issubclass(type(container), base))


def _copy(live: Any) -> Any:
    if isinstance(live, dict | MappingProxyType):
        return dict(live)
    return bytearray(live) if type(live) is memoryview else _base(live)(live)


def _equal(live: object, saved: object) -> bool:
    try:
        return bool(live == saved)  # identical members are equal without their __eq__ being run
    except Exception:
        return False


def _refill(container: Any, contents: Any) -> None:
    if type(container) is memoryview:
        container[:] = contents
        return
    base = _base(container)
    base.clear(container)
    (base.update if issubclass(base, dict | set) else base.extend)(container, contents)


def _put_back(watched: Watched) -> Iterable[Restore]:
    live, saved, (owner, name, how), cls, holder = watched
    if how:
        _refill(live, saved)
        return [Restore(how, owner, name)] if owner or how == draft.ENVIRONMENT else []
    changes = []
    for key in [*saved, *(key for key in live if key not in saved)]:
        now, before = live.get(key, _MISSING), saved.get(key, _MISSING)
        if now is before:
            continue
        if before is _MISSING and (key in _INTERPRETER_NAMES or type(now) is ModuleType):
            saved[key] = now
            continue
        if cls is not None:
            type.__delattr__(cls, key) if before is _MISSING else type.__setattr__(cls, key, before)
        elif before is _MISSING:
            del live[key]
        else:
            live[key] = before
        if owner is not None:
            changes.append(
                Restore(draft.ADDED if before is _MISSING else draft.REBOUND, owner, key)
            )
        elif holder is not None:
            changes.append(Restore(holder.how, holder.owner, holder.name))
    return changes
