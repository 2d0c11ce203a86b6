"""Varies authored tests towards missed branches, surviving mutants and new behaviour."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from mmap import mmap
from random import Random
from typing import NamedTuple

from ..instrument.goals import LINE
from ..suite.naming.phrases import words
from .edits import Clues, Editor
from .finishing import Finisher, Gain, is_odd, kind_of
from .messages import SHOWN, SURVIVED, Baseline, Departed, Order, Variant
from .parents import Parent, Parents
from .rivalry import Rivalry
from .scoring import turns_of
from .scripts import HELPED, LOOK, Steps, without_idle_cells
from .stage import Outcome
from .trials import Script, Trials, is_request
from .writing import action_of

BURST = 8  # variants of one script in a row, which share its wider fixtures
MAX_EDITS = 4  # with more, a variant is no longer its author's test
MAX_GROUP = 12  # mutants that are switched on together, to see whether any of them shows
MAX_NOVEL = 3  # variants of one function that are kept for new behaviour alone
MAX_SCRIPTS_OF_A_TEST = 12
MAX_POOL = 4000
QUICK_SECONDS = 0.01  # a test that takes longer is read a script at a time, as aims call for it
SLOW_SECONDS = 0.2  # a test that takes longer is bred from only if no quicker one will do
EXPLORING_SHARE = 0.2  # of the bursts, which have no aim
ORDINARY_BURSTS = 4  # at one aim, before values that mean nothing are tried too
ENOUGH_BURSTS = 40  # at one aim, after which it is given up
NEAR_LINES = 6  # before and after an aim, whose comparisons and constants are clues


class Aim(NamedTuple):
    mutant: int | None = None
    goal: int | None = None
    is_changed: bool = False  # the goal is a line at which another version might differ


class Breeder:
    """A goal, a mutant or a behaviour is the gain of one variant only: the first to show it."""

    def __init__(
        self,
        trials: Trials,
        order: Order,
        tests: Sequence[Baseline],
        verdicts_of_mutants: mmap,
        earlier: Sequence[Variant],
        rng: Random,
        rivalry: Rivalry | None = None,
    ) -> None:
        """`earlier` are the variants of a fork that has died."""
        stage = self._stage = trials.stage
        self._trials, self._in_time, self._order, self._rng = trials, trials.in_time, order, rng
        self._verdicts, self._goals = verdicts_of_mutants, stage.subject.goals
        self._own_names, self._rivalry = stage.own_names, rivalry
        self._parents = Parents(stage)
        self._editor = Editor(rng, stage.project.has_module, self._own_names)
        self._finisher = Finisher(trials, self._own_names)
        parents = {*order.parents} - {*order.leaning}
        self._unread = [test for test in tests if not test.is_ours or test.function in parents]
        self._waiting: dict[int, list[Steps]] = {}  # each test's scripts that have not been run
        self._pool: list[Script] = []
        self._tried: set[int] = set()
        self._bursts: Counter[Aim] = Counter()
        self._closest: dict[int, float] = {}
        # These have only an odd test, which is not written, so an ordinary one is still sought.
        self._oddly_killed = {mutant for each in earlier if each.is_odd for mutant in each.kills}
        self._novel = Counter(each.action for each in earlier if not (each.goals or each.kills))
        # Beside an owner's tests, those of our file that have a parent were bred by an earlier run.
        self._written = [name.rpartition("::")[2] for name in order.parents if order.paths]
        self._crashes = {(each.line, each.is_request) for each in earlier if each.error}
        self._covered = {
            *order.known_goals,
            *(goal for test in tests for goal in test.goals),
            *(goal for variant in earlier for goal in variant.goals),
        }
        self._turns = {turn for test in tests for turn in test.turns}
        self._kinds: set[str] = set()
        lines = order.lines
        self._wanted = {
            number
            for number, goal in enumerate(self._goals.items)
            if goal.counted and goal.scope and (lines is None or goal.line in lines)
        }
        self._line_goals = {
            line: number
            for number, goal in enumerate(self._goals.items)
            if goal.kind == LINE
            for line in range(goal.line, goal.end_line + 1)
        }
        self._constants: dict[int, list[object]] = {}
        for part in ast.walk(stage.subject.tree):
            if isinstance(part, ast.Constant) and len(repr(part.value)) < 30:
                self._constants.setdefault(part.lineno, []).append(part.value)

    def breed(self) -> Iterator[Variant | Departed]:
        in_time, idle = self._in_time, 0
        while in_time() and (self._unread or self._pool):
            aims = [aim for aim in self._aims() if self._bursts[aim] < ENOUGH_BURSTS]
            if self._rivalry:
                changed = sorted(self._rivalry.goals & self._covered)
                aims = [*aims, *(Aim(goal=goal, is_changed=True) for goal in changed)] * bool(
                    self._rivalry.goals
                )
            is_exploring = self._order.explores and self._rng.random() < EXPLORING_SHARE
            if not aims:
                idle += 1
                if (
                    idle > ENOUGH_BURSTS + 2 * len(self._unread) + len(self._pool)
                    or not self._order.explores
                ):
                    return
            aims.sort(key=lambda aim: (self._bursts[aim], self._rng.random()))
            for aim in (
                [Aim()] * max(1, len(aims[:20]) // 4) if is_exploring or not aims else aims[:20]
            ):
                yield from self._pursue(aim) if in_time() and self._is_open(aim) else ()

    def _aims(self) -> list[Aim]:
        after, covered = self._goals.after, self._covered
        goals = [g for g in sorted(self._wanted - covered) if not covered.isdisjoint(after[g])]
        mutants = [m for m, verdict in enumerate(self._verdicts[:]) if verdict == SURVIVED]
        reached = (m for m in mutants if self._line_goal(m) in covered or self._is_data(m))
        return [*(Aim(goal=goal) for goal in goals), *map(Aim, reached)]

    def _is_open(self, aim: Aim) -> bool:
        return (aim.is_changed or aim.goal not in self._covered) and (
            aim.mutant is None or self._survives(aim.mutant)
        )

    def _pursue(self, aim: Aim) -> Iterator[Variant | Departed]:
        self._bursts[aim] += 1
        scripts = [
            each for each in self._pool if self._leads_to(aim, each.mutants, each.outcome.goals)
        ]
        unread = [test for test in self._unread if self._leads_to(aim, test.mutants, test.goals)]
        quick = [test for test in unread if test.seconds < SLOW_SECONDS] or unread
        if unread and (not scripts or self._rng.random() < _reading_share(quick)):
            before = len(self._pool)
            yield from self._read(self._rng.choice(quick), aim)
            scripts = [
                s for s in self._pool[before:] if self._leads_to(aim, s.mutants, s.outcome.goals)
            ] or scripts
        elif not scripts:
            self._bursts[aim] += ENOUGH_BURSTS // 4
        if not (scripts := [each for each in scripts if each.edits < MAX_EDITS]):
            return
        script = min(self._rng.choices(scripts, k=2), key=lambda each: self._cost(each, aim))
        clues = self._clues(script, aim)
        for _ in range(BURST):
            steps = self._editor.vary(script.steps, script.parent.stock, clues, aim == Aim())
            if steps and aim != Aim() and self._rng.random() < 0.3:
                steps = self._editor.vary(steps, script.parent.stock, clues) or steps
            if steps and is_odd(steps) and not self._may_be_odd(aim):
                continue
            if steps and self._in_time() and self._is_untried(script.parent, steps):
                yield from self._try(script.parent, steps, script.mutants, aim)

    def _may_be_odd(self, aim: Aim) -> bool:
        is_wanted = aim != Aim() and aim.mutant not in self._oddly_killed
        return is_wanted and self._bursts[aim] > ORDINARY_BURSTS

    def _leads_to(self, aim: Aim, mutants: Collection[int], goals: Collection[int]) -> bool:
        if aim.goal is not None:
            return any(goal in goals for goal in self._before(aim))
        return aim.mutant is None or aim.mutant in mutants

    def _before(self, aim: Aim) -> tuple[int, ...]:
        """The goals, any of which puts a script next to it."""
        if aim.goal is None:
            return ()
        return (aim.goal,) if aim.is_changed else self._goals.after[aim.goal]

    def _cost(self, script: Script, aim: Aim) -> tuple[float, int]:
        distance = script.outcome.distances.get(aim.goal or -1, 0)
        flaws = bool(script.outcome.error) + 3 * is_odd(script.steps)
        return distance, script.edits * 2 + len(script.steps) + 3 * flaws

    def _clues(self, script: Script, aim: Aim) -> Clues:
        log = script.outcome.log
        if aim.goal is not None:
            line = self._goals.items[aim.goal].line
        elif aim.mutant is not None and not self._is_data(aim.mutant):
            line = self._stage.switch.mutants[aim.mutant].line
        else:
            line = self._rng.choice(log)[1] if log else 0
        near = range(line - NEAR_LINES, line + 2)
        constants = [each for n in (*near, line, line) for each in self._constants.get(n, ())]
        if aim.mutant is not None and (variant := self._stage.switch.mutants[aim.mutant].variant):
            constants += [variant.lost] * 8 * (variant.lost is not None)
        entries = [each for each in log if each[1] == line] * 3 + [e for e in log if e[1] in near]
        goal = self._line_goals.get(line)
        step = None if goal is None or aim == Aim() else script.outcome.first_step_at(goal)
        return Clues(script.outcome.types, entries or log, constants, step)

    def _read(self, test: Baseline, aim: Aim) -> Iterator[Variant | Departed]:
        """Its scripts join the pool. Often one of them shows a mutant, and lacked only a check."""
        if not (parent := self._parents.read(test)):
            self._unread.remove(test)
            return
        if test.item not in self._waiting:
            chosen = self._rng.sample(
                parent.scripts, min(len(parent.scripts), MAX_SCRIPTS_OF_A_TEST)
            )
            self._waiting[test.item] = sorted(chosen, key=len, reverse=True)
        waiting = self._waiting[test.item]
        for steps in self._next_scripts(parent, waiting, aim):
            lean = (*(s for s in steps[:-1] if s.kind not in (LOOK, HELPED)), steps[-1])
            lean = without_idle_cells(lean)
            if lean != steps and self._result(parent, lean) == self._result(parent, steps):
                steps = lean
            if self._in_time() and self._is_untried(parent, steps):
                yield from self._try(parent, steps, set(test.mutants), aim)

    def _next_scripts(self, parent: Parent, waiting: list[Steps], aim: Aim) -> Iterator[Steps]:
        """All of a quick test's. Of a slow one's, only the shortest that leads to the aim."""
        is_quick = parent.test.seconds < QUICK_SECONDS
        goals = self._before(aim)
        goals = goals if aim.mutant is None else (self._line_goal(aim.mutant) or 0,)
        for steps in waiting[::-1] if self._in_time() else ():
            if (
                is_quick
                or not any(goals)
                or not self._trials.run(parent, steps).outcome.goals.isdisjoint(goals)
            ):
                waiting.remove(steps)
                yield steps
                if not is_quick:
                    break
        if not waiting:
            self._unread.remove(parent.test)

    def _result(self, parent: Parent, steps: Steps) -> tuple[object, ...]:
        outcome = self._trials.run(parent, steps).outcome
        last = [(place, value) for (n, place), value in outcome.facts.items() if n == outcome.step]
        return type(outcome.error), *last

    def _try(
        self, parent: Parent, steps: Steps, reached: set[int], aim: Aim
    ) -> Iterator[Variant | Departed]:
        script = self._trials.run(parent, steps)
        outcome = script.outcome
        if self._rivalry:
            yield from self._rivalry.of_script(script, self._finisher)
        if outcome.error:
            steps = script.steps = without_idle_cells(steps[: outcome.step + 1])
            outcome.step = len(steps) - 1
        if not self._trials.is_sound(script):
            yield from self._crash(script)
            return
        is_new = not script.edits
        fresh = outcome.goals - self._covered
        turns, kind = turns_of(outcome.trail) - self._turns, kind_of(steps, outcome)
        is_closer = self._note_distances(outcome)
        if is_new or fresh or turns or is_closer:
            self._join_pool(script)
            reached = script.mutants
        is_novel = bool(turns or kind not in self._kinds) and script.edits == 1
        is_novel = is_novel and aim == Aim() and (not outcome.error or kind not in self._kinds)
        self._kinds.update([kind] * is_new)
        gain = Gain(fresh & self._wanted, self._kills(script, reached, aim, is_new or bool(fresh)))
        if not (gain.goals or gain.kills):
            self._covered |= fresh - self._wanted
            if not (is_novel and self._may_explore(script)):
                self._turns |= turns
                return
            gain = Gain(turns=frozenset(sorted(turns)[:1]), kind="" if turns else kind)
        if variant := self._finished(script, gain):
            self._turns |= turns
            self._kinds.add(kind)
            yield variant._replace(novelty=len(turns) + bool(gain.kind))

    def _may_explore(self, script: Script) -> bool:
        lines, items = self._order.lines, self._goals.items
        is_wanted = lines is None or any(items[goal].line in lines for goal in script.outcome.goals)
        action = action_of(script.steps, self._own_names)
        start = "_".join(["test", *words(action), ""])
        written = sum(name.startswith(start) for name in self._written)
        has_room = self._novel[action] + written < MAX_NOVEL
        return self._order.explores and is_wanted and has_room and script.outcome.acts

    def _is_untried(self, parent: Parent, steps: Steps) -> bool:
        key = hash((parent.function, *(each.text for each in steps)))
        is_untried = key not in self._tried
        self._tried.add(key)
        return is_untried

    def _note_distances(self, outcome: Outcome) -> bool:
        closer = {
            goal: distance
            for goal, distance in outcome.distances.items()
            if goal not in self._covered and distance < self._closest.get(goal, float("inf"))
        }
        self._closest |= closer
        return bool(closer)

    def _join_pool(self, script: Script) -> None:
        if self._trials.study(script) and len(self._pool) < MAX_POOL:
            self._pool.append(script)

    def _kills(self, script: Script, reached: set[int], aim: Aim, are_all: bool) -> tuple[int, ...]:
        """Of the aim and a few others, or of all that it reaches."""
        goals = script.outcome.goals
        spent = self._oddly_killed if is_odd(script.steps) else ()
        alive = [m for m in sorted(reached) if self._survives(m) and m not in spent]
        alive = [m for m in alive if self._is_data(m) or self._line_goal(m) in goals]
        self._rng.shuffle(alive)
        alive.sort(key=lambda mutant: mutant != aim.mutant)
        found: list[int] = []
        while alive and self._in_time():
            # Of two mutants on one line, one would hide the other.
            lines = {self._stage.switch.mutants[mutant].line: mutant for mutant in reversed(alive)}
            group = sorted(lines.values(), key=alive.index)[:MAX_GROUP]
            found += self._trials.showing(script, group)
            alive = [each for each in alive if each not in group] if are_all or found else []
        return tuple(found)

    def _finished(self, script: Script, gain: Gain) -> Variant | None:
        if not (finished := self._finisher.finish(script, gain)):
            return None
        script, kills, _ = finished
        goals = sorted(script.outcome.goals & self._wanted - self._covered)
        variant = self._finisher.variant(finished, goals)
        if variant.is_odd and not goals:
            self._oddly_killed.update(kills)
            return variant
        for mutant in kills:
            self._verdicts[mutant] = SHOWN
        self._covered |= script.outcome.goals
        self._novel[variant.action] += not (kills or goals)
        self._join_pool(script)
        return variant

    def _crash(self, script: Script) -> Iterator[Variant | Departed]:
        """One plausible change to a passing test made the module itself fail."""
        if script.outcome.is_spoilt or script.edits != 1 or script.outcome.step < 0:
            return
        place = self._finisher.crash_line(script), is_request(script)  # which is better evidence
        if place[0] and place not in self._crashes:
            self._crashes.add(place)
            if variant := self._finisher.crash(script):
                yield variant

    def _survives(self, mutant: int) -> bool:
        return self._verdicts[mutant] == SURVIVED

    def _is_data(self, mutant: int) -> bool:
        return self._stage.switch.mutants[mutant].variant is not None

    def _line_goal(self, mutant: int) -> int | None:
        return self._line_goals.get(self._stage.switch.mutants[mutant].line)


def _reading_share(tests: Sequence[Baseline]) -> float:
    """How often to read a further test, and not vary a script that is at hand."""
    return 0.5 if min(test.seconds for test in tests) < QUICK_SECONDS else 0.15
