"""The population's invariants, on the goals of a real snippet."""

from random import Random

import pytest
from snippet import loaded

from covsearch.instrument.dependence import controllers
from covsearch.instrument.goals import LINE, mask_of
from covsearch.search.ranking import Ranking
from covsearch.search.running.population import PREFERRED, Individual, Population
from covsearch.testcase import nodes

SOURCE = """
    def grade(score, bonus):
        if score > 90:
            if bonus == 7:
                return "top"
            return "high"
        return "low"
"""


class Bench:
    def __init__(self, catalogue, executor):
        self.catalogue, self.executor = catalogue, executor
        self.goals = goals = catalogue.subject.goals
        wanted = mask_of(range(len(goals.items)))
        self.population = Population(goals, controllers(goals), wanted, Random(0))
        self.population.cover(catalogue.subject.covered_at_import)

    def line(self, number):
        items = enumerate(self.goals.items)
        return next(i for i, goal in items if goal.kind == LINE and goal.line == number)

    def outcome(self, number):
        items = enumerate(self.goals.items)
        return next(i for i, goal in items if goal.line == number and goal.outcome is True)

    def offer(self, *values):
        call = nodes.call(nodes.ref("subject", "grade"), *map(nodes.const, values))
        case = nodes.case([nodes.let(None, call)])
        run, population = self.executor.run(case), self.population
        individual = Individual(case, run, Ranking(self.catalogue).rank(case), "test", 1, 0)
        population.cover(run.mask)
        fitness = population.fitness(run)
        population.keep(individual, population.preferring(fitness), fitness)
        population.archive_if_better(individual)
        population.refresh()
        return individual


@pytest.fixture
def bench():
    with loaded(SOURCE) as tools:
        yield Bench(*tools)


def test_a_goal_is_current_only_once_the_branch_above_it_is_taken(bench):
    bench.offer(10, 0)
    assert bench.outcome(2) in bench.population.current
    assert bench.outcome(3) not in bench.population.current

    bench.offer(95, 0)
    assert bench.outcome(2) not in bench.population.current
    assert bench.outcome(3) in bench.population.current


def test_a_niche_keeps_the_closest_few_in_order_until_its_goal_is_covered(bench):
    scores = Random(1).sample(range(60, 90), 20)
    offered = {score: bench.offer(score, 0) for score in scores}

    niche = [each for _, each in bench.population.niches[bench.outcome(2)]]
    assert niche == [offered[score] for score in sorted(scores, reverse=True)[:PREFERRED]]

    bench.offer(91, 0)
    assert bench.outcome(2) not in bench.population.niches


def test_the_archive_changes_only_for_a_lower_rank(bench):
    bench.offer(95, "a long text that takes some time to read")
    short = bench.offer(95, 1)
    bench.offer(96, 2)

    assert bench.population.archive[bench.line(5)] is short


def test_a_copy_goes_its_own_way(bench):
    bench.offer(10, 0)
    other = bench.population.copy()
    bench.offer(95, 7)

    assert other.is_missing(bench.line(4))
    assert not bench.population.is_missing(bench.line(4))
    assert bench.outcome(2) in other.niches
