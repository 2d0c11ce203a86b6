"""Enters by the front door: through what is public elsewhere in the project, with real input."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache

from ...execution import outcome
from ...execution.outcome import Run
from ...instrument.goals import ids_of
from ...subject.catalogue import Catalogue, Routine
from ...subject.real_use import real_use
from ...testcase import nodes
from ...testcase.nodes import Node, const
from .. import regexes
from ..editor import Editor
from ..inputs import steps
from ..running.context import Context, safely
from ..running.trials import Trials
from ..sites import Site, View, conforms
from ..words import pieces
from .pursuit import Pursuit

KNOCKS = 3  # made-up cases for each entrance, before it is taken to lead elsewhere
MAX_KNOCKING = 2500  # cost; entrances that are slow to run must leave time for the rest
MAX_EXAMPLES = 120
MAX_WATCHED = 25  # runs whose inner calls are looked at, which is slow
MAX_KEPT = 6  # cases for each function that they got into
EXPLORING = 0.05  # the chance of trying any entrance at all
MAX_PIECES = 4  # of a text that is composed
_LIKE_A_PATTERN = re.compile(r"\(\?|\\[dws]|[\])][+*{]|\{\d+,")
_JOINTS = (" ", " ", " ", "", "\n", "\n", "\n\n", ";", ", ")


class Entrances:
    """The cases that got in through an entrance, for each function of the module's."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.by_scope: dict[str, list[Node]] = {}
        self.texts: list[str] = []  # real input
        self.patterns: list[re.Pattern[str]] = []  # that the module keeps as plain strings
        self.references = {routine.reference for routine in catalogue.entrances}
        self.watched = 0
        for constant in catalogue.constants:
            if type(constant) is str and _LIKE_A_PATTERN.search(constant):
                with suppress(re.error, RecursionError, OverflowError):
                    self.patterns.append(re.compile(constant, re.MULTILINE))

    def is_entered_by(self, case: Node) -> bool:
        return any(p.kind == nodes.REF and p.value in self.references for p in nodes.walk(case))


@lru_cache(1)
def entrances_of(catalogue: Catalogue) -> Entrances:
    """Both populations share them."""
    return Entrances(catalogue)


def are_open(context: Context) -> float:
    """A search for one goal or one call has been told its way in."""
    settings = context.settings
    return context.can("harvest") and settings.wants_clean and bool(context.catalogue.entrances)


def knock(context: Context, trials: Trials) -> None:
    """Tries each entrance: as it has been used, then with samples, then with made-up values."""
    if not are_open(context):
        return
    catalogue, pace = context.catalogue, trials.runner.pace
    entrances, found = entrances_of(catalogue), real_use(catalogue)
    limit = pace.spent + MAX_KNOCKING
    examples = [each.case for each in found.calls if entrances.is_entered_by(each.case)]
    examples += dict.fromkeys(each for case in context.examples for each in found.calls_in(case))
    entrances.texts += [each.text for each in found.samples]
    for case in examples[:MAX_EXAMPLES]:
        if pace.spent < limit - MAX_KNOCKING / 2 and _try(context, trials, case).mask:
            sites = safely(_text_sites, context.new_editor(case).view) or []
            entrances.texts += [site.node.value for site in sites[:1]]
    for routine in catalogue.entrances:
        for turn in range(KNOCKS):
            made = safely(_with_text, context, routine, turn) if pace.spent < limit else None
            if made is None or _try(context, trials, made).verdict == outcome.REFUSED:
                break


def _with_text(context: Context, routine: Routine, turn: int) -> Node | None:
    editor = context.new_editor(steps.new_case(context.values, routine))
    sites, texts = _text_sites(editor.view), entrances_of(context.catalogue).texts
    if sites and texts and turn:
        return editor.put(sites[0], const(context.rng.choice(texts)))
    return editor.case


def _try(context: Context, trials: Trials, case: Node) -> Run:
    entrances, reached = entrances_of(context.catalogue), context.population.reached
    trials.runner.start_afresh()
    run = trials.attempt(case, compete=True)
    if run.verdict <= outcome.RAISED and run.mask:
        _keep(context, case, run)
        if run.mask & ~reached and entrances.watched < MAX_WATCHED:
            entrances.watched += 1
            _learn(context, trials, case)
    return run


