"""The project's own fixtures, and a model's for its other modules, as ways to build objects."""

from __future__ import annotations

import inspect
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from ...execution.builder import REQUESTED, rehearsed
from ...subject.catalogue import Catalogue
from ...subject.conftests import Fixture, fixtures_in
from ...subject.shelter import sheltered
from ...subject.signatures import Parameter
from ...testcase import nodes
from ...testcase.helpers import is_fixture_node, name_of, requested
from ...testcase.nodes import Node
from .adapter import Adapter, Maker, is_instance, method

TRYING_SECONDS = 3.0  # for all of a project's fixtures; it comes out of the search's time
SLOW_SECONDS = 0.05  # as for hashing a password: several times what a request takes
OWN_WAY_SHARE = 0.7  # of objects; the rest are constructed, so that their values can vary
SLOW_SHARE = 0.1  # of cases in which a slow fixture may be added
MAX_ADDED = 3  # fixtures that a new case gets besides those that it passes


class Offered(NamedTuple):
    """A fixture that has worked in the sandbox."""

    node: Node
    value: object  # what it gave then. It has been torn down since
    has_effect: bool  # it does something for a test that only asks for it
    seconds: float  # with those that it needs
    is_slow: bool  # by itself, or through one of those that only gives a value

    @property
    def name(self) -> str:
        return name_of(self.node)


@lru_cache(1)
def on_offer(catalogue: Catalogue) -> list[Offered]:
    """A worker asks before its state is taken, since fixtures may import more of the project."""
    subject = catalogue.subject
    fixtures = fixtures_in(subject.conftests)
    candidates = [*_usable(fixtures), *((n, "yield" in n.value) for n in subject.set_up)]
    REQUESTED.clear()
    if not candidates:
        return []
    REQUESTED.update(tmp_path=_tmp_path, monkeypatch=_monkeypatch)
    REQUESTED.update({name: partial(_running, each) for name, each in fixtures.items()})
    found, deadline = dict[str, Offered](), monotonic() + TRYING_SECONDS
    with sheltered(), _in_empty_folder():
        for node, cleans_up in candidates:
            if monotonic() < deadline and name_of(node) not in found:
                with suppress(Exception):
                    tried = found[name_of(node)] = _tried(node, cleans_up, [*found.values()])
                    if catalogue.project.has_module(str(type(tried.value).__module__)):
                        catalogue.products[node.value,] = type(tried.value)
    return list(found.values())


def _tried(node: Node, cleans_up: bool, earlier: list[Offered]) -> Offered:
    needed = [each for each in earlier if each.node in nodes.walk(node)]
    basis = max((each.seconds for each in needed), default=0.0)
    is_slow = any(each.is_slow and not each.has_effect for each in needed)
    for _ in range(1 if is_slow else 2):  # a first run may only be slow to import something
        began, value = monotonic(), rehearsed(node)
        if (seconds := monotonic() - began) < basis + SLOW_SECONDS:
            break
    is_slow = is_slow or seconds >= basis + SLOW_SECONDS
    return Offered(node, value, cleans_up or value is None, seconds, is_slow)


def giving(catalogue: Catalogue, reference: str) -> list[Offered]:
    """Those whose value is of that class."""
    return [each for each in on_offer(catalogue) if is_instance(each.value, reference)]


def used_in(catalogue: Catalogue, case: Node) -> list[Offered]:
    """Those that the case asks for, or that one of its fixtures does."""
    asked = set(filter(is_fixture_node, nodes.walk(case))) if on_offer(catalogue) else set()
    return [each for each in on_offer(catalogue) if each.node in asked]


