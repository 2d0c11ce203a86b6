"""Shrinks the inputs on which two versions differ, and says how they do."""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic

from ..execution.comparing import ComparingExecutor
from ..execution.executor import FUEL
from ..instrument.goals import mask_of
from ..search.link import DIFFERENCE, DOUBTFUL, Discovery, Finding
from ..search.ranking import Ranking
from ..search.sites import View, conforms
from ..subject.catalogue import Catalogue
from ..testcase.nodes import COLLABORATORS, Node
from .drafting import Drafter
from .steadying import for_finding

MAX_SHOWN = 300  # characters of one value


def compare_as_users_would(executor: ComparingExecutor, catalogue: Catalogue) -> None:
    """A refactoring may change whatever only an unclean case can see."""
    ranking = Ranking(catalogue)

    def is_meant(case: Node) -> bool:
        sites = View(case, catalogue, meant=True).sites
        return all(site.hint and conforms(site.node, site.hint) for site in sites)

    def counts(case: Node) -> bool:
        smell, _, rung, _ = ranking.rank(case)
        return smell <= DOUBTFUL and rung < COLLABORATORS

    executor.is_meant = is_meant
    if not all(target.private for target in catalogue.targets):
        executor.counts = counts


def differences(drafter: Drafter, found: list[Discovery], deadline: float) -> Iterator[Finding]:
    executor = drafter.executor
    assert isinstance(executor, ComparingExecutor)
    for index, discovery in enumerate(found):
        wanted = mask_of(discovery.goals)

        def holds(case: Node, wanted: int = wanted) -> bool:
            run = drafter.run(case, fuel=FUEL)
            return bool(run.mask & wanted) and run.step == len(case.children) - 1

        until = monotonic() + (deadline - monotonic()) / (len(found) - index)
        case = drafter.shrink(discovery.case, holds, until)
        if drafter.run(case, fuel=FUEL).mask & wanted or drafter.run(case).mask & wanted:
            old, new = executor.latest
            aspects = [each for each in {**old, **new} if old.get(each) != new.get(each)]
            sides = (_said(side, aspects) for side in (old, new))
            goal = executor.subject.goals.items[discovery.goals[0]]
            case = for_finding(case, executor)
            yield Finding(
                case, goal.scope, "old: {}\nnew: {}".format(*sides), goal.line, DIFFERENCE
            )


def _said(behaviour: dict[str, str], aspects: list[str]) -> str:
    shown = [each for each in aspects if each in behaviour]
    # After an exception on one side, the other's state says nothing more.
    shown = shown[:1] if len(shown) < len(aspects) else shown
    return "; ".join(f"{each} {behaviour[each][:MAX_SHOWN]}".strip() for each in shown)
