"""Inputs near a test that may tell a surviving mutant from the original."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from ...execution.executor import TRACED
from ...execution.mutant_switch import MutantSwitch
from ...instrument.goals import LINE, Goal
from ...instrument.mutants import Mutant
from ...search import regexes
from ...search.clues import comparisons
from ...search.editor import Clue, Editor
from ...search.inputs.awkward import neighbours
from ...search.inputs.values import Means, Values
from ...search.operators import mutations
from ...search.running.context import safely
from ...search.sites import Site, View
from ...search.words import pieces
from ...subject.signatures import NO_DEFAULT
from ...testcase import nodes
from ...testcase.nodes import Node, const
from ..drafting import Drafter, Test
from ..naming import phrases
from ..naming.circumstances import Phrase
from ..simplifying import settling

NEARBY_LINES = 3
SAMPLES = 12  # of two patterns, in looking for text that they treat differently
MAX_EDITORS = 300  # each holds a trace
MAX_SWEPT_SITES = 6  # of one test
BOUNDARY_SHARE = 0.3  # of the tries at a comparison: only equal operands tell `<` from `<=`
ORDERINGS = ("<", "<=", ">", ">=")
_LONG_NUMBER = re.compile(r"\d{4}")
_EDITS = (
    *(mutations.nudge,) * 4,
    *(mutations.replace_value,) * 2,
    *(mutations.make_awkward,) * 2,
    mutations.add_argument,
)


class Lure(NamedTuple):
    case: Node
    home: Test  # that it descends from
    edge: Phrase = ()  # how it differs from that test, if by one awkward value
    aim: int | None = None  # the mutant that it was made for


class Lures:
    def __init__(self, drafter: Drafter, board: MutantSwitch, tests: list[Test]) -> None:
        self._drafter, self._board, self._rng = drafter, board, Random(0)
        self._values = Values(drafter.catalogue, self._rng, means=Means(is_clean=True))
        self._editors: dict[int, tuple[Lure, Editor]] = {}
        self._clues: dict[int, list[Clue]] = {}
        for test in tests:
            self._values.remember(View(test.source, drafter.catalogue), len(test.source.parts))

    def sweep(self, test: Test) -> Iterator[Lure]:
        """Each value in its awkward forms, and each option that the last call leaves out."""
        editor = self._new_editor(test.source, test.rank.rung)
        leaves = [site for site in editor.view.sites if neighbours(site.node)]
        for site in sorted(leaves, key=lambda site: -site.path[0])[:MAX_SWEPT_SITES]:
            for said, node in neighbours(site.node):
                if case := editor.put(site, node):
                    yield Lure(case, test, _phrase(said, site.word))
        yield from self._done_twice(editor, test)
        for call in editor.view.calls[-1:]:
            passed = {site.name for site in editor.view.sites}
            for parameter in call.signature.positional + call.signature.keyword_only:
                if parameter.default is NO_DEFAULT or parameter.name in passed:
                    continue
                usual = safely(self._values.argument, parameter) or nodes.NONE
                for said, node in (("", usual), *neighbours(usual)[:2]):
                    if case := editor.pass_argument(call, parameter.name, node):
                        yield Lure(case, test, _phrase(said, parameter.name) if said else ())

    def _done_twice(self, editor: Editor, test: Test) -> Iterator[Lure]:
        """On one object: as it is, and first with another value, which is then overwritten."""
        *before, last = editor.case.parts
        if editor.view.classes and before and not last.value:
            firsts = [editor.case]
            for site in editor.view.sites[-1:]:
                if site.path[0] == len(before):
                    firsts.append(
                        editor.put(site, self._values.for_slot(site.name, site.hint)) or editor.case
                    )
            for first in firsts:
                yield Lure(nodes.extended(first, last), test, ("a", "second", "time"))

    def towards(self, mutant: int, parent: Lure) -> Lure | None:
        case = safely(self._edited, self._board.mutants[mutant], parent)
        return Lure(case, parent.home, aim=mutant) if case else None

    def _edited(self, mutant: Mutant, parent: Lure) -> Node | None:
        catalogue, rng, line = self._drafter.catalogue, self._rng, mutant.line
        scope = catalogue.scope_at(line)
        editor = self._editor(parent)
        editor.values.aim_at(scope)
        goal = Goal(LINE, line, line, scope, text=catalogue.source_line(line))
        roll, case = rng.random(), None
        if isinstance(mutant.original, ast.Compare) and rng.random() < BOUNDARY_SHARE:
            own = [c for c in self._clues_of(parent) if c.line == line and c.kind in ORDERINGS]
            case = rng.choice(own).edit() if own else None
        elif roll < 0.3:
            case = self._with_lost_class(editor, mutant) or self._with_telltale(editor, mutant)
        elif roll > 0.7:
            case = self._with_other_digits(editor)
        elif roll < 0.5 and not parent.edge:
            near = [c for c in self._clues_of(parent) if 0 <= line - c.line <= NEARBY_LINES]
            case = rng.choice(near).edit() if near else None
        # Another call belongs in a test only if it works on the same object.
        edits = (*_EDITS, mutations.add_step, mutations.add_step) if editor.view.classes else _EDITS
        case = case or rng.choice(edits)(editor, goal)
        while case is not None and rng.random() < 0.25:
            case = rng.choice(_EDITS)(self._new_editor(case, editor.values.rung), goal) or case
        return case

    def _with_other_digits(self, editor: Editor) -> Node | None:
        """What arithmetic makes of a long number cannot be steered, only drawn again."""
        sites = editor.constants(
            lambda v: type(v) in (str, int) and bool(_LONG_NUMBER.search(str(v)))
        )
        if (site := editor.pick(sites)) is None:
            return None
        text, rng = str(site.node.value), self._rng
        at = rng.randrange(len(text) - 1)
        changed = text[:at] + re.sub(r"\d", lambda _: str(rng.randrange(10)), text[at:])
        return editor.put(site, const(type(site.node.value)(changed)))

    def _with_lost_class(self, editor: Editor, mutant: Mutant) -> Node | None:
        """An instance of a class that the mutant no longer catches or accepts."""
        space = {**vars(builtins), **vars(self._drafter.catalogue.subject.module)}
        lost = (space.get(n) for n in sorted(_names(mutant.original) - _names(mutant.replacement)))
        classes = [each for each in lost if isinstance(each, type)]
        if not classes or not editor.view.sites:
            return None
        cls = self._rng.choice(classes)
        if not issubclass(cls, BaseException):
            site = self._rng.choice(editor.view.sites)
            return editor.put(site, self._values.of_class(cls, site.name))
        error = Node(nodes.RAISES, None, (self._values.instance(cls),))
        raised = [path for path, part in nodes.walk_paths(editor.case) if part.kind == nodes.RAISES]
        if raised:
            return nodes.replace(editor.case, self._rng.choice(raised), error)
        site = self._rng.choice(editor.view.sites)  # such as what `int` is given
        return editor.put(site, self._values.anything(site.name))

    def _with_telltale(self, editor: Editor, mutant: Mutant) -> Node | None:
        """A value that only one of the two versions knows, alone or as a part of a text."""
        value, rng = self._telltale(mutant), self._rng
        site: Site | None = editor.pick(editor.constants(lambda each: type(each) is type(value)))
        if site is None or value is None:
            return None
        if isinstance(value, (str, bytes)) and site.node.value and rng.random() < 0.6:
            parts = pieces(site.node.value)
            at = rng.randrange(len(parts) + 1)
            parts[at : at + (rng.random() < 0.5)] = [value]
            value = value[:0].join(parts)
        return editor.put(site, const(value))

    def _telltale(self, mutant: Mutant) -> object:
        rng, variant = self._rng, mutant.variant
        if variant and not isinstance(variant.value, re.Pattern):
            lost = variant.lost if variant.lost is not None else variant.value
            return rng.choice(lost) if isinstance(lost, tuple) and lost else lost
        if variant:
            assert isinstance(mutant.datum, re.Pattern) and isinstance(variant.value, re.Pattern)
            return self._between(mutant.datum, variant.value)
        ours, theirs = _constants(mutant.original), _constants(mutant.replacement)
        if isinstance(mutant.original, ast.Constant) and type(text := ours[0]) in (str, bytes):
            if theirs and "re." in self._drafter.catalogue.source_line(mutant.line):
                return self._between(re.compile(text), re.compile(theirs[0]))  # type: ignore[call-overload]
        return rng.choice([each for each in ours if each not in theirs] or ours or [None])

    def _between(self, one: re.Pattern[str], other: re.Pattern[str]) -> str | None:
        for _ in range(SAMPLES):
            text = regexes.sample(self._rng.choice((one, other)), self._rng)
            if [m.span() for m in one.finditer(text)] != [m.span() for m in other.finditer(text)]:
                return text  # type: ignore[no-any-return]
        return None

    def _new_editor(self, case: Node, rung: int = nodes.REAL) -> Editor:
        values = self._values.within(Means(rung, is_clean=True))
        return Editor(values, View(case, self._drafter.catalogue, meant=True))

    def _editor(self, lure: Lure) -> Editor:
        if id(lure) not in self._editors:
            if len(self._editors) >= MAX_EDITORS:
                self._editors.clear()
                self._clues.clear()
            self._editors[id(lure)] = (
                lure,
                self._new_editor(settling.unshared(lure.case), lure.home.rank.rung),
            )
        return self._editors[id(lure)][1]

    def _clues_of(self, lure: Lure) -> list[Clue]:
        if id(lure) not in self._clues:
            editor = self._editor(lure)
            with self._board.code(planted=False):
                editor.trace = self._drafter.run(editor.case, TRACED).trace or editor.trace
            self._clues[id(lure)] = list(comparisons.clues(editor))
        return self._clues[id(lure)]


def _names(part: ast.AST | str) -> set[str]:
    found = () if isinstance(part, str) else ast.walk(part)
    return {each.id for each in found if isinstance(each, ast.Name)}


def _constants(part: ast.AST | str) -> list[object]:
    found = () if isinstance(part, str) else ast.walk(part)
    return [each.value for each in found if isinstance(each, ast.Constant)]


def _phrase(said: str, name: str) -> Phrase:
    noun = phrases.words(name)[-phrases.MAX_NOUN_WORDS :] or ["value"]
    if said in ("true", "false"):
        return ("with" if said == "true" else "without", *noun)
    return ("with", *said.split(), *noun)
