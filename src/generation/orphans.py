"""Test files whose module has been deleted or moved."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..campaign.options import RunOptions
from ..common import output
from ..common.errors import MISSED
from ..common.events import Observer
from ..common.output import shown
from ..subject.locate import Target
from ..upkeep.saved import Unusable, parsed
from .choosing import in_shard
from .report import Failed
from .untested import source_of


def orphans(members: Sequence[Target], options: RunOptions, observer: Observer) -> Iterator[Failed]:
    """Within the packages of the run's modules. `--update` deletes the unedited ones."""
    packages = {t.module.rpartition(".")[0]: t for t in members if t.file and "." in t.module}
    for path in sorted(options.output_folder.glob("test_*.py")) if packages else ():
        module = output.subject_named_in(path) or ""
        sibling = next((t for name, t in packages.items() if module.startswith(f"{name}.")), None)
        if not (sibling and output.is_suite(path) and in_shard(module, options.shard)):
            continue
        root = Path(sibling.file or "").parents[sibling.module.count(".")]
        roots = (str(root), *sibling.roots)
        if source_of(sibling._replace(module=module, file=None, roots=roots)):
            continue
        is_unedited = _is_unedited(path)
        if options.update and is_unedited:
            os.unlink(path)
            observer.notice(f"Removed {shown(path)}: {module} is gone.")
        else:
            remedy = (
                "run again with --update" if is_unedited else "move your own tests and delete it"
            )
            reason = f"Behaviour change: {module} is gone, so {shown(path)} fails."
            yield Failed(module, f"{reason}\nIf that is meant, {remedy}.", MISSED)


def _is_unedited(path: Path) -> bool:
    try:
        file = parsed(path.read_bytes())
    except (Unusable, OSError):
        return False
    return all(name in file.ours and not file.is_commented(u) for name, u in file.units.items())
