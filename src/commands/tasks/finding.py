"""The functions that a target or a JSON list names, each of which may become a task."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...campaign.pool import Pool
from ...common.errors import UsageError
from ...common.events import Observer
from ...common.records import read_text, text_field
from ...subject.evidence import Function
from ...subject.locate import Target, parse_target
from .slicing import Module, Unusable, parse, read_module

LOCATING_SECONDS = 30.0


class Candidate(NamedTuple):
    id: str
    module: Module
    name: str


def candidates_in(text: str, python: str, warn: Callable[[str], None]) -> Iterator[Candidate]:
    if text.endswith(".json"):
        yield from _listed(Path(text), warn)
        return
    named = parse_target(text, str(Path.cwd()))
    for target in (found for each in named for found in _with_files(each, python)):
        try:
            module = read_module(target.module, Path(target.file or ""), python)
            yield from _functions_of(module, target.only)
        except Unusable as reason:
            warn(f"{target.module} is passed over, as {reason}.")


def _with_files(target: Target, python: str) -> list[Target]:
    if target.file:
        return [target]
    with closing(Pool(python, str(Path.cwd()), target._replace(only=None), Observer())) as pool:
        pool.start()
        loaded = pool.load(LOCATING_SECONDS, lambda: None)
    return loaded if isinstance(loaded, list) else [target._replace(file=loaded.path)]


def _listed(path: Path, warn: Callable[[str], None]) -> Iterator[Candidate]:
    try:
        records = list(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is not a JSON list: {error}.") from None
    for number, record in enumerate(records, 1):
        try:
            module = Module("", text_field(record, "context"))
            yield Candidate(str(record.get("idx", number)), module, text_field(record, "func_name"))
        except (KeyError, TypeError) as error:
            warn(f"{path}, record {number}, is passed over: {error!r}.")


def _functions_of(module: Module, only: str | None) -> Iterator[Candidate]:
    """The public ones outside classes, unless one is named."""
    body = parse(module.source, module.python).body
    names = (s.name for s in body if isinstance(s, Function) and s.name[0] != "_")
    for name in [only] if only else dict.fromkeys(names):
        yield Candidate(f"{module.name}:{name}", module, name)
