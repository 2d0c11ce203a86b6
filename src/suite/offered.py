"""Tests that a person or a model wrote and named. A good one goes into the file as it is."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from time import monotonic

from ..execution import outcome
from ..instrument.goals import ids_of
from ..search.link import DOCTEST, DOUBTFUL, Finding, Seed
from ..search.review import disagreements
from ..subject.evidence import definitions
from ..testcase import nodes
from ..testcase.nodes import Node
from .drafting import Drafter, Test
from .following import checks_a_value
from .observing.scene import CHANGED, Observation, key_of, operation
from .ordering import called
from .selection import Candidate

FEWEST_WORDS = 4  # of a name that says a behaviour; `test_parse_date` does not
MAX_PARTS = 14  # of a case; a longer one is only a source of values
MAX_OWN_CHECKS = 3  # that its author made of earlier steps


class Offered:
    def __init__(self, drafter: Drafter, seeds: Sequence[Seed], highest_rung: int) -> None:
        self._drafter, self._seeds = drafter, seeds
        self.left = [
            seed
            for seed in seeds
            if seed.name.count("_") >= FEWEST_WORDS - 1 and not seed.name[-1].isdigit()
            if (rank := drafter.ranking.rank(seed.case))[0] <= DOUBTFUL and rank[2] <= highest_rung
            if len(seed.case.children) <= MAX_PARTS
        ]

    def tests(self, candidates: list[Candidate], wanted: int, until: float) -> Iterator[Test]:
        """Each function's first, and those that reach a goal as cleanly as any other test."""
        drafter, used = self._drafter, set[str]()
        best = {goal: each.discovery.rank for each in candidates for goal in each.discovery.goals}
        everything = wanted
        for seed in self.left[:]:
            if monotonic() > until:
                return
            run, target = drafter.run(seed.case), called(drafter.catalogue, seed.case)
            smell, _, rung, _ = drafter.ranking.rank(seed.case)
            # A stand-in of its author's own making is as good as a real value of the search's.
            rank = smell, int(run.verdict == outcome.COMPLAINED), rung * (rung > nodes.STAND_INS)
            gains = any(rank <= best.get(goal, rank)[:3] for goal in ids_of(run.mask & wanted))
            scope = target.scope if target and run.error is None and run.mask & everything else ""
            is_first = bool(scope) and scope not in used and not rank[2]
            if (gains or is_first) and (test := self.described(seed, run.mask & wanted)):
                test.is_normal_use = is_first
                used.add(scope)
                wanted &= ~test.mask
                self.left.remove(seed)
                yield test

    def described(self, seed: Seed, required: int) -> Test | None:
        drafter = self._drafter
        test = drafter.describe(seed.case, required, drafter.ranking.rank(seed.case)[2])
        if test is None or not checks_a_value(test) or (test.error and not seed.raises):
            return None
        is_whole = len(test.source.children) == len(seed.case.children)
        if (
            is_whole
            and seed.raises == bool(test.error)
            and not disagreements(drafter.executor, seed)
        ):
            test.name = seed.name  # otherwise it may say what is not so
            _add_own_checks(test, seed)
        return test

    def findings(self, until: float) -> Iterator[Finding]:
        """Where the author expected another value, and the docstring has that value."""
        catalogue = self._drafter.catalogue
        functions = dict(definitions(catalogue.subject.tree))
        for seed in self._seeds:
            target = called(catalogue, seed.case)
            text = ast.get_docstring(functions[target.scope]) if target else None
            if not (target and text and seed.expected) or monotonic() > until:
                continue
            for each in disagreements(self._drafter.executor, seed):
                given = (
                    p.value for p in nodes.walk(seed.case.children[-1]) if p.kind == nodes.CONST
                )
                is_about_it = all(_says(text, repr(value)) for value in given) or not text.count(
                    ">>>"
                )
                if is_about_it and _says(text, each.expected) and not _says(text, each.actual):
                    value = dict(seed.expected)[each.place]
                    message = (
                        f"the docstring of {target.scope} has {each.expected}, not {each.actual}"
                    )
                    check = operation(each.place, "==", value)
                    yield Finding(
                        seed.case, "Docstring", message, target.line, DOCTEST, check=check
                    )


def _says(text: str, value: str) -> bool:
    bare = value.strip("'\"")
    return bool(bare and re.search(rf"(?<![\w.]){re.escape(bare)}(?!\w|\.\d)", text))


def _add_own_checks(test: Test, seed: Seed) -> None:
    """Its author knew what else matters. Running the case has shown that these hold."""
    last = nodes.var(seed.case.children[-1].value)
    made = {each.check.children[0] for each in test.checks if each.check.children}
    for place, value in seed.expected[-MAX_OWN_CHECKS:] if not test.error else ():
        if place not in made and last not in nodes.walk(place):
            check = operation(place, "is" if _is_singleton(value) else "==", value)
            test.checks.append(Observation(check, key_of(check), CHANGED))
            test.spare.append(test.checks[-1])


def _is_singleton(node: Node) -> bool:
    return node.kind == nodes.CONST and (node.value is None or type(node.value) is bool)
