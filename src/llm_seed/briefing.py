"""A prompt about whole functions and classes, with what a colleague would need to test them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ..instrument.goals import BRANCH, LINE, Goals
from ..model.tokens import estimate
from ..search.link import Discovery
from ..subject.references import is_private
from ..testcase.nodes import Node
from ..testcase.write.printer import case_source
from .context import excerpt
from .fakes import fakes_in
from .library import Library
from .outline import VALUE, Definition, Outline
from .prompts import fenced
from .reply import Reply
from .units import Unit, packed

# Shares of a prompt. What the code leaves goes to definitions from elsewhere.
CODE_SHARE, NOTE_SHARE = 0.6, 0.1
MOST_SURVIVORS = 25
LONGEST_VALUE = 120
MOST_SHOWN = 8  # definitions that one reply may ask for
_ASKS = re.compile(r"(?m)^\W*SHOW:? +`?([\w.]+)")

REQUEST = """\
Write pytest tests that reach all that is marked, and supply what else is missing. Their owner \
must want to merge them:
- Use the code as its users would. Import from `{module}` and the rest of its package. No name \
that starts with an underscore, no setting of fields on the package's objects, and no patch or \
mock of the package's functions or classes. Reach private code through what is public.
- Fakes for callbacks and abstract interfaces are fine, and so are `tmp_path`, \
`monkeypatch.setenv` and patches of the standard library's boundary, such as `subprocess`, \
`socket` and `os.path`. Nothing may really connect, start a process or touch a file outside \
`tmp_path`.
- Use values like the real ones. Test one behaviour in each test, name the test after it, and end \
with the call whose result matters.
- Leave out what cannot be reached in this way.
Reply with one Python code block. To see a definition that is not shown, add a line \
`SHOW name` after it."""
UNCLEAN = "uses a private name, sets a field or fakes a part of the package"


class Briefing:
    def __init__(
        self,
        module: str,
        source: str,
        goals: Goals,
        root: Path,
        best: Callable[[int], Discovery | None],
    ) -> None:
        """`best` gives the archive's test for a goal."""
        self.module, self._goals, self._best = module, goals.items, best
        self._outline, self._library = Outline(source), Library(root, module)
        self._by_function: dict[Definition, list[int]] = {}
        for number, goal in enumerate(goals.items):
            function = self._outline.holding(goal.line)
            if function and goal.scope and goal.counted:
                self._by_function.setdefault(function, []).append(number)
        # These three are known only once a suite has been drafted.
        self.unused: Sequence[str] = ()
        self.survivors: Sequence[tuple[int, str, str]] = ()
        self.earlier: Sequence[Reply] = ()

    def units(self, done: Collection[int]) -> list[Unit]:
        wanting = [
            Unit((function,), left)
            for function, goals in sorted(self._by_function.items(), key=lambda e: e[0].first)
            if (left := tuple(goal for goal in goals if goal not in done))
            or function.name in self.unused
            or self._survivors_in([function])
        ]
        return packed(wanting)

    def opening(self, unit: Unit, tokens: int, values: Iterable[tuple[int, str]] = ()) -> str:
        """`values` are those that the closest tests brought to some of the goals."""
        request = REQUEST.format(module=self.module)
        code = self._code(unit, int(min(CODE_SHARE * tokens, tokens - estimate(request))))
        names = _listed(each.name for each in unit.functions)
        parts = [
            f"From the Python module `{self.module}`:\n{fenced(code)}",
            f"These need tests: {names}.",
        ]
        room = tokens - estimate("".join([*parts, request]))
        seen = (f"- at `{self._line(goal)}`: {said}" for goal, said in values if said)
        notes = {
            "Also missing:": self._missing(unit),
            "What went wrong with earlier tests:": self._failures(unit),
            "Clean tests that come closest:": self._closest(unit),
            "The closest values so far:": seen,
            "Some of this has been reached only by faking. Find real input with the same effect:": (
                self._needs(unit)
            ),
            "How the package uses this code:": self._uses(unit),
            "From the rest of the package:": self._definitions(unit),
        }
        for index, (heading, items) in enumerate(notes.items(), 1):
            share = room if index == len(notes) else min(room, int(NOTE_SHARE * tokens))
            if kept := _fitting(items, share - estimate(heading)):
                parts.append("\n".join([heading, *kept]))
                room -= estimate(parts[-1])
        return "\n\n".join([*parts, request])

    def feedback(self, unit: Unit, reply: Reply, done: Collection[int], tokens: int) -> str:
        left = (f"- `{self._line(g)}` {self._mark(g)}" for g in unit.goals if g not in done)
        notes = {
            "Your tests have been run. These went wrong:": self._errors(reply),
            "Still not reached by a test that keeps to the rules:": left,
            "The definitions that you asked for:": self.asked_for(reply.text),
        }
        kept = {heading: _fitting(items, tokens // len(notes)) for heading, items in notes.items()}
        parts = ["\n".join([heading, *items]) for heading, items in kept.items() if items]
        return "\n\n".join([*parts, "Write only new or mended tests, in one Python code block."])

    def asked_for(self, reply: str) -> Iterator[str]:
        for name in islice(dict.fromkeys(_ASKS.findall(reply)), MOST_SHOWN):
            own = self._outline.named(name)
            lines = map(self._outline.text, range(own.first, own.last + 1)) if own else ()
            found = self._library.definition(name) or "\n".join(lines)
            yield fenced(found) if found else f"The package has no `{name}`."

    def _code(self, unit: Unit, tokens: int) -> str:
        marks: dict[int, str] = {}
        for goal in sorted(unit.goals, key=lambda goal: self._goals[goal].kind != LINE):
            marks.setdefault(self._goals[goal].line, self._mark(goal))
        lines = enumerate(self._outline.lines, 1)
        whole = "\n".join(f"{text}  # <-- {marks[n]}" if n in marks else text for n, text in lines)
        if estimate(whole) <= tokens:
            return whole
        return excerpt(self._outline, marks, unit.functions, tokens)

    def _mark(self, goal: int) -> str:
        kind, outcome = self._goals[goal].kind, self._goals[goal].outcome
        if kind == BRANCH and self._line(goal).startswith(("for ", "async for ")):
            return "never has an item" if outcome else "never runs to its end"
        return f"never {str(outcome).lower()}" if kind == BRANCH else "never runs"

    def _line(self, goal: int) -> str:
        return self._outline.text(self._goals[goal].line).strip()[:LONGEST_VALUE]

    def _survivors_in(self, functions: Iterable[Definition]) -> list[tuple[int, str, str]]:
        by_line = {each[0]: each for each in self.survivors if "XX" not in each[2]}
        return [by_line[n] for f in functions for n in range(f.first, f.last + 1) if n in by_line]

    def _missing(self, unit: Unit) -> Iterator[str]:
        if unused := [f"`{each.name}`" for each in unit.functions if each.name in self.unused]:
            yield f"- a test of normal use, with data like the real data, for {', '.join(unused)}"
        for line, original, replacement in self._survivors_in(unit.functions)[:MOST_SURVIVORS]:
            function = self._outline.holding(line)
            change = f"`{function and function.name}`: `{original}` -> `{replacement}`"
            yield f"- a test that fails on this change in {change}"

    def _closest(self, unit: Unit) -> Iterable[str]:
        cases: list[Node] = []
        for function in sorted(
            unit.functions, key=lambda f: -len({*self._by_function[f]} & {*unit.goals})
        ):
            known = filter(None, map(self._best, reversed(self._by_function[function])))
            cases += islice((each.case for each in known if each.finishes), 1)
        return (fenced(case_source(case)) for case in dict.fromkeys(cases))

    def _needs(self, unit: Unit) -> Iterator[str]:
        said: set[str] = set()
        for goal in unit.goals:
            found = self._best(goal)
            fakes = (
                [e for e in dict.fromkeys(fakes_in(found.case)) if e not in said] if found else []
            )
            if fakes:
                said.update(fakes)
                yield f"- `{self._line(goal)}` needed: {'; '.join(fakes)}"

    def _uses(self, unit: Unit) -> Iterator[str]:
        for function in unit.functions:
            if is_private(function.short_name) and (doors := self._outline.doors_to(function)):
                yield f"- `{function.name}` is reached from {_listed(d.name for d in doors)}"
        names = dict.fromkeys(each.owner or each.name for each in unit.functions)
        for name in names:
            yield from map(fenced, islice(self._library.callers(name), 2))

    def _definitions(self, unit: Unit) -> Iterator[str]:
        for reply in self.earlier:
            yield from self.asked_for(reply.text) if self._is_about(reply, unit) else ()
        used = (each for function in unit.functions for each in self._outline.needed_by(function))
        imported = {
            each.name: self._outline.text(each.first) for each in used if each.kind == VALUE
        }
        package = self.module.partition(".")[0]
        own = [
            n
            for n, line in imported.items()
            if re.match(rf"\s*from (\.|{re.escape(package)}\b)", line)
        ]
        for name in sorted(own, key=lambda name: name.islower()):  # classes have to be built
            if found := self._library.definition(name, imported[name]):
                yield fenced(found)

    def _failures(self, unit: Unit) -> Iterator[str]:
        return (
            e for each in self.earlier if self._is_about(each, unit) for e in self._errors(each)
        )

    def _is_about(self, reply: Reply, unit: Unit) -> bool:
        return any(
            reply.target in (f.name, f.owner) or f.short_name in reply.text for f in unit.functions
        )

    def _errors(self, reply: Reply) -> Iterator[str]:
        yield from [f"- {reply.problem}"] * bool(reply.problem)
        for seed, outcome in zip(reply.seeds, reply.outcomes, strict=False):
            where = self._outline.text(outcome.error_line).strip()
            if outcome.error and not (seed.raises and where):
                at = f" at `{where}`" if where else ""
                yield f"- {seed.name or 'a test'}: {outcome.error[: 2 * LONGEST_VALUE]}{at}"
            elif outcome.is_unclean:
                yield f"- {seed.name or 'a test'} {UNCLEAN}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _fitting(items: Iterable[str], tokens: int) -> list[str]:
    kept: list[str] = []
    for item in items if tokens > 0 else ():
        if estimate(item) <= tokens and item not in kept:
            kept.append(item)
            tokens -= estimate(item)
    return kept
