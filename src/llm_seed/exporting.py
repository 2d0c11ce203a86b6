"""Writes the requests of a run as a recording that lacks its replies."""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path

from ..model.recorded import VERSION
from ..model.styles import WHOLE
from ..model.tokens import user
from ..sandbox.privacy.project import without_private_values
from . import recording
from .briefing import Briefing


def export(path: Path, briefing: Briefing, done: Collection[int], tokens: int) -> int:
    units = briefing.units(done)
    for unit in units:
        entry = {
            "version": VERSION,
            "module": briefing.module,
            "target": unit.target,
            "style": WHOLE,
            "messages": [user(without_private_values(briefing.opening(unit, tokens)))],
        }
        recording.append(path, json.dumps(entry))
    return len(units)
