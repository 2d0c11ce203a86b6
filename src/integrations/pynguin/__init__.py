"""covsearch as a plug-in for Pynguin. docs/pynguin.md has the whole picture."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import Literal

__all__ = ["attach"]


def attach(
    algorithm: object,
    *,
    model: str | None = None,
    base_url: str | None = None,
    model_command: str | None = None,
    mocks: Literal["never", "boundary", "any"] = "any",
    python: str | os.PathLike[str] | None = None,
) -> AbstractContextManager[None]:
    """Inside the `with` block, a DynaMOSA or MOSA algorithm gets seeds at its plateaus.

    Pynguin itself stays in this process, unconfined. Raises `covsearch.Error` for bad arguments.
    """
    from .attaching import attached  # not at the top: the confined process loads this file too

    named = {"model": model, "base_url": base_url, "model_command": model_command}
    return attached(algorithm, named, mocks, os.fspath(python) if python else None)
