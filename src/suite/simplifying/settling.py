"""Rewrites a case from the search's form into the form that is printed."""

from __future__ import annotations

import ast
import builtins
import locale
import os
from collections import defaultdict
from collections.abc import Collection

from ...execution import spies
from ...execution.outcome import Run
from ...execution.trace import Trace
from ...search.inputs.steps import bound_names
from ...search.sites import View, class_of
from ...subject.catalogue import Catalogue
from ...subject.references import is_name, resolve
from ...testcase import nodes
from ...testcase.helpers import is_fixture_node
from ...testcase.literals import unused
from ...testcase.nodes import Node

RESULT = "result"
_OBSERVABLE = frozenset(
    {nodes.LIST, nodes.DICT, nodes.SET, nodes.STANDIN, nodes.STUB, nodes.CALL, nodes.TWEAK}
)
_LOCALE_VARIABLES = ("LANG", "LANGUAGE", *(name for name in vars(locale) if name[:3] == "LC_"))
MAX_INLINE_NODES = 14  # a larger argument reads better under a name of its own


def unshared(node: Node) -> Node:
    """A copy in which no node stands twice, so that a trace can tell them apart."""
    return Node(node.kind, node.value, tuple(map(unshared, node.children)))


def without_idle_ending(case: Node) -> Node:
    """A last step such as `len("abc")` would make it a test of Python."""
    *before, last = case.parts
    parts = list(nodes.walk(last.expression)) if last.kind == nodes.LET else []
    is_idle = all(
        part.kind in (nodes.CALL, *nodes.LITERALS) or str(part.value).startswith("builtins:")
        for part in parts
    )
    if parts and is_idle and before and before[-1].kind not in nodes.GIVENS:
        return without_idle_ending(nodes.with_children(case, before))
    return case


def with_hash_compared(case: Node) -> Node:
    """The number differs from run to run; that an equal object has the same one does not."""
    *before, last = case.parts
    hashing = last.expression if last.kind == nodes.LET else nodes.NONE
    if hashing.kind != nodes.CALL or hashing.callee != nodes.ref("builtins", "hash"):
        return case
    made = {nodes.var(step.value): step.expression for step in before if step.kind == nodes.LET}
    twin = nodes.with_children(hashing, (made.get(part, part) for part in hashing.children))
    same = Node(nodes.OPERATOR, "==", (hashing, twin))
    return nodes.with_children(case, [*before, nodes.let(last.value, same)])


def with_answers_in_order(case: Node, run: Run) -> Node:
    """A Mock answers in turn, not by calling line: list what each stub actually gave."""
    assert run.trace is not None
    given: dict[int, list[Node]] = defaultdict(list)
    for request in run.trace.requests:
        if request.what == spies.ANSWERED and request.detail[1] is not None:
            given[id(request.node)].append(request.detail[1].answer.children[0])

    def settle(node: Node) -> Node:
        if node.kind != nodes.STUB:
            return nodes.with_children(node, map(settle, node.children))
        results = given.get(id(node), [])
        if all(repr(result) == repr(results[0]) for result in results):
            results = results[:1]
        return nodes.with_children(node, (nodes.answer(settle(result)) for result in results))

    return settle(case)


def with_strict_standins(node: Node, lacking: Collection[type]) -> Node:
    """A stand-in that must lack what it was not given says so by naming its `__class__`."""
    children = [with_strict_standins(child, lacking) for child in node.children]
    if node.kind == nodes.STANDIN and node.value and resolve(node.value) in lacking:
        if not any(child.value == "__class__" for child in children):
            children.append(nodes.keyword("__class__", Node(nodes.REF, node.value)))
    return nodes.with_children(node, children)


def variables_given(case: Node, trace: Trace) -> set[str]:
    """Those of the environment that the case sets, by itself or through a fixture."""
    given = {part.value for part in case.parts if part.kind == nodes.ENV}
    if any(map(is_fixture_node, nodes.walk(case))):
        given |= trace.variables_set - os.environ.keys()
    return given


