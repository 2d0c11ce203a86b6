"""Gives each route a test of a request that succeeds, and one of its login, whatever they cover.

A generic view may have no line of its own to cover, and a login is a decorator that every
request covers. So the search's goals ask for neither.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from random import Random
from time import monotonic
from typing import NamedTuple

from ...execution import outcome
from ...search.adapters import web
from ...search.adapters.adapter import Door
from ...search.adapters.frameworks import frameworks
from ...search.adapters.reads import words_in
from ...search.inputs.values import Values
from ...search.running.context import safely
from ...testcase import nodes
from ...testcase.nodes import Node
from ..drafting import Drafter, Test

TRIES = (3, 9)  # new requests for a route: in a first round, and in a second if none succeeded
MAX_KNOWN = 3  # of the search's own requests to one route


class Reply(NamedTuple):
    """How well a request shows what its route is for. Greater is better."""

    succeeds: bool
    is_accepted: (
        bool  # neither a form that comes back with its errors, nor a page that is elsewhere
    )
    shows_data: bool  # the body holds something that the test sent, or stored for this view
    status: int
    branches: frozenset[int]  # that the request itself took

    @property
    def worth(self) -> tuple[bool, ...]:
        return self.succeeds, self.is_accepted, self.shows_data


class Routes:
    def __init__(self, drafter: Drafter, known: Sequence[Node]) -> None:
        """`known` are clean cases of the search's."""
        self._drafter, self._catalogue = drafter, drafter.catalogue
        self._libraries = frameworks(self._catalogue)
        self._values = Values(self._catalogue, Random(0))
        self._served: dict[str, Test] = {}  # by view
        self._known: dict[str, list[Node]] = {}
        for case in known:
            if door := self._libraries.entered(case):
                self._known.setdefault(door.pattern, []).append(case)

    def successes(self, until: float) -> Iterator[Test]:
        left = self._libraries.requests
        for tries in TRIES:
            for door in left[:]:
                share = 2 * (until - monotonic()) / len(left)
                case = self._best(door, tries, until)
                if case and (test := self._described(case, min(monotonic() + share, until))):
                    left.remove(door)
                    self._served.setdefault(door.scope.partition(".")[0], test)
                    yield test

    def refusals(self, until: float) -> Iterator[Test]:
        """For each view that has answered, the same request with no login, if that is refused."""
        for test in self._served.values():
            case = web.without_login(self._catalogue, test.source)
            reply = self._reply(case) if case != test.source and monotonic() < until else None
            if reply and not reply.succeeds and (refused := self._described(case, until)):
                refused.edge = ("without", "login")
                yield refused

    def _best(self, door: Door, tries: int, until: float) -> Node | None:
        """New requests come first, since the search's own have had their values mutated."""
        is_last_round = tries == TRIES[-1]
        new = (safely(self._new_request, door, not is_last_round) for _ in range(tries))
        rated: list[tuple[Reply, Node]] = []
        for case in chain(new, self._known.get(door.pattern, [])[-MAX_KNOWN:]):
            if monotonic() < until and case and (reply := self._reply(case)):
                rated.append((reply, case))
                if all(reply.worth):
                    break
        reply, case = max(rated, key=lambda each: each[0].worth, default=(None, None))
        return case if reply and reply.succeeds and (reply.is_accepted or is_last_round) else None

    def _new_request(self, door: Door, alone: bool) -> Node:
        request = nodes.case(door.make(self._values))
        return self._libraries.set_up(self._values, door.scope, request, alone)

    def _described(self, case: Node, until: float) -> Test | None:
        """Whole steps go if the reply needs none of them. A row keeps its fields."""
        drafter, first = self._drafter, self._reply(case)
        plain = web.without_query(case)
        if plain != case and first and (reply := self._reply(plain)) and reply[:4] == first[:4]:
            case, first = plain, reply
        for index in reversed(range(len(case.parts) - 1)):
            step, shorter = case.parts[index], nodes.replace(case, (index,), None)
            is_read = step.kind == nodes.LET and nodes.var(step.value) in nodes.walk(shorter)
            if monotonic() < until and not is_read and self._reply(shorter) == first:
                case = shorter
        case = drafter.with_meaningful_words(case, lambda other: self._reply(other) == first, until)
        test = drafter.describe(case, drafter.run(case).mask, drafter.ranking.rank(case).rung)
        if test:
            test.is_normal_use = True
        return test

    def _reply(self, case: Node) -> Reply | None:
        run, door = self._drafter.run(case), self._libraries.entered(case)
        response = run.results.get(len(case.parts) - 1)
        if run.verdict != outcome.RETURNED or not (door and hasattr(response, "status_code")):
            return None
        (_, status), *rest = self._libraries.fields(nodes.NONE, response)
        assert isinstance(status, int)
        said = repr([value for _, value in rest])
        is_redirect = 300 <= status < 400
        named = words_in(self._catalogue, door.scope)
        own = [step for step in case.parts[:-1] if named & _classes_in(step)] or case.parts
        texts = (p.value for s in (*own, case.last_step) for p in nodes.walk(s) if not p.children)
        data = [each for each in texts if type(each) is str and each[:1].isalnum() and each[3:]]
        is_page = not is_redirect and "<form" in said
        return Reply(
            status < 400 and not (is_redirect and web.LEADS_TO_LOGIN.search(said)),
            not (is_redirect if door.pattern.startswith("get ") else is_page),
            is_redirect or any(each in said for each in data),
            status,
            frozenset(run.trail[run.acted_at :]),
        )


def _classes_in(step: Node) -> set[str]:
    """The names of those that it makes a row of, and not of those behind its fixtures."""
    calls = (part for part in nodes.walk(step) if part.kind == nodes.CALL and part.arguments)
    references = (each.children[0] for each in calls if each.children[0].kind == nodes.REF)
    return {each.value.partition(":")[2].partition(".")[0] for each in references}
