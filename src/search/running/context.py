"""What the parts of one island share."""

from __future__ import annotations

from collections.abc import Callable, Container
from copy import copy
from random import Random
from typing import ParamSpec, TypeVar

from ...execution.executor import Executor
from ...execution.outcome import Abandoned
from ...execution.trace import Trace
from ...instrument.recorder import OutOfFuel
from ...subject.catalogue import Catalogue
from ...testcase import nodes
from ...testcase.nodes import Node
from ..editor import Editor
from ..inputs.values import Values
from ..judging.examples import examples_of
from ..judging.ordinariness import Ordinariness
from ..link import DOUBTFUL, Link, SearchSettings
from ..ranking import Ranking
from ..sites import View
from .aims import goals_for
from .population import Individual, Population
from .saturation import Discoveries

# What the subject's own objects may raise when an operator looks at them.
LOOKING_ERRORS = (Exception, SystemExit)

P = ParamSpec("P")
T = TypeVar("T")


class Context:
    """One population with its values, beside what both populations share."""

    def __init__(
        self,
        catalogue: Catalogue,
        executor: Executor,
        settings: SearchSettings,
        controllers: list[list[int]],
        link: Link,
    ) -> None:
        self.catalogue, self.executor = catalogue, executor
        self.settings, self.link = settings, link
        self.goals = catalogue.subject.goals
        self.rng = Random(settings.seed)
        self.aimed, wanted = goals_for(catalogue, settings)
        self.population = Population(self.goals, controllers, wanted, self.rng)
        self.values = Values(catalogue, self.rng, settings.without)
        self.ranking = Ranking(catalogue)
        self.ordinariness = Ordinariness(examples_of(catalogue))
        self.is_clean = settings.wants_clean  # whether its population holds only clean cases
        self.is_scaffold = False
        self.scaffolds: dict[int, Node] = {}  # for each unfinished goal, an unclean way to it
        self.examples: list[Node] = []  # tests of the project's other modules
        self.discoveries = Discoveries()
        # Constructors that are refused something once, and from then on answer from a cache.
        self.deceptive: set[str] = set()
        # With `via`, the only things that a test may call.
        self.via = [t for t in catalogue.routines if f"{t.scope}.".startswith(f"{settings.via}.")]

    def for_scaffold(self) -> Context:
        """That of a second population, which starts as this one is and may use any means."""
        other = copy(self)
        other.population, other.discoveries = self.population.copy(), Discoveries()
        other.values = self.values.apart()
        other.is_clean, other.is_scaffold, other.scaffolds = False, True, {}
        return other

    def with_values(self, values: Values) -> Context:
        other = copy(self)
        other.values = values
        return other

    def allows(self, case: Node) -> bool:
        return not self.is_clean or self.values.smells.of_case(case) <= DOUBTFUL

    def without(self, case: Node, makers: Container[str]) -> Node:
        """With a blank stand-in for each call of those."""
        may_fake = self.settings.highest_rung >= nodes.STAND_INS

        def swapped(node: Node) -> Node:
            if node.kind == nodes.CALL and node.callee.kind == nodes.REF:
                if node.callee.value in makers:
                    return Node(nodes.STANDIN) if may_fake else nodes.NONE
            return nodes.with_children(node, map(swapped, node.children)) if node.children else node

        return swapped(case) if makers else case

    def can(self, ability: str) -> bool:
        return ability not in self.settings.without

    def new_editor(self, case: Node, trace: Trace | None = None) -> Editor:
        return Editor(self.values, View(case, self.catalogue), trace)

    def editor(self, individual: Individual) -> Editor:
        if individual.editor is None:
            individual.editor = self.new_editor(individual.case)
        elif individual.editor.values is not self.values:  # it was made in an earlier stage
            individual.editor = Editor(self.values, individual.editor.view)
            individual.inspection = None
        return individual.editor


def safely(make: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T | None:
    """Edits handle the subject's live objects, which may raise anything when touched."""
    try:
        return make(*arguments, **options)
    except (OutOfFuel, Abandoned, *LOOKING_ERRORS):
        return None
