"""Inside the sandbox: from the known calls of one callable to its plan."""

from __future__ import annotations

from collections.abc import Coroutine, Iterator, Sequence
from io import IOBase
from operator import attrgetter
from random import Random
from time import monotonic

from ...execution.executor import Executor
from ...instrument.goals import OPERAND, mask_of
from ...subject.catalogue import CONSTRUCTOR, Catalogue, Routine
from ...subject.references import literal, resolve
from ...testcase import nodes
from ...testcase.nodes import Node
from . import shapes
from .callees import Bound, boundary_use, make_callee, name_of
from .design import FEWEST_DRAWS, Designer, Example, covering, domain
from .gathering import enriched, misfits
from .plan import Plan
from .properties import Checker
from .sampling import Sampler
from .texts import usable_patterns
from .trials import ACCEPTED, BROKEN, REJECTED, Trial, Trials
from .widening import Widener

# When each stage must end, as a share of the callable's time.
VALID_SHARE, INVALID_SHARE, SURVEY_SHARE = 0.45, 0.55, 0.65
SURVEY_DRAWS = 1000  # ten times what one run of the written test makes
MOST_CALLS = 200
MOST_FIELDS = 4  # of a result, in a table
MOST_EXAMPLES = 20  # decorators on one test


class NoStrategy(Exception):
    """The message says why."""


