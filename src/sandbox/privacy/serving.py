"""Gives one confined process the stand-ins that it asks for, as files in its scratch folder."""

from __future__ import annotations

import json
import os
import threading
from contextlib import suppress
from pathlib import Path

from ...subject.private_files import SHADOW, VARIABLES, answer_file
from ..channel import out_of_reach
from ..secrets import env_files
from . import formats
from .project import privacy_of
from .values import stand_in

# Code takes these for granted, and makes its own folder inside them.
_HOME_FOLDERS = (".cache", ".config", ".local/share", ".local/state")


class StandInServer:
    """Variants differ, so verification drops a test that a private value can still reach."""

    def __init__(self, scratch: str, project: str, variant: int, keeps_credentials: bool) -> None:
        """With `keeps_credentials`, files that are public are read as they are."""
        self._scratch, self._project, self._variant = scratch, os.path.realpath(project), variant
        self.privacy = privacy = privacy_of(project)
        self._lock, self._is_closed = threading.Lock(), False
        Path(scratch, SHADOW).mkdir()
        for folder in _HOME_FOLDERS:
            Path(scratch, "home", folder).mkdir(parents=True, exist_ok=True)
        declared: dict[str, str] = {}
        for file in map(os.path.realpath, env_files(self._project)):
            variables = self._serve(file)
            declared = (variables if os.path.basename(file) == ".env" else {}) | declared
        questions, self.their_end = map(out_of_reach, os.pipe())
        told = {
            "declared": declared,
            "exported": {name: stand_in(name, v, variant) for name, v in os.environ.items()},
            "hidden": sorted(privacy.hidden),
            "altered": [] if keeps_credentials else sorted(privacy.credentials),
            "project": self._project,
            "questions": self.their_end,
        }
        Path(scratch, VARIABLES).write_text(json.dumps(told))
        threading.Thread(target=self._answer, args=[questions], daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True

    def _answer(self, descriptor: int) -> None:
        with open(descriptor, "rb") as questions:
            for line in questions:
                with self._lock, suppress(OSError, ValueError):
                    if not self._is_closed:
                        self._serve(os.path.realpath(json.loads(line)))

    def _serve(self, path: str) -> dict[str, str]:
        """Returns the variables that the file declares, if it is of that kind."""
        found, declared = self.privacy.stand_in(path, self._variant), {}
        if found:
            copy = Path(f"{self._scratch}/{SHADOW}{path}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(found.content)
            text = found.content.decode(errors="replace")
            if formats.format_of(path, text) == formats.ENV:
                declared = formats.variables_in(text)
                self._make_folders(path, declared)
        answer = Path(answer_file(self._scratch, path))
        draft = answer.with_suffix(".new")
        draft.write_text(json.dumps({"made": found and found.made, "declared": declared}))
        draft.replace(answer)
        return declared

    def _make_folders(self, path: str, made: dict[str, str]) -> None:
        """A variable that names a folder gets one of its stand-in's name."""
        for name, value in formats.variables_in(
            Path(path).read_text("utf-8-sig", "replace")
        ).items():
            if value and os.path.isdir(os.path.join(self._project, os.path.expanduser(value))):
                folder = Path(f"{self._scratch}/{SHADOW}{self._project}", made[name].lstrip("/"))
                folder.mkdir(exist_ok=True, parents=True)