def _usable(fixtures: Mapping[str, Fixture]) -> Iterator[tuple[Node, bool]]:
    """Not one whose state is shared between tests and never reset: ours would leave rows there."""
    automatic = [name for name, each in fixtures.items() if each.is_automatic]

    def node_for(name: str) -> Node:
        if name not in fixtures:
            return requested(name)  # one of pytest's, or else it fails when it is tried
        first = [] if name in needed_first else automatic
        return requested(name, [*map(node_for, dict.fromkeys((*first, *fixtures[name].needs)))])

    needed_first = automatic[:]
    for name in needed_first:
        needs = fixtures[name].needs if name in fixtures else ()
        needed_first += [each for each in needs if each not in needed_first]
    for name, fixture in fixtures.items():
        with suppress(RecursionError):  # one that extends another of the same name
            node = node_for(name)
            whole = [fixtures[n] for n in map(name_of, nodes.walk(node)) if n in fixtures]
            is_reset = any(each.cleans_up and not each.is_shared for each in whole)
            if is_reset or not any(each.is_shared for each in whole):
                yield node, fixture.cleans_up


def _running(fixture: Fixture, given: Mapping[str, object]) -> Iterator[object]:
    made = fixture.function(**{name: given[name] for name in fixture.needs})
    if inspect.isgeneratorfunction(fixture.function):
        yield from made
    elif inspect.iscoroutine(made) or inspect.isasyncgen(made):
        with closing(import_module("asyncio").new_event_loop()) as loop:
            yield loop.run_until_complete(anext(made) if inspect.isasyncgen(made) else made)
            if inspect.isasyncgen(made):
                loop.run_until_complete(anext(made, None))
    else:
        yield made


def _tmp_path(given: Mapping[str, object]) -> Iterator[object]:
    yield Path.cwd()


def _monkeypatch(given: Mapping[str, object]) -> Iterator[object]:
    with import_module("pytest").MonkeyPatch.context() as patch:
        yield patch


@contextmanager
def _in_empty_folder() -> Iterator[None]:
    before = os.getcwd()
    os.chdir(tempfile.mkdtemp())
    try:
        yield
    finally:
        os.chdir(before)


def _instance(maker: Maker, cls: type, depth: int) -> Node | None:
    fitting = [each.node for each in on_offer(maker.catalogue) if cls in type(each.value).__mro__]
    is_wanted = fitting and cls.__module__ != "builtins" and maker.rng.random() < OWN_WAY_SHARE
    return maker.rng.choice(fitting) if is_wanted else None


def _argument(maker: Maker, parameter: Parameter) -> Node | None:
    named = next((each for each in on_offer(maker.catalogue) if each.name == parameter.name), None)
    return named.node if named and maker.rng.random() < OWN_WAY_SHARE else None


def _set_up(maker: Maker, scope: str, case: Node) -> list[Node]:
    """Those that build on the case's own, such as a `user` on its `session`; or any with an effect.

    What the case turns out not to need is taken out when it is shrunk.
    """
    used = used_in(maker.catalogue, case)
    others = [each for each in on_offer(maker.catalogue) if each not in used]
    related = [each for each in others if any(own.node in nodes.walk(each.node) for own in used)]
    choices = related if used else [each for each in others if each.has_effect]
    choices = [each for each in choices if not each.is_slow or maker.rng.random() < SLOW_SHARE]
    chosen = maker.rng.sample(choices, maker.rng.randint(0, min(len(choices), MAX_ADDED)))
    return [nodes.let(None, _use_of(maker, each)) for each in chosen]


def _use_of(maker: Maker, offered: Offered) -> Node:
    """A conftest.py's own class offers actions, such as `auth.login()`."""
    cls = type(offered.value)
    is_own = any(module.__name__ == cls.__module__ for module in maker.catalogue.subject.conftests)
    actions = [
        name
        for name, member in (vars(cls).items() if is_own else ())
        if inspect.isfunction(member) and name[0] != "_"
        if member.__code__.co_argcount - len(member.__defaults__ or ()) == 1
    ]
    return method(offered.node, maker.rng.choice(actions)) if actions else offered.node


ADAPTER = Adapter("builtins", instance=_instance, argument=_argument, set_up=_set_up)
