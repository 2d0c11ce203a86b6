"""Finds set-up that several tests repeat word for word, to be written once as a fixture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence

from .. import nodes as n
from ..codec import encode_node
from ..draft import Draft
from ..nodes import Node

FEWEST_USES = 3
FEWEST_NODES = 8  # anything shorter is easier to read in place than to look up


def shared_setups(drafts: Sequence[Draft], taken: Container[str]) -> dict[str, Node]:
    """For each variable, the step that most often makes it."""
    long = [s for d in drafts for s in _movable(d) if sum(1 for _ in n.walk(s)) >= FEWEST_NODES]
    steps, uses = {_key(step): step for step in long}, Counter(map(_key, long))
    found: dict[str, Node] = {}
    for key, count in uses.most_common():
        if count >= FEWEST_USES and steps[key].value not in taken:
            found.setdefault(steps[key].value, steps[key])
    return found


def using(draft: Draft, setups: Mapping[str, Node]) -> tuple[Draft, list[str]]:
    """The draft without the steps that fixtures do, and the names of those fixtures."""
    moved = [s for s in _movable(draft) if s.value in setups and _key(s) == _key(setups[s.value])]
    kept = [part for part in draft.case.parts if not any(part is step for step in moved)]
    return draft._replace(case=n.case(kept)), [step.value for step in moved]


def as_fixture(step: Node) -> Draft:
    return Draft(
        step.value, n.case([Node(n.VERBATIM, f"return {n.placeholder(0)}", step.children)])
    )


def _movable(draft: Draft) -> Iterator[Node]:
    """The first steps, if they can be done before the test's givens and depend on nothing."""
    parts = draft.case.parts
    if any(part.kind == n.VERBATIM for part in parts):
        return
    has_givens = any(part.kind in n.GIVENS for part in parts)
    names = [part.value for part in parts if part.kind == n.LET]
    for step in parts[:-1]:
        if step.kind in n.GIVENS:
            continue
        kinds = [part.kind for part in n.walk(step)]
        if step.kind != n.LET or not step.value or n.VAR in kinds or n.DRIVE in kinds:
            return
        if names.count(step.value) == 1:
            if not (has_givens and (n.CALL in kinds or n.REF in kinds)):
                yield step


def _key(step: Node) -> str:
    return repr(encode_node(step))  # unlike equality, this tells 1 from True
