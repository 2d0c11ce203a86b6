"""Makes a `Decimal` that the code worked out what a condition wants it to be."""

from __future__ import annotations

import re
from decimal import Decimal

from ...testcase.nodes import Node, const
from ..editor import Editor

_WRITTEN = re.compile(r"-?\d{1,12}(\.\d{1,12})?")
_CENT = Decimal("0.01")


def are_amounts(mine: object, other: object) -> bool:
    kinds = {type(mine), type(other)}
    return Decimal in kinds and kinds <= {Decimal, int}


def moved(editor: Editor, what: str, mine: Decimal | int, other: Decimal | int) -> Node | None:
    """Moves one of the case's amounts by the gap, which is right for a sum or a difference."""
    sites = editor.constants(lambda value: type(value) is str and bool(_WRITTEN.fullmatch(value)))
    site = editor.pick([each for each in sites if each.name.endswith(":")])
    if site is None:
        return None
    rng, current = editor.rng, Decimal(site.node.value)
    is_exact = what in ("==", "!=") and mine != other
    wanted = other + (0 if is_exact else _CENT * rng.choice((-1, 0, 1)))
    text = f"{rng.choice((wanted, current + wanted - mine, current - wanted + mine)) + 0 * _CENT:f}"
    return editor.put(site, const(text)) if _WRITTEN.fullmatch(text) else None