def _keep(context: Context, case: Node, run: Run) -> None:
    by_scope, goals = entrances_of(context.catalogue).by_scope, context.goals.items
    for scope in dict.fromkeys(goals[number].scope for number in ids_of(run.mask)):
        kept = by_scope.setdefault(scope, [])
        kept.append(case)
        if len(kept) > MAX_KEPT:
            del kept[context.rng.randrange(len(kept))]


def _learn(context: Context, trials: Trials, case: Node) -> None:
    """What the functions on the way were given, and which objects came back."""
    safely(steps.learn_objects, context.values, case, trials.runner.watch(case)[0])


def case_for(context: Context, scope: str) -> Node | None:
    """One that has got into the function, or else one that may."""
    by_scope, rng = entrances_of(context.catalogue).by_scope, context.rng
    near = [scope, *(routine.scope for routine in context.catalogue.callers(scope))]
    known = next(filter(None, map(by_scope.get, near)), None)
    if known is None and by_scope and rng.random() < 0.5:
        known = rng.choice(list(by_scope.values()))
    if rng.random() < EXPLORING:
        return safely(steps.new_case, context.values, rng.choice(context.catalogue.entrances))
    return rng.choice(known) if known else None


def enter(context: Context, trials: Trials, scope: str, parent: Node | None = None) -> bool:
    """Gives an entrance text that is made of what the function looks for, if one may lead there."""
    entrances, rng = entrances_of(context.catalogue), context.rng
    stays = parent is not None and entrances.is_entered_by(parent) and rng.random() < 0.7
    case = parent if stays else case_for(context, scope)
    if case is not None:
        case = safely(_composed, context.new_editor(case), scope, parent) or case
        reached = context.population.reached
        run = trials.attempt(case, 0.1)
        is_news = run.mask & ~reached or scope not in entrances.by_scope
        if run.verdict <= outcome.RAISED and run.mask and is_news and context.allows(case):
            _keep(context, case, run)
    return case is not None


def pursue(pursuit: Pursuit) -> None:
    enter(pursuit.context, pursuit.trials, pursuit.goal.scope, pursuit.parent.case)


def _composed(editor: Editor, scope: str, parent: Node | None) -> Node | None:
    rng, sites = editor.rng, _text_sites(editor.view)
    if not sites:
        return None
    site = sites[0] if rng.random() < 0.8 else rng.choice(sites)
    parts = pieces(site.node.value) if rng.random() < 0.6 else []
    for _ in range(rng.randint(1, MAX_PIECES) if rng.random() < 0.4 else 1):
        at = rng.choice((0, len(parts), rng.randint(0, len(parts))))
        new = [_piece(editor, scope, parent)]
        joint = [rng.choice(_JOINTS)] * bool(parts)
        new = new + joint if at == 0 else joint + new + joint * (at < len(parts))
        parts[at : at + (rng.random() < 0.2)] = new
    return editor.put(site, const("".join(parts)))


def _piece(editor: Editor, scope: str, parent: Node | None) -> str:
    rng, values, entrances = editor.rng, editor.values, entrances_of(editor.catalogue)
    roll = rng.random()
    patterns = [*entrances.patterns, *(p for p in values.patterns if type(p.pattern) is str)]
    if roll < 0.3 and patterns:
        return str(regexes.sample(rng.choice(patterns), rng))
    if roll < 0.45 and entrances.texts:
        text = rng.choice(entrances.texts)
        return text if rng.random() < 0.4 else rng.choice(text.split("\n"))
    near = editor.catalogue.facts(scope).constants
    if roll < 0.55 and parent:  # what a direct call needed may well be what the entrance needs
        near = [part.value for part in nodes.walk(parent) if part.kind == nodes.CONST]
    texts = [each for each in near if type(each) is str]
    return rng.choice(texts) if texts and roll < 0.85 else values.text()


def _text_sites(view: View) -> list[Site]:
    """The last call's come first."""
    texts = (s for s in view.sites if s.node.kind == nodes.CONST and type(s.node.value) is str)
    free = (site for site in texts if conforms(const("any text"), site.hint))
    return sorted(free, key=lambda site: (-site.path[0], -len(site.node.value) // 20))
