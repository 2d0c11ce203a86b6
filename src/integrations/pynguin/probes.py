"""Puts Pynguin's branch probes where they belong, since seeds reach the ones that it misplaces.

Pynguin 0.48 notes where a block's jump is, adds probes for the block's subscripts, and then adds
the jump's probe at the old position. It reads the wrong value there, and if it lands inside a
call, Python 3.11 crashes once that code is hot.
"""

from __future__ import annotations

from collections.abc import Callable

from pynguin.instrumentation.controlflow import BasicBlockNode
from pynguin.instrumentation.version import BranchCoverageInstrumentation

_JUMP_VISITORS = ("visit_bool_based_conditional_jump", "visit_none_based_conditional_jump")


def place_at_jumps() -> None:
    for name in _JUMP_VISITORS:
        if visit := getattr(BranchCoverageInstrumentation, name, None):
            setattr(BranchCoverageInstrumentation, name, _at_the_jump(visit))


def _at_the_jump(visit: Callable[..., None]) -> Callable[..., None]:
    def visit_there(
        adapter: BranchCoverageInstrumentation,
        ast_info: object,
        cfg: object,
        code_id: int,
        node: BasicBlockNode,
        jump: object,
        noted: int,
    ) -> None:
        index = next((n for n, each in enumerate(node.basic_block) if each is jump), noted)
        visit(adapter, ast_info, cfg, code_id, node, jump, index)

    return visit_there