class Study:
    def __init__(
        self, routine: Routine, catalogue: Catalogue, executor: Executor, seed: int, seconds: float
    ) -> None:
        self._routine = routine
        self._catalogue = catalogue
        self._executor = executor
        self._sampler = Sampler(Random(seed), catalogue.constants)
        self._began, self._seconds = monotonic(), seconds
        name = name_of(routine)
        goals = [
            (i, g.scope) for i, g in enumerate(catalogue.subject.goals.items) if g[0] != OPERAND
        ]
        self._goals = mask_of(index for index, _ in goals)
        scopes = {routine.scope, f"{name}.__init__", f"{name}.__post_init__"}
        self._own = mask_of(i for i, scope in goals if scope.partition(".<locals>")[0] in scopes)

    def plan(self, calls: Sequence[Bound], proposed: Sequence[str], cautious: bool) -> Plan:
        trials, examples = self._examples(calls)
        accepted = [each for each in examples if each.trial.verdict == ACCEPTED]
        rejected = [each for each in examples if each.trial.verdict == REJECTED]
        if not accepted:
            raise NoStrategy(trials.hazard or "no input that it accepts was found")
        designer = Designer(trials, self._wideners(cautious), self._own, self._goals)
        self._allow(trials, VALID_SHARE)
        alternatives = designer.alternatives(accepted, ACCEPTED)
        self._allow(trials, INVALID_SHARE)
        reached = 0
        for alternative in alternatives:
            reached |= alternative.usual | alternative.wanted
        invalid = [each.row for each in designer.alternatives(rejected, REJECTED, reached)]
        self._allow(trials, SURVEY_SHARE)
        valid, seen = self._survey(trials, [each.row for each in alternatives])
        if all(map(shapes.is_exact, valid)):
            raise NoStrategy(trials.hazard or "its inputs could not be generalised")
        invalid = self._survey(trials, invalid)[0]
        kept = covering(accepted, self._goals, MOST_EXAMPLES)
        untestable = trials.hazard or self._static_hazard([*valid, *invalid, *kept])
        checker = Checker(trials, self._catalogue, shapes.one_of(valid), kept)
        self._allow(trials, 1)
        returned = [t for t in (*seen, *(each.trial for each in accepted)) if t.verdict == ACCEPTED]
        properties = [] if untestable else checker.properties(returned, proposed)
        variables, refused = trials.callee.variables, covering(rejected, self._goals, MOST_EXAMPLES)
        viewed, results = _results_of(trials, kept)
        return Plan(
            name=name_of(self._routine),
            variables=variables,
            call=trials.callee.call(),
            valid=domain(valid, variables),
            invalid=domain(invalid, variables) if invalid else None,
            examples=kept,
            results=results,
            viewed=viewed,
            refused=tuple((row, error) for row in refused if (error := trials.run(row).error)),
            errors=_outermost(list(trials.errors)),
            properties=tuple(properties),
            counterexamples=tuple(checker.counterexamples),
            accepted=sum(trial.verdict == ACCEPTED for trial in seen) / len(seen),
            untestable=untestable,
        )

    def _allow(self, trials: Trials, share: float) -> None:
        trials.deadline = self._began + share * self._seconds

    def _examples(self, calls: Sequence[Bound]) -> tuple[Trials, list[Example]]:
        if not calls:
            raise NoStrategy("no call of it with plain or constructed values was found")
        calls = [*calls[:MOST_CALLS], *enriched(self._routine, calls)]
        callee = make_callee(self._routine, calls, vars(self._catalogue.subject.module))
        rows = shapes.unique(filter(None, map(callee.row, calls))) if callee.slots else []
        trials = Trials(callee, self._catalogue, self._executor, self._sampler)
        results = [trials.run(row) for row in rows]
        if wrapper := _wrapper([each.result for each in results if each.verdict == ACCEPTED]):
            trials.callee = callee._replace(wrapper=wrapper)
            results = [trials.run(row) for row in rows]
        # A method of the same name in another class runs none of this one's lines.
        pairs = zip(rows, results, strict=True)
        examples = [Example(*pair) for pair in pairs if pair[1].mask & self._own]
        reached = 0
        for example in examples:
            reached |= example.trial.mask
        accepted = [each.row for each in examples if each.trial.verdict == ACCEPTED]
        for row in misfits(accepted[0]) if accepted else ():
            trial = trials.run(row)
            if trial.verdict == REJECTED and trial.mask & self._own & ~reached:
                examples.append(Example(row, trial))
                reached |= trial.mask
        return trials, examples

    def _wideners(self, cautious: bool) -> list[Widener]:
        catalogue = self._catalogue
        constants = [*catalogue.facts(self._routine.scope).constants, *catalogue.constants]
        patterns = usable_patterns([*vars(catalogue.subject.module).values(), *constants])
        levels = (True,) if cautious else (False, False, True)
        return [Widener(constants, patterns, level) for level in levels]

    def _survey(self, trials: Trials, rows: list[Node]) -> tuple[list[Node], list[Trial]]:
        """The alternatives that survive a last, longer look, and what their draws did."""
        kept, seen = [], []
        for row in rows:
            results = []
            count = 1 if shapes.is_exact(row) else max(SURVEY_DRAWS // len(rows), FEWEST_DRAWS)
            for _, trial in trials.draws(row, count):
                results.append(trial)
                if trial.verdict == BROKEN or (len(results) >= FEWEST_DRAWS and trials.is_late):
                    break
            if results[-1].verdict != BROKEN:
                kept.append(row)
                seen += results
        return kept, seen

    def _static_hazard(self, rows: Sequence[Node]) -> str:
        prefix = f"{self._catalogue.subject.name}:"
        built = {
            part.value.removeprefix(prefix)
            for row in rows
            for part in nodes.walk(row)
            if part.kind == nodes.REF and part.value.startswith(prefix)
        }
        used = boundary_use(self._catalogue, [self._routine.scope, *sorted(built)])
        return used and f"it may call {used}"


def _results_of(
    trials: Trials, rows: Sequence[Node]
) -> tuple[tuple[str, ...], tuple[Node | None, ...]]:
    """Those that are the same each time. Of objects, the attributes that are named first."""
    pairs = [[trials.run(row).result for _ in range(2)] for row in rows]
    is_made = trials.callee.routine.form == CONSTRUCTOR  # it would only read its arguments back
    viewed = () if is_made else _telling_fields([first for first, _ in pairs])
    view = attrgetter(*viewed) if viewed else lambda result: result
    spelt = ([literal(view(each)) for each in pair] for pair in pairs)
    results = [first if first == second else None for first, second in spelt]
    has_result = any(each not in (None, nodes.NONE) for each in results)
    return viewed, tuple(each if has_result else None for each in results)


def _telling_fields(results: Sequence[object]) -> tuple[str, ...]:
    """Public ones that every result has and that can be spelt, the most varied first."""
    if any(map(literal, results)):
        return ()
    held = [getattr(each, "__dict__", {}) for each in results]
    names = [n for n in held[0] if n[0] != "_" and all(n in h and literal(h[n]) for h in held)]
    names.sort(key=lambda name: -len({repr(each[name]) for each in held}))
    return tuple(names[:MOST_FIELDS])


def _wrapper(results: Sequence[object]) -> str:
    """What makes the results run, if all are lazy."""
    if results and all(isinstance(each, Coroutine) for each in results):
        return "asyncio:run"
    is_lazy = all(isinstance(each, Iterator) and not isinstance(each, IOBase) for each in results)
    return "builtins:list" if results and is_lazy else ""


def _outermost(errors: list[str]) -> tuple[str, ...]:
    classes = {error: resolve(error) for error in sorted(errors)}
    return tuple(
        error
        for error, kind in classes.items()
        if not any(base in classes.values() for base in kind.__mro__[1:])
    )
