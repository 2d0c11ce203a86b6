"""Parts a case that makes unrelated calls into a test for each."""

from __future__ import annotations

from ...testcase import nodes
from ...testcase.nodes import Node
from ..drafting import Drafter


def split(drafter: Drafter, case: Node, required: int) -> list[tuple[Node, int]]:
    """Cases that cover `required` between them, each with its share.

    The search may keep a call only because it covers something in passing. A reader would take
    it for set-up, and nothing would check its result.
    """
    idle = [index for index in range(len(case.parts) - 1) if _is_unread(case, index)]
    whole = drafter.run(case) if idle else None
    for index in idle:
        assert whole is not None
        early = nodes.with_children(case, case.parts[: index + 1])
        late = nodes.replace(case, (index,), None)
        rest = drafter.run(late)
        own = required & ~rest.mask
        is_same = type(rest.error) is type(whole.error) and rest.verdict <= whole.verdict
        if own and is_same and rest.step == whole.step - 1:
            first = drafter.run(early)
            if first.writable and not own & ~first.mask:
                others = required & ~own
                return [(early, own), *(split(drafter, late, others) if others else ())]
    return [(case, required)]


def _is_unread(case: Node, index: int) -> bool:
    step, later = case.parts[index], case.parts[index + 1 :]
    parts = [part for each in later for part in nodes.walk(each)]
    is_read = any(p.kind == nodes.VERBATIM or p[:2] == (nodes.VAR, step.value) for p in parts)
    return step.kind == nodes.LET and not (step.value and is_read)
