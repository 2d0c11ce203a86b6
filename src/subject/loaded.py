"""The target, once a worker has imported it."""

from __future__ import annotations

import ast
from types import ModuleType
from typing import NamedTuple

from ..instrument.goals import Goals
from ..instrument.recorder import Recorder
from ..testcase.nodes import Node
from .shelter import Shelter


class Subject(NamedTuple):
    name: str
    module: ModuleType
    path: str  # exactly the co_filename of its code
    source: str
    tree: ast.Module  # without probes
    package_root: str  # the folder of its top-level package; for a lone module, its own folder
    goals: Goals
    recorder: Recorder
    covered_at_import: int  # a mask
    shelter: Shelter  # what its import did
    conftests: tuple[ModuleType, ...] = ()
    set_up: tuple[Node, ...] = ()  # see `Target.set_up`
