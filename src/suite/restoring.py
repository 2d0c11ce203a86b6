"""What a written test must put back, given what its run changed."""

from __future__ import annotations

from ..sandbox.outcome import Run
from ..subject.references import SCALARS, resolve
from ..testcase import draft, nodes
from ..testcase.draft import Restore

MAX_DEPTH = 6


def restores_for(run: Run) -> tuple[Restore, ...]:
    found = [_copyable(restore) for restore in run.changed]
    if run.trace is not None and "loop" in run.trace.unsteady:
        found.append(Restore(draft.EVENT_LOOP))
    return tuple(dict.fromkeys(found))


def _copyable(restore: Restore) -> Restore:
    """A deep copy of anything but plain data fails, or makes twins of objects that must be one."""
    how, owner, name = restore
    if how != draft.MUTATED_DEEPLY or owner is None:
        return restore
    try:
        reference = owner.children[1] if owner.kind == nodes.CALL else owner
        is_plain = _is_plain(getattr(resolve(reference.value), name), 0)
    except Exception:
        is_plain = False
    return restore if is_plain else restore._replace(how=draft.MUTATED)


def _is_plain(value: object, depth: int) -> bool:
    if isinstance(value, dict):
        value = list(dict.values(value))
    if isinstance(value, list | tuple | set):
        return depth < MAX_DEPTH and all(_is_plain(member, depth + 1) for member in value)
    return type(value) in SCALARS or isinstance(value, type) or type(value) is type(_is_plain)
