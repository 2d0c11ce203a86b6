"""From a script that gains something to a variant: shrunk, with the checks that show its gain."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from textwrap import shorten
from typing import NamedTuple

from ..execution import outcome as verdicts
from ..testcase.verbatim import names_bound, names_read
from .messages import Variant
from .scoring import turns_of
from .scripts import CELL, DO, HELPED, LOOK, Step, Steps, name_called, step, without_idle_cells
from .sense import has_idle_step, is_edited_last, is_repeat, is_sensible, says_little
from .stage import STATE, Key, Outcome
from .trials import Script, Trials, differences, is_request, server_errors, shows
from .writing import Writer, action_of

MAX_NEEDED = 3  # checks for mutants, after which a test is about too many things
MAX_QUOTED = 70  # characters of the code, in a docstring
MAX_FELLOWS = 3  # of its parent's other checks, that a variant makes too


class Gain(NamedTuple):
    """Why a variant is worth writing. Shrinking keeps all of it."""

    goals: frozenset[int] = frozenset()
    kills: tuple[int, ...] = ()
    turns: frozenset[int] = frozenset()
    kind: str = ""  # of result


class Finished(NamedTuple):
    script: Script
    kills: list[int]
    needed: list[Key]  # the facts that show them, or the script's edits


class Finisher:
    """What it hands over has been run just as it will be written."""

    def __init__(self, trials: Trials, own_names: Collection[str]) -> None:
        """`own_names` are those of the module's functions and classes."""
        self._trials, self._stage, self._own_names = trials, trials.stage, own_names

    def finish(self, script: Script, gain: Gain) -> Finished | None:
        """None if no test that is worth reading can be made of it."""
        if shows(script.outcome, self._trials.again(script)):
            return None  # it differs from itself
        if not is_sensible(script.steps, script.outcome, bool(gain.goals)):
            return None
        witnesses = gain._replace(kills=gain.kills[:2])
        script = self.shrunk(script, lambda each: self._keeps(each, witnesses))
        script = self._with_fellows(script)
        kills, needed = self._killed(script, gain.kills)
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
        return Finished(script, kills, needed)

    def variant(self, finished: Finished, goals: Sequence[int]) -> Variant:
        """`goals` are those that only it reaches."""
        variant = self.written(finished.script, finished.needed)
        purpose = self._purpose(goals, finished.kills)
        return variant._replace(
            goals=goals,
            kills=finished.kills,
            purpose=purpose,
            reached=sorted(finished.script.outcome.goals),
        )

    def crash(self, script: Script) -> Variant | None:
        """As a test that fails, if its edit is what makes the module fail."""
        line, kind = self.crash_line(script), type(script.outcome.error)

        def crashes(each: Script) -> bool:
            is_last = each.outcome.step == len(each.steps) - 1
            return is_last and type(each.outcome.error) is kind and self.crash_line(each) == line

        script = self.shrunk(script, crashes)
        if not (script.edits and crashes(script)):
            return None
        error = script.outcome.error
        is_nulled = any("None" in s.text and "None" not in s.first.text for s in script.steps)
        if is_nulled and isinstance(error, verdicts.WRONG_TYPE) and not is_request(script):
            return None  # nearly any code fails so on a None that its author never gave it
        needed = list(server_errors(script.outcome))[:1]
        said = verdicts.describe(error) if error else "status 500"
        variant = self.written(script, needed, is_crash=True)
        return variant._replace(
            error=said or kind.__name__, line=line, is_request=is_request(script)
        )

    def crash_line(self, script: Script) -> int:
        """The module's last line before it failed, or 0 if it did not."""
        outcome, subject = script.outcome, self._stage.subject
        if any(server_errors(outcome)):  # the server has kept the traceback to itself
            return max((subject.goals.items[goal].line for goal in outcome.goals), default=0)
        if outcome.error is None or self._trials.is_deliberate(script):
            return 0
        frames = verdicts.located(verdicts.frames_of(outcome.error))
        return next((line for file, line, _ in reversed(frames) if file == subject.path), 0)

    def _killed(self, script: Script, mutants: Sequence[int]) -> tuple[list[int], list[Key]]:
        kills, needed = [], list[Key]()
        for mutant in mutants:
            other = self._trials.again(script, mutant)
            keys = differences(script.outcome, other)
            is_seen = not keys or not {*keys}.isdisjoint(needed)
            if shows(script.outcome, other) and (is_seen or len(needed) < MAX_NEEDED):
                needed += [] if is_seen else keys[:1]
                kills.append(mutant)
        return kills, needed

    def _with_fellows(self, script: Script) -> Script:
        """With what its author checked of the same variables, so that it is no weaker copy."""
        *first, last = script.steps
        if not script.edits or script.outcome.error or last.kind != LOOK or last.is_added:
            return script
        if not _only_reads(last):  # then each check has an action of its own
            return script
        bound = {name for each in first for name in names_bound(each.tree)}
        own = next((s for s in script.parent.scripts if s[-1].text == last.first.text), ())
        fellows = {
            other.text: other
            for *before, other in script.parent.scripts
            if other.kind == LOOK and _actions(before) == _actions(own[:-1])
            if names_read(other.tree) & bound and _only_reads(other)
            if all(other.text != each.first.text for each in script.steps)
        }
        for fellow in list(fellows.values())[:MAX_FELLOWS]:
            *first, last = script.steps
            trial = self._trials.run(script.parent, (*first, fellow, last))
            is_told = any(number == len(first) for number, _ in trial.outcome.facts)
            if is_told and not shows(trial.outcome, self._trials.again(trial)):
                script = script if trial.outcome.error else trial
        return script

    def _purpose(self, goals: Sequence[int], kills: Sequence[int]) -> str:
        """Beside a good suite a variant looks like a repeat, so it says what only it does."""
        subject = self._stage.subject
        source = subject.source.split("\n")
        faults = [self._stage.switch.mutants[mutant].describe(source) for mutant in kills]
        if faults and not goals:
            fault = min(faults, key=lambda each: len(each.original + each.replacement))
            if "XX" in fault.replacement:  # a text has changed, and how is no matter
                place = f" in `{fault.function}`" * bool(fault.function)
                return f"No other test depends on the text `{fault.original}`{place}."
            is_edit = "  # " not in fault.now
            change = f"becomes `{fault.replacement}`" if is_edit else f"-> {fault.replacement}"
            is_vague = fault.function and fault.original.isalnum()  # such as `0` or `True`
            place = f" in `{fault.function}`" if is_vague else ""
            return f"No other test fails if `{fault.original}`{place} {change}."
        for goal in (subject.goals.items[each] for each in goals):
            code = " ".join(each.strip() for each in source[goal.line - 1 : goal.end_line])
            return f"No other test takes this way through `{shorten(code, MAX_QUOTED)}`."
        return ""

    def _effects(self, script: Script) -> list[Key] | None:
        """The facts that its edits have changed, or None if it needs none to show them."""
        if not script.edits or script.outcome.error:
            return None
        steps, last = script.steps, len(script.steps) - 1
        if steps[last].kind == HELPED or (steps[last].is_added and steps[last].kind == LOOK):
            return None
        plain = self._trials.run(script.parent, tuple(map(_unedited, steps))).outcome
        keys = differences(script.outcome, plain)
        keys = [key for key in keys if key[0] in (last, STATE) and not key[1].startswith("len(")]
        edited = {name for each in steps if each.edits for name in names_bound(each.tree)}
        given = tuple(name for name in edited if script.outcome.types.get(name) in (list, dict))
        keys = [key for key in keys if {*re.findall(r"\w+", key[1])}.isdisjoint(given)]  # an echo
        return None if plain.error else keys

    def _keeps(self, script: Script, gain: Gain) -> bool:
        outcome = script.outcome
        return (
            self._trials.is_sound(script)
            and is_sensible(script.steps, outcome, bool(gain.goals))
            and gain.goals <= outcome.goals
            and (not gain.turns or gain.turns <= turns_of(outcome.trail))
            and gain.kind in ("", kind_of(script.steps, outcome))
            and (bool(gain.kills) or (outcome.acts and _checks(script, [])))
            and all(self._trials.showing(script, [mutant]) for mutant in gain.kills)
        )

    def shrunk(self, script: Script, keeps: Callable[[Script], bool]) -> Script:
        """Without the steps and the edits that it does not need."""
        for number in reversed(range(len(script.steps))):
            trials = (self._trials.run(script.parent, s) for s in _simpler(script.steps, number))
            script = next(filter(keeps, trials), script)
        return self._trials.run(script.parent, without_idle_cells(script.steps))

    def _entered(self, outcome: Outcome) -> str:
        """The public function of which its latest steps ran most."""
        goals = self._stage.subject.goals.items
        ran = [goal for goal in outcome.goals if goals[goal].scope[:1].isalpha()]
        latest = max(map(outcome.first_step_at, ran), default=0)
        scopes = Counter(goals[goal].scope for goal in ran if outcome.first_step_at(goal) == latest)
        name = max(sorted(scopes), key=scopes.__getitem__, default="").rpartition(".")[2]
        return name * name[:1].isalpha()

    def written(self, script: Script, needed: list[Key], is_crash: bool = False) -> Variant:
        parent = script.parent
        facts = self._stage.facts_for(parent.item)
        writer = Writer(
            parent,
            script.steps,
            script.outcome,
            needed,
            facts,
            self._own_names,
            self._entered(script.outcome),
        )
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
            is_odd=is_odd(script.steps),
        )


def is_odd(steps: Steps) -> bool:
    return any(each.is_odd for each in steps)


def kind_of(steps: Steps, outcome: Outcome) -> str:
    """Results of one function differ in kind by their type, their sign and their emptiness."""
    values = [value for (number, _), value in outcome.facts.items() if number == len(steps) - 1]
    value = values[0] if values else ""
    shape = value if value in ("None", "True", "False", "0", "''", "[]", "{}", "()") else value[:1]
    shape = "1" if shape.isdigit() and value != "0" else shape.replace('"', "'")
    return f"{action_of(steps)} {type(outcome.error).__name__ if outcome.error else shape}"


def _actions(steps: Iterable[Step]) -> list[str]:
    return [each.text for each in steps if each.kind not in (LOOK, CELL)]


def _only_reads(look: Step) -> bool:
    """Whether it gives the code no input of its own, and expects nothing of its own either."""
    for part in ast.walk(look.tree):
        is_given = isinstance(part, ast.Call) and bool(part.args or part.keywords)
        if (is_given and not hasattr(builtins, name_called(part))) or isinstance(
            part, ast.Compare | ast.BinOp
        ):
            return False
    return True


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
