"""Joins a model to the search of one module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .options import RunOptions
from .pool import Loaded

if TYPE_CHECKING:
    from ..llm_seed.seeder import Seeder


def seeder_for(
    options: RunOptions, module: str, loaded: Loaded, controllers: list[list[int]], deadline: float
) -> Seeder | None:
    """None if no model is named, and then none of its slow imports are made."""
    if not options.model.enabled:
        return None
    from ..llm_seed.seeder import Seeder

    return Seeder(
        options.model,
        module=module,
        source=loaded.source,
        goals=loaded.goals,
        controllers=controllers,
        names=loaded.names,
        deadline=deadline,
        state_dir=options.state_folder,
        seed=options.seed,
        project=options.project,
    )
