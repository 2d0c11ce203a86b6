"""The project's own test files, and which of them are known to run a module."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from hashlib import sha256
from pathlib import Path

from ..campaign.options import RunOptions
from ..common import output
from ..subject.layout import pytest_setting
from ..subject.locate import Target

USUAL_PATTERNS = ("test_*.py", "*_test.py")
USUAL_HOMES = ("tests", "test")
UNITTEST_PATTERN = "test*.py"  # also Django's
_NOT_ENTERED = re.compile(r"\..*|__pycache__|node_modules|build|dist")


def test_files(options: RunOptions, places: Sequence[str]) -> Iterator[Path]:
    """Those that pytest, `unittest` or Django would run, but for ours."""
    patterns = pytest_setting(str(options.project), "python_files") or USUAL_PATTERNS
    for place in (Path(os.path.abspath(options.project / each)) for each in places):
        yield from [place] * (place.is_file() and not output.is_suite(place))
        for folder, inner, names in os.walk(place):
            is_entered = (n for n in sorted(inner) if not _NOT_ENTERED.fullmatch(n))
            inner[:] = [n for n in is_entered if not Path(folder, n, "pyvenv.cfg").exists()]
            for path in (Path(folder, name) for name in sorted(names)):
                is_pytests = any(path.match(pattern) for pattern in patterns)
                if is_pytests or (fnmatch(path.name, UNITTEST_PATTERN) and b"Test" in _read(path)):
                    yield from [path] * (not output.is_suite(path))


class Acquaintance:
    """What earlier runs saw of each test file. It only decides which files run first."""

    def __init__(self, options: RunOptions, targets: Sequence[Target]) -> None:
        self._options = options
        self._names = {target.module.rpartition(".")[2].encode() for target in targets}
        key = sha256(repr(sorted(target.label for target in targets)).encode()).hexdigest()[:16]
        self._path = options.state_folder / "touching" / f"{key}.json"
        self._seen: dict[str, bool] = {}  # by the digest of a file: whether it runs a target
        with suppress(OSError, ValueError, TypeError):
            self._seen = dict(json.loads(self._path.read_bytes()))

    def sorted(self, files: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
        """Those that run a target or name one; those never seen; and those that did not run one."""
        likely, unknown, others = groups = list[Path](), list[Path](), list[Path]()
        for path in files:
            content = _read(path)
            touches = self._seen.get(_digest(path, content))
            is_named = not self._names.isdisjoint(re.findall(rb"\w+", content))
            is_likely = is_named if touches is None else touches
            (likely if is_likely else unknown if touches is None else others).append(path)
        return groups

    def note(self, touching: Mapping[str, bool]) -> None:
        self._seen |= {_digest(Path(p), _read(Path(p))): does for p, does in touching.items()}
        with suppress(OSError):  # the next run would only be slower
            output.make_state_folder(self._options.state_folder)
            output.write_atomically(self._path, json.dumps(self._seen).encode())


def _digest(path: Path, content: bytes) -> str:
    return sha256(os.fsencode(path) + content).hexdigest()[:16]


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
