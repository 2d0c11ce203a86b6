"""Every kind of check, and the observer that looks for them all."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from typing import NamedTuple

from ...execution.outcome import Run, underlying
from ...execution.world import World
from ...subject.catalogue import Catalogue
from ...subject.provenance import ENGINE_FOLDER
from ...testcase.nodes import Node
from . import (
    called,
    changed,
    defined,
    logged,
    looked_up,
    printed,
    returned,
    stored,
    warned,
    written,
)
from .readers import Readers
from .scene import CALLED, CHANGED, PRINTED, RETURNED, WRITTEN, Heard, Observation, Scene

MAX_MESSAGE = 60
# Addresses, and the names that the search's doubles and the written test's mocks do not share.
_INCIDENTAL = r"0x[0-9a-f]{6,}|\bStub\b|SpyStub|StandIn|Mock|_covsearch|Concrete[A-Z]|__main__"


class Kind(NamedTuple):
    observe: Callable[[Scene], None]
    most: int  # checks of this kind in one test
    latest_first: bool = False  # the last things that happened are those that the rest led up to
    if_changed: bool = True  # worth little where it held before the last step too
    only_if_changed: bool = False  # and there it is worth nothing


# In the order that a test lists them.
KINDS = {
    RETURNED: Kind(returned.observe, 6),
    CHANGED: Kind(changed.observe, 4),
    "looked up": Kind(looked_up.observe, 2, only_if_changed=True),
    "defined": Kind(defined.observe, 3),
    "stored": Kind(stored.observe, 3),
    PRINTED: Kind(printed.observe, 1),
    "warned": Kind(warned.observe, 1),
    "logged": Kind(logged.observe, 1, latest_first=True, only_if_changed=True),
    WRITTEN: Kind(written.observe, 2),
    CALLED: Kind(called.observe, 2, latest_first=True, if_changed=False),
}


class Observer:
    def __init__(self, catalogue: Catalogue, world: World) -> None:
        self._catalogue, self._world = catalogue, world
        self.readers = Readers(catalogue)
        places = [
            os.path.dirname(world.folder),
            catalogue.subject.package_root,
            catalogue.subject.shelter.project,
            ENGINE_FOLDER,
            sys.prefix,
            sys.base_prefix,
        ]
        patterns = [_INCIDENTAL, *(re.escape(p) for p in places if len(p) > 4)]
        # The next release, of Python or of the project, changes these and breaks nothing.
        versions = sys.version.split()[0], vars(catalogue.subject.module).get("__version__")
        patterns += [
            rf"(?<![\d.]){re.escape(version)}(?!\.?\d)"
            for version in versions
            if isinstance(version, str) and version
        ]
        self._incidental = re.compile("|".join(patterns))

    def observe(
        self,
        case: Node,
        whole: Node,
        run: Run,
        result: str | None,
        heard: Heard,
        found: list[Observation],
    ) -> None:
        """Adds to `found` as it goes, so that a property which hangs loses only what follows."""
        tools = self._catalogue, self._world, self._incidental, self.readers
        scene = Scene(*tools, case, whole, run, result, heard, found)
        for about, kind in KINDS.items():
            if run.error is None or about == PRINTED:
                scene.look(about, kind.observe)

    def message(self, error: BaseException) -> str:
        """The start of an exception's message, up to the first thing that could vary."""
        try:
            text = str(underlying(error)).strip().partition("\n")[0]
        except Exception:
            return ""
        if found := self._incidental.search(text):
            text = (
                text[: found.start()]
                .rpartition(" ")[0]
                .partition("<")[0]
                .partition("namespace(")[0]
            )
        return text if len(text) <= MAX_MESSAGE else text[:MAX_MESSAGE].rpartition(" ")[0]
