"""What must hold with no specification: declared types, equality, order and round trips."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import permutations
from typing import Any

from ...execution.executor import FUEL, PLAIN
from ...execution.outcome import Run
from ...search.adapters.reads import scopes_behind
from ...search.inputs.awkward import neighbours
from ...search.link import LAW, Finding
from ...search.sites import View, conforms
from ...subject import hints
from ...subject.catalogue import FUNCTION, METHOD, Routine
from ...subject.hints import Hint
from ...subject.inverses import are_inverse
from ...subject.references import SCALARS, literal
from ...testcase import nodes
from ...testcase.nodes import Node, call, let, ref, var
from ..callees import action_in, callee_of
from ..drafting import Drafter, Test
from ..observing.scene import builtin, operation
from ..ordering import called

MAX_OBJECTS = 14  # of one class, each compared with every other
# A round trip may tidy these up on purpose, so only other edges count against it.
_ROUND_TRIP_EDGES = ("negative", "zero", "large", "accented", "non latin", "markup in")
_KINDS = (hints.SCALAR, hints.COLLECTION, hints.MAPPING, hints.RECORD, hints.INSTANCE)
_FIRST, _SECOND = var("first"), var("second")


def broken_laws(drafter: Drafter, tests: list[Test]) -> Iterator[Finding | None]:
    """Yields None now and then, so that its caller can stop in time."""
    plain = [
        test
        for test in tests
        if test.rank.is_plain and test.rank.rung <= nodes.PREPARED and not test.error
    ]
    for test in plain:
        if routine := called(drafter.catalogue, test.source):
            yield _wrong_result(drafter, test, routine)
            yield _lost_on_the_way(drafter, test, routine) if test.is_normal_use else None
    for name, law in (("__hash__", _unequal_hashes), ("__lt__", _no_order)):
        for routine in drafter.catalogue.by_name.get(name, ()):
            yield _of_pairs(drafter, plain, routine, law)


def _wrong_result(drafter: Drafter, test: Test, routine: Routine) -> Finding | None:
    """Only None and scalars are judged: of other values, annotations are often loose."""
    hint, source = routine.signature.result, test.source
    action, result = action_in(source.last_step), test.run.variables.get(test.result or "", ...)
    is_direct = routine.scope in scopes_behind(
        drafter.catalogue, callee_of(source, test.run.variables)
    )
    if not is_direct or hint is None or hint.kind not in _KINDS or type(result) not in SCALARS:
        return None
    if routine.form not in (FUNCTION, METHOD) or source.last_step.expression != action:
        return None
    if result is not None and (hint.kind != hints.SCALAR or _passes_for(result, hint)):
        return None
    sites = View(source, drafter.catalogue).sites
    is_stub = not drafter.catalogue.facts(routine.scope).returns
    if (
        hint.cls is type(None)
        or is_stub
        or not all(s.hint and conforms(s.node, s.hint) for s in sites)
    ):
        return None
    check = operation(var("result"), "is not", nodes.NONE)
    if result is not None:
        check = builtin("isinstance", var("result"), ref("builtins", hint.cls.__name__))
    case = nodes.with_children(source, (*source.parts[:-1], let("result", action)))
    message = f"{routine.scope} returns {result!r}, which its annotation rules out"
    return Finding(case, "ReturnType", message, routine.line, LAW, check=check)


def _passes_for(result: object, hint: Hint) -> bool:
    return isinstance(result, hint.cls) or (hint.cls is float and isinstance(result, int))


def _lost_on_the_way(drafter: Drafter, test: Test, writer: Routine) -> Finding | None:
    """Only for a pair that gives the ordinary input back, and so is meant to."""
    *before, last = test.source.parts
    action = action_in(last)
    kin = (
        t for t in drafter.catalogue.routines if (t.owner, t.form) == (writer.owner, writer.form)
    )
    reader = next((each for each in kin if are_inverse(writer.name, each.name)), None)
    if reader is None or action.kind != nodes.CALL or len(action.children) != 2:
        return None
    callee, given = action.children
    back = callee._replace(value=reader.name if callee.children else reader.reference)

    def trip(value: Node) -> tuple[Node, Node | None]:
        case = nodes.case([*before, let("result", call(back, call(callee, value)))])
        run = drafter.run(case, PLAIN, FUEL)
        return case, literal(run.variables["result"]) if "result" in run.variables else None

    if trip(given)[1] != given:
        return None
    for said, value in neighbours(given):
        case, returned = trip(value) if said in _ROUND_TRIP_EDGES else (value, value)
        if returned not in (value, None):
            message = f"{reader.name} does not give back what {writer.name} was given"
            check = operation(var("result"), "==", value)
            return Finding(case, "RoundTrip", message, reader.line, LAW, check=check)
    return None


_Law = Callable[[Any, Any], tuple[str, Node] | None]


def _unequal_hashes(first: Any, second: Any) -> tuple[str, Node] | None:
    if first == second and hash(first) != hash(second):
        check = operation(builtin("hash", _FIRST), "==", builtin("hash", _SECOND))
        return "two equal objects have different hashes", check
    return None


def _no_order(first: Any, second: Any) -> tuple[str, Node] | None:
    if (first < second) is True:
        for symbol, holds in (("==", first == second), ("<", second < first)):
            if holds is True:
                both = operation(
                    operation(_FIRST, "<", _SECOND), "&", operation(_SECOND, symbol, _FIRST)
                )
                message = f"first < second, and yet second {symbol} first"
                return message, Node(nodes.OPERATOR, "not", (both,))
    return None


def _of_pairs(drafter: Drafter, tests: list[Test], routine: Routine, law: _Law) -> Finding | None:
    made = _constructions(drafter, tests, routine)
    live: list[tuple[Node, object]] = []
    for node in made:
        run = drafter.run(nodes.case([let("made", node)]), PLAIN, FUEL)
        live += [(node, value) for value in run.variables.values()]
    found: list[Finding] = []

    def compare(_: Run) -> None:
        for (one, first), (other, second) in permutations(live, 2):
            with suppress(Exception):  # they need not be comparable
                if broken := law(first, second):
                    case = nodes.case([let("first", one), let("second", other)])
                    name = "Order" if law is _no_order else "Hash"
                    found.append(Finding(case, name, broken[0], routine.line, LAW, check=broken[1]))
                    return

    drafter.executor.run(nodes.case([]), PLAIN, FUEL, inspect=compare)
    return found[0] if found else None


def _constructions(drafter: Drafter, tests: list[Test], routine: Routine) -> list[Node]:
    """Those in the tests, the first of them twice, and its neighbours."""
    views = (View(test.source, drafter.catalogue) for test in tests)
    seen = [o.node for view in views for o in view.objects if routine.owner in o.cls.__mro__]
    known = [node for node in dict.fromkeys(seen) if not nodes.uses_variables(node)]
    if not known:
        return []
    first = nodes.case([let(None, known[0])])
    near = [
        nodes.replace(first, site.path, other).children[0].children[0]
        for site in View(first, drafter.catalogue, meant=True).sites
        for said, other in neighbours(site.node)
        if said in ("upper case", "float", "reversed", "negative") and conforms(other, site.hint)
    ]
    return [known[0], *near[: MAX_OBJECTS // 2], *known][:MAX_OBJECTS]