def with_variables_as_found(case: Node, run: Run, known: Collection[object]) -> Node:
    """Where the test runs, an unset variable may well be set, and the language be another."""
    assert run.trace is not None
    given = variables_given(case, run.trace)
    written = {part.value for part in nodes.walk(case) if part.kind == nodes.CONST}
    read = [call.values[1] for call in run.trace.library_calls if call.reads == "environment"]
    found = [
        Node(nodes.ENV, name, (nodes.const(os.environ.get(name)),))
        for name in dict.fromkeys(name for name in read if type(name) is str)
        if name.isidentifier() and (name in known or name in written)
        if name not in given and (name not in os.environ or name in _LOCALE_VARIABLES)
    ]
    return nodes.case([*case.parts, *found])


def with_drives(case: Node, run: Run) -> Node:
    """Spell out how lazy results were run, and name the last result."""
    parts = list(case.parts)
    for index, how in run.drives.items():
        value = parts[index].children[0]
        lazy = value.expression if value.kind == nodes.DRIVE else value
        parts[index] = nodes.let(parts[index].value, Node(nodes.DRIVE, how, (lazy,)))
    last = parts[-1]
    if last.kind == nodes.VERBATIM and run.error is None and _is_bare_call(last.value):
        parts[-1] = last._replace(value=f"{_free(RESULT, _taken(case))} = {last.value}")
    if last.kind == nodes.LET and run.error is None:
        if last.value is None or (last.value != RESULT and not class_of(last.expression)):
            parts[-1] = nodes.let(_free(RESULT, _taken(case)), last.expression)
    return nodes.with_children(case, parts)


def _is_bare_call(source: str) -> bool:
    match ast.parse(source).body:
        case [ast.Expr(ast.Call())]:
            return True
    return False


def result_name(case: Node) -> str | None:
    last = case.last_step
    if last.kind == nodes.VERBATIM:  # such as `text = render(**fields)`
        match ast.parse(last.value).body[-1:]:
            case [ast.Assign([ast.Name(name)], ast.Call())]:
                return name
    return last.value if last.kind == nodes.LET else None


def with_named_arguments(case: Node, catalogue: Catalogue) -> tuple[Node, list[str]]:
    """Bind the arguments that a call might change or call back, so that checks can name them."""
    taken, named, parts = _taken(case), [], []
    sites = View(case, catalogue).sites
    for index, part in enumerate(case.parts):
        if part.kind == nodes.LET and (index == len(case.parts) - 1 or part.value):
            outer: nodes.Path | None = None
            for site in sites:
                inside = outer is not None and site.path[: len(outer)] == outer
                if site.path[0] != index or len(site.path) < 3 or inside:
                    continue
                outer = site.path
                if site.node.kind in _OBSERVABLE:
                    name = _free(site.word.strip("[]0123456789").lower(), taken)
                    taken.add(name)
                    named.append(name)
                    parts.append(nodes.let(name, site.node))
                    part = nodes.replace(part, site.path[1:], nodes.var(name))
        parts.append(part)
    return nodes.with_children(case, parts), named


def without_idle_names(case: Node, named: list[str], checks: tuple[Node, ...]) -> Node:
    """Put small arguments back in their calls where no check needs their names."""
    used = {node.value for check in checks for node in nodes.walk(check) if node.kind == nodes.VAR}
    idle = {
        part.value: part.children[0]
        for part in case.parts
        if part.kind == nodes.LET
        and part.value in named
        and part.value not in used
        and sum(1 for _ in nodes.walk(part)) <= MAX_INLINE_NODES
        and part.children[0].kind != nodes.TWEAK
    }

    def inline(node: Node) -> Node:
        if node.kind == nodes.VAR:
            return idle.get(node.value, node)
        return nodes.with_children(node, map(inline, node.children))

    kept = [part for part in case.parts if not (part.kind == nodes.LET and part.value in idle)]
    return nodes.with_children(case, map(inline, kept))


def _taken(case: Node) -> set[str]:
    verbatim = " ".join(part.value for part in case.parts if part.kind == nodes.VERBATIM)
    return bound_names(case) | set(
        "".join(c if c.isalnum() or c == "_" else " " for c in verbatim).split()
    )


def _free(name: str, taken: set[str]) -> str:
    if not is_name(name) or name in ("self", "l"):
        name = "value"
    if name in vars(builtins):
        name = f"{name}_value"
    return unused(name, taken) if f"other_{name}" in taken or name not in taken else f"other_{name}"
