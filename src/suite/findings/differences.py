"""Shrinks the inputs on which two versions differ, and says how they do."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic
from typing import Any

from ...execution.comparing import ComparingExecutor, Differing
from ...execution.executor import FUEL
from ...execution.portraits import HOLE
from ...execution.witness import RAISES, RETURNS, Behaviour, Departure
from ...instrument.goals import ids_of, mask_of
from ...search.link import DOUBTFUL, Departed, Discovery
from ...search.ranking import Ranking
from ...search.sites import View, conforms
from ...subject.catalogue import Catalogue
from ...subject.hints import SCALAR
from ...subject.references import is_private
from ...testcase import nodes
from ...testcase.draft import Draft
from ...testcase.nodes import COLLABORATORS, Node
from ..checking.steadying import for_finding
from ..drafting import Drafter

MAX_SHOWN = 300  # characters of one value
RESULT = "result"


def compare_as_users_would(executor: ComparingExecutor, catalogue: Catalogue) -> None:
    """A refactoring may change whatever only an unclean case can see."""
    ranking = Ranking(catalogue)

    def is_meant(case: Node) -> bool:
        sites = View(case, catalogue, meant=True).sites
        return all(site.hint and conforms(site.node, site.hint) for site in sites)

    def counts(case: Node) -> bool:
        rank = ranking.rank(case)
        return rank.smell <= DOUBTFUL and rank.rung < COLLABORATORS

    def is_misuse(case: Node) -> bool:
        plain = (each for each in View(case, catalogue).sites if each.hint and each.name)
        return any(s.hint.kind == SCALAR and not conforms(s.node, s.hint) for s in plain if s.hint)

    executor.is_meant, executor.is_misuse = is_meant, is_misuse
    has_class = any(not is_private(cls.__name__) for cls in catalogue.classes)
    if has_class or not all(routine.private for routine in catalogue.routines):
        executor.counts = counts


def differences(drafter: Drafter, found: list[Discovery], deadline: float) -> Iterator[Departed]:
    executor = drafter.executor
    assert isinstance(executor, ComparingExecutor)
    causes = mask_of(n for n, each in executor.objectives.items() if isinstance(each, Differing))
    for index, discovery in enumerate(found):
        wanted, is_public = mask_of(discovery.goals), executor.counts(discovery.case)

        def holds(case: Node, wanted: int = wanted, is_public: bool = is_public) -> bool:
            run = drafter.run(case, fuel=FUEL)
            is_whole = run.step == len(case.parts) - 1 and executor.counts(case) >= is_public
            return bool(run.mask & wanted) and is_whole

        until = monotonic() + (deadline - monotonic()) / (len(found) - index)
        case = drafter.shrink(discovery.case, holds, until)
        mask = (drafter.run(case, fuel=FUEL).mask & causes) or (drafter.run(case).mask & causes)
        if mask and executor.latest:
            old, departure = executor.latest
            case = for_finding(case, executor)
            sides = _said(departure, departure.old), _said(departure, departure.new)
            test = _test_of(case, old, departure)
            yield Departed(case, list(ids_of(mask)), *sides, executor.counts(case), test)


def _said(departure: Departure, value: str) -> str:
    aspect, place = departure[:2]
    value = value[:MAX_SHOWN]
    if aspect == RETURNS and place != HOLE:
        return f"{place.replace(HOLE, RESULT)} is {value}"
    if " " in aspect or aspect in ("", RETURNS, RAISES, "prints", "warns", "writes"):
        return f"{aspect} {value}".strip()
    return f"leaves {place.replace(HOLE, aspect)} as {value}"


def _test_of(case: Node, old: Behaviour, departure: Departure) -> Draft | None:
    """One that expects what the old version does, if that can be spelt."""
    if RAISES in old.aspects and old.error:
        steps = nodes.with_children(case, case.parts[: old.step + 1])
        said = old.aspects[RAISES].text.partition("(")[2].removesuffix(")")
        return Draft("test", steps, raises=Node(nodes.REF, old.error), message=_value(said) or None)
    *first, last = case.parts
    aspect, place, expected, _ = departure
    if not aspect and RETURNS in old.aspects:  # the new version raises
        aspect, expected = RETURNS, old.aspects[RETURNS].text
    if aspect == RETURNS and last.kind == nodes.LET:
        aspect = last.value or RESULT
        last = last._replace(value=aspect)
    elif not any(step[:2] == (nodes.LET, aspect) for step in first):
        return None
    if _value(expected) is None and expected != "None":
        return None if departure.aspect else Draft("test", case)
    relation = "is" if expected in ("None", "True", "False") else "=="
    expected = f"pytest.approx({expected})" if type(_value(expected)) is float else expected
    check = f"assert {place.replace(HOLE, aspect)} {relation} {expected}"
    given = (nodes.ref("pytest"),) if "pytest." in check else ()
    step = Node(
        nodes.VERBATIM, check.replace("pytest.", f"{nodes.placeholder(0)}.", len(given)), given
    )
    return Draft("test", nodes.with_children(case, (*first, last, step)))


def _value(text: str) -> Any:
    with suppress(SyntaxError, ValueError, TypeError):
        return ast.literal_eval(text)
    return None
