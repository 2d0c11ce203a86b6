"""Move what Pynguin wrote in scratch to where its flags said, without destroying anyone's work."""

from __future__ import annotations

import hashlib
import json
import os
from itertools import count
from pathlib import Path

from ...common import output
from ...common.errors import UsageError

MANIFEST = ".covsearch-reports.json"  # a report cannot carry a stamp, so its hash is kept here
MANIFEST_VERSION = 1
_STATISTICS = "statistics.csv"
_FLAGS = {
    "tests": "--output-path",
    "crashes": "--crash-path",
    "reports": "--report-dir",
    "log": "--log-file",
}


class Delivery:
    def __init__(self, scratch: str, places: dict[str, str], project: Path) -> None:
        self._scratch, self._project = Path(scratch), project
        self._places = {role: Path(places[role]) for role in _FLAGS if role in places}
        for role, place in self._places.items():
            reason = output.why_unwritable(place.parent if role == "log" else place)
            if role == "log" and place.is_dir():
                reason = "Is a directory"
            if reason:
                raise UsageError(f"Cannot write to {place}: {reason}.\nChange {_FLAGS[role]}.")

    def translated(self, text: str) -> str:
        """With the paths that the user gave in place of those in scratch."""
        for role, place in self._places.items():
            text = text.replace(str(self._scratch / role), str(place))
        return text

    def deliver(self) -> list[output.Destination]:
        """Returns where the test files went."""
        written = []
        for role in ("tests", "crashes"):
            for file in self._files(role):
                place = output.choose(self._places[role], file.stem, set(), self._project)
                output.write_test_file(place.path, file.read_text("utf-8", "replace"))
                written.append(place)
        if reports := self._files("reports"):
            self._deliver_reports(reports, self._places["reports"])
        if "log" in self._places and _is_plain(log := self._scratch / "log"):
            _append(self._places["log"], self._content(log))
        return written

    def _files(self, role: str) -> list[Path]:
        pattern = "*" if role == "reports" else "*.py"
        found = sorted((self._scratch / role).glob(pattern)) if role in self._places else []
        return list(filter(_is_plain, found))

    def _content(self, file: Path) -> bytes:
        return os.fsencode(self.translated(os.fsdecode(file.read_bytes())))

    def _deliver_reports(self, reports: list[Path], folder: Path) -> None:
        ours = _read_manifest(folder / MANIFEST)
        for file in reports:
            content, place = self._content(file), folder / file.name
            if file.name == _STATISTICS:  # Pynguin adds a row for each run
                has_header = place.is_file() and place.stat().st_size
                _append(place, content.partition(b"\n")[2] if has_header else content)
                continue
            for number in count(1):
                is_ours = _is_plain(place) and ours.get(place.name) == _hash(place.read_bytes())
                if is_ours or not os.path.lexists(place):
                    break
                place = folder / f"{file.stem}.{number}{file.suffix}"
            output.write_atomically(place, content)
            ours[place.name] = _hash(content)
        manifest = json.dumps({"version": MANIFEST_VERSION, "files": ours}, indent=2)
        output.write_atomically(folder / MANIFEST, f"{manifest}\n".encode())


def _read_manifest(path: Path) -> dict[str, str]:
    try:
        data = json.loads(path.read_bytes())
        return dict(data["files"]) if data["version"] == MANIFEST_VERSION else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _append(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content)
