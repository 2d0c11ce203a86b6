"""Mends, with no search, the mistakes that keep a written test from reaching the module."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...execution.outcome import Run
from ...subject.signatures import NO_DEFAULT, UNKNOWN
from ...testcase import nodes
from ...testcase.nodes import Node
from ..inputs.values import Values
from ..sites import CallSite, View

MAX_ATTEMPTS = 10  # at one seed, before it is given up


def attempts(
    case: Node, values: Values, execute: Callable[[Node], Run]
) -> Iterator[tuple[Node, Run]]:
    """The case as it is; then with calls fitted to their signatures, and failing steps left out."""
    has_fitted = False
    for _ in range(MAX_ATTEMPTS):
        run = execute(case)
        yield case, run
        if run.error is None:
            return
        if any(refusal.kind == nodes.STDIN for refusal in run.refusals):
            case = nodes.case([*case.parts, Node(nodes.STDIN, None, (nodes.const("1\n"),))])
        elif (
            not has_fitted
            and type(run.error) is TypeError
            and (fit := _fitted(case, values)) != case
        ):
            case, has_fitted = fit, True
        elif len(case.parts) > 1:
            case = nodes.replace(case, (run.step,), None)
        else:
            return


def _fitted(case: Node, values: Values) -> Node:
    # The innermost first, since a change moves only what lies inside it.
    for site in sorted(View(case, values.catalogue).calls, key=lambda each: -len(each.path)):
        if site.signature is not UNKNOWN and site.node.children[0].kind == nodes.REF:
            call = nodes.at(case, site.path)
            case = nodes.replace(case, site.path, _fitted_call(site._replace(node=call), values))
    return case


def _fitted_call(site: CallSite, values: Values) -> Node:
    """Without the arguments that the callee does not take, and with those that it needs."""
    signature, (callee, *arguments) = site.signature, site.node.children
    positional = [each for each in arguments if each.kind != nodes.KEYWORD]
    keywords = [each for each in arguments if each.kind == nodes.KEYWORD]
    positional = positional if signature.rest else positional[: len(signature.positional)]
    keywords = [each for each in keywords if signature.options or signature.named(each.value)]
    for parameter in (*signature.positional[len(positional) :], *signature.keyword_only):
        if parameter.default is NO_DEFAULT and all(k.value != parameter.name for k in keywords):
            if keywords or parameter in signature.keyword_only:
                keywords.append(nodes.keyword(parameter.name, values.argument(parameter)))
            else:
                positional.append(values.argument(parameter))
    return nodes.call(callee, *positional, *keywords)
