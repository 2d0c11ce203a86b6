"""Varies authored tests towards missed branches, surviving mutants and new behaviour."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from mmap import mmap
from random import Random
from typing import NamedTuple

from ..execution import outcome as verdicts
from ..instrument.goals import LINE
from ..suite.phrases import words
from .edits import Clues, Editor
from .facts import HOLE
from .messages import SHOWN, SURVIVED, Baseline, Order, Variant
from .parents import Parent, Parents
from .scoring import limits_of, turns_of
from .scripts import CELL, DO, HELPED, LOOK, Step, Steps, step, without_idle_cells
from .sense import has_idle_step, is_edited_last, is_repeat, is_sensible, says_little
from .stage import STATE, Outcome, Stage
from .writing import Key, Writer, action_of

BURST = 8  # variants of one script in a row, which share its wider fixtures
MAX_EDITS = 4  # with more, a variant is no longer its author's test
MAX_GROUP = 12  # mutants that are switched on together, to see whether any of them shows
MAX_NOVEL = 3  # variants of one function that are kept for new behaviour alone
MAX_SCRIPTS_OF_A_TEST = 12
MAX_POOL = 4000
SLOW_SECONDS = 0.2  # a test that takes longer is bred from only if no quicker one will do
EXPLORING_SHARE = 0.2  # of the bursts, which have no aim
ENOUGH_BURSTS = 40  # at one aim, after which it is given up
NEAR_LINES = 6  # before and after an aim, whose comparisons and constants are clues


class Aim(NamedTuple):
    mutant: int | None = None
    goal: int | None = None


@dataclass(eq=False)
class Script:
    """One that may be varied. It ends well, or in an error that the project raises on purpose."""

    parent: Parent
    steps: Steps
    outcome: Outcome
    mutants: set[int] = field(default_factory=set)  # that it reaches

    @property
    def edits(self) -> int:
        return sum(each.edits for each in self.steps)


class Gain(NamedTuple):
    """Why a variant is worth writing. Shrinking keeps all of it."""

    goals: frozenset[int] = frozenset()
    kills: tuple[int, ...] = ()
    turns: frozenset[int] = frozenset()
    kind: str = ""  # of result


class Breeder:
    """A goal, a mutant or a behaviour is the gain of one variant only: the first to show it."""

    def __init__(
        self,
        stage: Stage,
        order: Order,
        tests: Sequence[Baseline],
        verdicts_of_mutants: mmap,
        earlier: Sequence[Variant],
        rng: Random,
    ) -> None:
        """`earlier` are the variants of a fork that has died."""
        self._stage, self._order, self._rng = stage, order, rng
        self._verdicts, self._goals = verdicts_of_mutants, stage.subject.goals
        self._own_names = {name for goal in self._goals.items for name in goal.scope.split(".")}
        self._parents = Parents(stage)
        self._editor = Editor(rng, stage.project.has_module, self._own_names)
        self._judge = verdicts.Judge(stage.subject.path, stage.project.has_file, "")
        parents = {*order.parents} - {*order.leaning}
        self._unread = [test for test in tests if not test.is_ours or test.function in parents]
        self._pool: list[Script] = []
        self._tried: set[int] = set()
        self._bursts: Counter[Aim] = Counter()
        self._closest: dict[int, float] = {}
        self._unsteady: set[str] = set()  # places whose value differs from run to run
        self._novel = Counter(each.action for each in earlier if not (each.goals or each.kills))
        # Beside an owner's tests, those of our file that have a parent were bred by an earlier run.
        self._written = [name.rpartition("::")[2] for name in order.parents if order.paths]
        self._crashes = {each.line for each in earlier if each.error}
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

    def breed(self, in_time: Callable[[], bool]) -> Iterator[Variant]:
        self._in_time, idle = in_time, 0
        while in_time() and (self._unread or self._pool):
            aims = [aim for aim in self._aims() if self._bursts[aim] < ENOUGH_BURSTS]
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
        return aim.goal not in self._covered and (aim.mutant is None or self._survives(aim.mutant))

    def _pursue(self, aim: Aim) -> Iterator[Variant]:
        self._bursts[aim] += 1
        scripts = [
            each for each in self._pool if self._leads_to(aim, each.mutants, each.outcome.goals)
        ]
        unread = [test for test in self._unread if self._leads_to(aim, test.mutants, test.goals)]
        if unread and (not scripts or self._rng.random() < 0.5):
            quick = [test for test in unread if test.seconds < SLOW_SECONDS] or unread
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
            if steps and self._in_time() and self._is_untried(script.parent, steps):
                yield from self._try(script.parent, steps, script.mutants, aim)

    def _leads_to(self, aim: Aim, mutants: Collection[int], goals: Collection[int]) -> bool:
        if aim.goal is not None:
            return any(goal in goals for goal in self._goals.after[aim.goal])
        return aim.mutant is None or aim.mutant in mutants

    def _cost(self, script: Script, aim: Aim) -> tuple[float, int]:
        distance = script.outcome.distances.get(aim.goal or -1, 0)
        return distance, script.edits * 2 + len(script.steps) + 3 * bool(script.outcome.error)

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
        return Clues(script.outcome.types, entries or log, constants)

    def _read(self, test: Baseline, aim: Aim) -> Iterator[Variant]:
        """Its scripts join the pool. Often one of them shows a mutant, and lacked only a check."""
        self._unread.remove(test)
        if not (parent := self._parents.read(test)):
            return
        scripts = parent.scripts
        for steps in self._rng.sample(scripts, min(len(scripts), MAX_SCRIPTS_OF_A_TEST)):
            lean = (*(s for s in steps[:-1] if s.kind not in (LOOK, HELPED)), steps[-1])
            lean = without_idle_cells(lean)
            if lean != steps and _result(self._run(parent, lean)) == _result(
                self._run(parent, steps)
            ):
                steps = lean
            if self._in_time() and self._is_untried(parent, steps):
                yield from self._try(parent, steps, set(test.mutants), aim)

    def _try(self, parent: Parent, steps: Steps, reached: set[int], aim: Aim) -> Iterator[Variant]:
        outcome = self._run(parent, steps)
        if outcome.error:
            steps = without_idle_cells(steps[: outcome.step + 1])
            outcome.step = len(steps) - 1
        script = Script(parent, steps, outcome)
        if not self._is_sound(steps, outcome):
            yield from self._crash(script)
            return
        is_new = not script.edits
        fresh = outcome.goals - self._covered
        turns, kind = turns_of(outcome.trail) - self._turns, _kind_of(steps, outcome)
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

    def _run(self, parent: Parent, steps: Steps, tracing: bool = False) -> Outcome:
        outcome = self._stage.variant(parent.item, steps, *limits_of(parent.test), tracing)
        if self._unsteady:
            outcome.facts = {k: v for k, v in outcome.facts.items() if k[1] not in self._unsteady}
        return outcome

    def _is_sound(self, steps: Steps, outcome: Outcome) -> bool:
        """Whether it makes a test: it checks something, and any error is a deliberate one."""
        if (
            outcome.is_spoilt
            or not steps
            or steps[-1].kind == CELL
            or outcome.step != len(steps) - 1
        ):
            return False
        if outcome.error is None:
            return steps[-1].kind == HELPED or bool(outcome.facts)
        is_deliberate = self._judge(outcome.error) == verdicts.RAISED
        is_named = type(outcome.error).__qualname__.isidentifier()
        return is_deliberate and is_named and not isinstance(outcome.error, AssertionError)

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
        parent, first = script.parent, script.outcome
        again = self._run(parent, script.steps, tracing=True)
        first.log = again.log
        if differing := {key[1] for key in _differences(first, again) if key[1] != HOLE}:
            self._unsteady |= differing
            first.facts = {k: v for k, v in first.facts.items() if k[1] not in differing}
        with self._stage.with_mutants() as reached:
            self._run(parent, script.steps)
        script.mutants = set(reached)
        if len(self._pool) < MAX_POOL and not _shows(first, again):
            self._pool.append(script)

    def _kills(self, script: Script, reached: set[int], aim: Aim, are_all: bool) -> tuple[int, ...]:
        """Of the aim and a few others, or of all that it reaches."""
        goals = script.outcome.goals
        alive = [m for m in sorted(reached) if self._survives(m)]
        alive = [m for m in alive if self._is_data(m) or self._line_goal(m) in goals]
        self._rng.shuffle(alive)
        alive.sort(key=lambda mutant: mutant != aim.mutant)
        found: list[int] = []
        while alive and self._in_time():
            # Of two mutants on one line, one would hide the other.
            lines = {self._stage.switch.mutants[mutant].line: mutant for mutant in reversed(alive)}
            group = sorted(lines.values(), key=alive.index)[:MAX_GROUP]
            found += self._showing(script, group)
            alive = [each for each in alive if each not in group] if are_all or found else []
        return tuple(found)

    def _showing(self, script: Script, mutants: Sequence[int]) -> list[int]:
        with self._stage.with_mutants(*mutants):
            if not _shows(script.outcome, self._run(script.parent, script.steps)):
                return []
        if len(mutants) == 1 or not self._in_time():
            return list(mutants[: len(mutants) == 1])
        half = len(mutants) // 2
        return self._showing(script, mutants[:half]) + self._showing(script, mutants[half:])

    def _finished(self, script: Script, gain: Gain) -> Variant | None:
        """Shrunk, and with the fewest checks that show its mutants."""
        if _shows(script.outcome, self._run(script.parent, script.steps)):
            return None  # it differs from itself
        if not is_sensible(script.steps, script.outcome, bool(gain.goals)):
            return None
        witnesses = gain._replace(kills=gain.kills[:2])
        script = self._shrunk(script, lambda each: self._keeps(each, witnesses))
        needed: list[Key] = []
        kills = []
        for mutant in gain.kills:
            with self._stage.with_mutants(mutant):
                other = self._run(script.parent, script.steps)
            keys = _differences(script.outcome, other)
            if _shows(script.outcome, other) and (
                len(needed) < 3 or not keys or {*keys} & {*needed}
            ):
                needed += [] if {*keys} & {*needed} else keys[:1]
                kills.append(mutant)
        if not needed and (effects := self._effects(script)) is not None:
            is_direct = is_edited_last(script.steps) and bool(kills or gain.goals)
            if not (effects or is_direct):
                return None
            needed = effects[:1]
        if not (kills or gain.goals or gain.turns or gain.kind) or not _checks(script, needed):
            return None
        if not (kills or gain.goals) and is_repeat(script.steps, script.outcome):
            return None
        if not needed and says_little(script.steps, script.outcome):
            return None
        states = (key[1] for key in needed if key[0] == STATE)
        if has_idle_step(script.steps, re.findall(r"\w+", " ".join(states))):
            return None
        for mutant in kills:
            self._verdicts[mutant] = SHOWN
        goals = sorted(script.outcome.goals & self._wanted - self._covered)
        self._covered |= script.outcome.goals
        self._novel[action_of(script.steps, self._own_names)] += not (kills or goals)
        self._join_pool(script)
        variant = self._variant(script, needed)
        return variant._replace(goals=goals, kills=kills, purpose=self._purpose(goals, kills))

    def _purpose(self, goals: Sequence[int], kills: Sequence[int]) -> str:
        """Beside a good suite a variant looks like a repeat, so it says what only it does."""
        source = self._stage.subject.source.split("\n")
        faults = [self._stage.switch.mutants[mutant].describe(source) for mutant in kills]
        if faults and not goals:
            fault = min(faults, key=lambda each: len(each.original + each.replacement))
            is_edit = "  # " not in fault.now
            change = f"becomes `{fault.replacement}`" if is_edit else f"-> {fault.replacement}"
            is_vague = fault.function and fault.original.isalnum()  # such as `0` or `True`
            place = f" in `{fault.function}`" if is_vague else ""
            return f"No other test fails if `{fault.original}`{place} {change}."
        lines = [source[self._goals.items[goal].line - 1].strip() for goal in goals]
        return f"No other test takes this way through `{lines[0]}`." if lines else ""

    def _effects(self, script: Script) -> list[Key] | None:
        """The facts that its edits have changed, or None if it needs none to show them."""
        if not script.edits or script.outcome.error:
            return None
        steps, last = script.steps, len(script.steps) - 1
        if steps[last].kind == HELPED or (steps[last].is_added and steps[last].kind == LOOK):
            return None
        plain = self._run(script.parent, tuple(map(_unedited, steps)))
        keys = _differences(script.outcome, plain)
        keys = [key for key in keys if key[0] in (last, STATE) and not key[1].startswith("len(")]
        return None if plain.error else keys

    def _keeps(self, script: Script, gain: Gain) -> bool:
        outcome = script.outcome
        return (
            self._is_sound(script.steps, outcome)
            and is_sensible(script.steps, outcome, bool(gain.goals))
            and gain.goals <= outcome.goals
            and (not gain.turns or gain.turns <= turns_of(outcome.trail))
            and gain.kind in ("", _kind_of(script.steps, outcome))
            and (bool(gain.kills) or (outcome.acts and _checks(script, [])))
            and all(self._showing(script, [mutant]) for mutant in gain.kills)
        )

    def _shrunk(self, script: Script, keeps: Callable[[Script], bool]) -> Script:
        """Without the steps and the edits that it does not need."""
        for number in reversed(range(len(script.steps))):
            for steps in _simpler(script.steps, number):
                trial = Script(script.parent, steps, self._run(script.parent, steps))
                if keeps(trial):
                    script = trial
                    break
        steps = without_idle_cells(script.steps)
        return Script(script.parent, steps, self._run(script.parent, steps))

    def _crash(self, script: Script) -> Iterator[Variant]:
        """One plausible change to a passing test made the module itself fail."""
        error, path = script.outcome.error, self._stage.subject.path
        if (
            error is None
            or script.outcome.is_spoilt
            or script.edits != 1
            or script.outcome.step < 0
        ):
            return

        def line_of(raised: BaseException | None) -> int:
            frames = verdicts.located(verdicts.frames_of(raised))
            return next((line for file, line, _ in reversed(frames) if file == path), 0)

        line = line_of(error)
        if line and line not in self._crashes and self._judge(error) != verdicts.RAISED:
            self._crashes.add(line)

            def crashes(each: Script) -> bool:
                is_last = each.outcome.step == len(each.steps) - 1
                return (
                    is_last
                    and type(each.outcome.error) is type(error)
                    and line_of(each.outcome.error) == line
                )

            script = self._shrunk(script, crashes)
            if script.edits and crashes(script):
                said = f"{type(error).__name__}: {verdicts.describe(error)}"
                yield self._variant(script, [], is_crash=True)._replace(error=said, line=line)

    def _variant(self, script: Script, needed: list[Key], is_crash: bool = False) -> Variant:
        parent = script.parent
        facts = self._stage.facts_for(parent.item)
        writer = Writer(parent, script.steps, script.outcome, needed, facts, self._own_names)
        source, is_method = writer.function(is_crash)
        is_ours = parent.test.is_ours
        return Variant(
            source,
            action_of(script.steps, self._own_names),
            parent.test.function,
            parent.item.cls.__qualname__ if is_method else "",
            "" if is_ours else parent.file,
            goals=(),
            kills=(),
            novelty=0,
            edits=script.edits,
            row=writer.row() if is_ours and not is_crash else "",
            fixtures=() if is_ours else parent.fixtures,
            needs=writer.needs,
        )

    def _survives(self, mutant: int) -> bool:
        return self._verdicts[mutant] == SURVIVED

    def _is_data(self, mutant: int) -> bool:
        return self._stage.switch.mutants[mutant].variant is not None

    def _line_goal(self, mutant: int) -> int | None:
        return self._line_goals.get(self._stage.switch.mutants[mutant].line)


def _unedited(edited: Step) -> Step:
    """One that was added does nothing, so that the later steps keep their numbers."""
    return step(DO, ast.Pass()) if edited.first.is_added else edited.first


def _simpler(steps: Steps, number: int) -> Iterator[Steps]:
    each = steps[number]
    if each.kind != CELL and steps[1:]:
        yield steps[:number] + steps[number + 1 :]
    earlier, before = [], each.before
    while before:
        earlier.append(before)
        before = before.before
    yield from ((*steps[:number], old, *steps[number + 1 :]) for old in reversed(earlier))


def _checks(script: Script, needed: Iterable[Key]) -> bool:
    """Whether its last step is checked, or the state after it."""
    last, outcome = len(script.steps) - 1, script.outcome
    keys = [key for key in outcome.facts if key[0] == last and outcome.facts[key] != "None"]
    is_asked = script.steps[last].kind == LOOK and not script.steps[last].is_added
    is_told = any(key[0] == last for key in outcome.facts) and is_asked
    return bool(outcome.error or script.steps[last].kind == HELPED or keys or is_told or needed)


def _differences(first: Outcome, other: Outcome) -> list[Key]:
    """The facts of the first that a test would find untrue of the other, its results first."""
    if other.error:
        return []
    keys = (key for key, value in first.facts.items() if other.facts.get(key) != value)
    return sorted(keys, key=lambda key: key[0] == STATE)


def _shows(first: Outcome, other: Outcome) -> bool:
    """Whether a test that expects the first would fail on the other."""
    if first.error or other.error:
        is_same = isinstance(other.error, type(first.error)) and other.step == first.step
        return not is_same
    return bool(_differences(first, other))


def _result(outcome: Outcome) -> tuple[object, ...]:
    last = [(place, value) for (n, place), value in outcome.facts.items() if n == outcome.step]
    return type(outcome.error), *last


def _kind_of(steps: Steps, outcome: Outcome) -> str:
    """Results of one function differ in kind by their type, their sign and their emptiness."""
    values = [value for (number, _), value in outcome.facts.items() if number == len(steps) - 1]
    value = values[0] if values else ""
    shape = value if value in ("None", "True", "False", "0", "''", "[]", "{}", "()") else value[:1]
    shape = "1" if shape.isdigit() and value != "0" else shape.replace('"', "'")
    return f"{action_of(steps)} {type(outcome.error).__name__ if outcome.error else shape}"
