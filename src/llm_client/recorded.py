"""Reads the JSONL format of --record and --replay, which docs/models.md describes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from ..common.errors import ModelSetupError
from ..common.records import Record

# Raised only when a field changes its meaning. A line without one is read as version 1.
VERSION = 1


def read(path: Path) -> Iterator[Record]:
    """Each recorded reply. A damaged line is skipped, as a killed run may leave one."""
    usable = damaged = 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line in filter(str.strip, file):
                if entry := _entry(line):
                    if entry.get("version", VERSION) != VERSION:
                        raise ModelSetupError(
                            f"{path} is a version {entry['version']} recording, and this covsearch "
                            f"reads version {VERSION}. Upgrade covsearch, or record it again."
                        )
                    usable += 1
                    yield entry
                else:
                    damaged += 1
    except OSError as error:
        raise ModelSetupError(
            f"Cannot read {path}: {error.strerror}. Give --replay a file that --record wrote."
        ) from None
    if damaged and not usable:
        raise ModelSetupError(
            f"{path} holds no replies. --replay needs a JSON object on each line, "
            'with "module" and "reply".'
        )


def is_unanswered(path: Path) -> bool:
    """Whether every line is a request with no reply, so that nothing is lost by replacing it."""
    try:
        entries = map(json.loads, filter(bytes.strip, path.read_bytes().split(b"\n")))
        return all(entry["messages"] and not entry.get("reply") for entry in entries)
    except (OSError, ValueError, TypeError, KeyError):
        return False


def _entry(line: str) -> Record | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(entry, dict):
        return None
    return entry if all(isinstance(entry.get(key), str) for key in ("module", "reply")) else None
