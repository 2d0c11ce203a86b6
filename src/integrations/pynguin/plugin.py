"""Inside Pynguin: notice its plateaus, and add the seeds on offer to its population."""

from __future__ import annotations

import logging
from time import monotonic
from typing import Any

import libcst
from pynguin import configuration
from pynguin.ga.algorithms.dynamosaalgorithm import DynaMOSAAlgorithm
from pynguin.ga.algorithms.mosaalgorithm import MOSAAlgorithm
from pynguin.ga.testcasechromosome import TestCaseChromosome
from pynguin.large_language_model.parsing.deserializer import CstStatementDeserializer
from pynguin.testcase.testcase import TestCase

from .mailbox import Finished, Injected, Mailbox, Offer, Plateau

# Either makes a plateau: with local search, one generation can take five seconds.
PLATEAU_GENERATIONS = 10
PLATEAU_SECONDS = 1.0

_LOGGER = logging.getLogger("covsearch")


def is_supported(algorithm: object) -> bool:
    return isinstance(algorithm, DynaMOSAAlgorithm | MOSAAlgorithm)


class Plugin:
    """One of Pynguin's search observers. It never waits for a seed."""

    def __init__(self, algorithm: Any, mailbox: Mailbox) -> None:
        self._algorithm = algorithm
        self._mailbox = mailbox
        self._subject = algorithm.executor.subject_properties
        self._injected: set[str] = set()
        self._told: set[int] | None = None
        self._covered = self._idle = 0
        self._gained_at = monotonic()

    def before_search_start(self, start_time_ns: int) -> None: ...

    def before_first_search_iteration(self, initial: object) -> None:
        self._restart_clock()

    def after_search_iteration(self, best: object) -> None:
        if isinstance(self._algorithm, MOSAAlgorithm):
            # It keeps whatever size it finds, and has just ranked the last seeds with the rest.
            size = configuration.configuration.search_algorithm.population
            del self._algorithm._population[size:]
        if self._count_covered() > self._covered:
            self._restart_clock()
            return
        self._idle += 1
        if self._idle >= PLATEAU_GENERATIONS or monotonic() - self._gained_at >= PLATEAU_SECONDS:
            self._at_plateau()
            self._restart_clock()

    def after_search_finish(self) -> None:
        """The rest go in last: Pynguin prefers them where its own test for a goal raises."""
        self._mailbox.tell(Finished())
        if self._uncovered_lines():
            self._inject(self._mailbox.offers())

    def _restart_clock(self) -> None:
        self._covered, self._idle, self._gained_at = self._count_covered(), 0, monotonic()

    def _count_covered(self) -> int:
        return len(self._algorithm.archive.covered_goals)

    def _at_plateau(self) -> None:
        lines = self._uncovered_lines()
        if lines != self._told:
            self._told = lines
            self._mailbox.tell(Plateau(sorted(lines)))
        self._inject([offer for offer in self._mailbox.offers() if lines.intersection(offer.lines)])

    def _uncovered_lines(self) -> set[int]:
        subject, covered = self._subject, self._algorithm.archive.covered_goals
        lines = set()
        for fitness in self._algorithm.test_case_fitness_functions:
            if fitness in covered:
                continue
            goal = fitness.goal
            if hasattr(goal, "predicate_id"):
                lines.add(subject.existing_predicates[goal.predicate_id].line_no)
            elif hasattr(goal, "line_id"):
                lines.add(subject.existing_lines[goal.line_id].line_number)
            else:
                code = subject.existing_code_objects[goal.code_object_id].code_object
                lines.update(line for _, _, line in code.co_lines())
        return {line for line in lines if isinstance(line, int)}

    def _inject(self, offers: list[Offer]) -> None:
        sources = [offer.source for offer in offers if offer.source not in self._injected]
        if not sources:
            return
        self._injected.update(sources)
        algorithm, before = self._algorithm, self._count_covered()
        tests = self._parsed(sources)
        if isinstance(algorithm, DynaMOSAAlgorithm):
            algorithm.integrate_external_test_cases(tests)
        else:
            chromosomes = [TestCaseChromosome(test, algorithm.test_factory) for test in tests]
            for chromosome in chromosomes:
                for fitness in algorithm.test_case_fitness_functions:
                    chromosome.add_fitness_function(fitness)
            algorithm._population.extend(chromosomes)
            algorithm.archive.update(chromosomes)
        gained = self._count_covered() - before
        _LOGGER.info("covsearch injected %d seeds, which covered %d goals", len(tests), gained)
        self._mailbox.tell(Injected(len(tests), gained))

    def _parsed(self, sources: list[str]) -> list[TestCase]:
        tests = []
        # Reading a seed imports what it names, which may call the module under test.
        with self._subject.instrumentation_tracer.temporarily_disable():
            reader = CstStatementDeserializer(self._algorithm.test_cluster, create_assertions=False)
            for source in sources:
                try:
                    test = reader.deserialize_function(libcst.parse_statement(source)).test_case
                except Exception as error:  # one seed must not cost the user the whole run
                    _LOGGER.debug("Pynguin cannot read a seed (%r):\n%s", error, source)
                    continue
                if test.size():
                    tests.append(test)
        return tests
