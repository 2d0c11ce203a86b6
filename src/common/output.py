"""Put a test file on disk without ever destroying someone's work."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..testcase.write.guard import GUARD_MODULE, SHARED_MODULES, has_guard

DIGEST_CHARACTERS = 12  # it detects edits, and need not resist forgery
_MARKER = "# Written by covsearch ({}). Once edited, this file is never overwritten.\n"
_MARKER_LINE = re.compile(r"^# Written by covsearch \([0-9a-f]+\).*\n", re.MULTILINE)
# A module's suite is edited in place, and its tests are told apart by `upkeep/record.py`.
SUITE_HEADER = "# Written by covsearch. Edit it freely: a rerun keeps every test that passes.\n"
_SUITE_SIGN = re.compile(rb"^\W*# (Written by covsearch\b|covsearch [0-9a-f]{12}\b)", re.MULTILINE)
_SUBJECT = re.compile(rb"""^["']{3}Tests for (\S+)\.["']{3}$""", re.MULTILINE)
# A formatter's work on the guard would look like an edit, and stop it from being renewed.
_NOT_THE_PROJECTS_CODE = (
    "# fmt: off\n# isort: skip_file\n# ruff: noqa: PGH004\n# ruff: noqa\n# mypy: ignore-errors\n"
)
_CLAIMING = threading.Lock()


class Destination(NamedTuple):
    path: Path
    avoided: Path | None  # the file in the way of the usual name


def test_file_stem(module: str) -> str:
    return f"test_{re.sub('[.-]', '_', module)}"


def stamped(text: str) -> bytes:
    return _with_marker(text.encode("utf-8"))


def is_ours(path: Path) -> bool:
    """Whether covsearch wrote the file and nobody has changed it since."""
    content = _read(path)
    return content == _with_marker(content.partition(b"\n")[2]) and not path.is_symlink()


def is_stamped(text: str) -> bool:
    """As `is_ours`, of a text."""
    return stamped(text.partition("\n")[2]) == text.encode("utf-8")


def stamp_in(text: str) -> str:
    """The header line with a hash, if it has one."""
    return found[0] if (found := _MARKER_LINE.search(text)) else ""


def is_suite(path: Path) -> bool:
    """Whether covsearch wrote it, edited since or not."""
    return bool(_SUITE_SIGN.search(_read(path))) and not path.is_symlink()


def subject_named_in(path: Path) -> str | None:
    named = _SUBJECT.search(_read(path))
    return named[1].decode(errors="replace") if named else None


def with_suite_header(text: str) -> str:
    """In place of an older release's, or above a new file."""
    if _MARKER_LINE.search(text):
        return _MARKER_LINE.sub(SUITE_HEADER, text, 1)
    return SUITE_HEADER + text if text.startswith('"""Tests for ') else text


def choose_for(
    module: str, folder: Path, owners: dict[Path, str], project: Path, label: str = ""
) -> Destination:
    """For a module's suite, and claim it: `a.b_c` and `a_b.c` would otherwise share a file.

    `label` tells it from another module of the same name.
    """
    label = label or module
    stem = test_file_stem(label)
    with _CLAIMING:
        taken = {path for path, owner in owners.items() if owner != label and stem in path.name}
        while True:
            found = choose(folder, stem, taken, project, is_suite)
            if subject_named_in(found.path) in (None, module):
                owners[found.path] = label
                return found
            taken.add(found.path)


def choose(
    folder: Path,
    stem: str,
    taken: set[Path],
    project: Path,
    is_usable: Callable[[Path], bool] = is_ours,
) -> Destination:
    """The first name that is free or ours. `taken` holds the files of this run's other modules."""
    avoided = None
    for number in count():
        suffix = ("", "_generated")[number] if number < 2 else f"_generated_{number}"
        path = folder / f"{stem}{suffix}.py"
        if path in taken:
            continue
        if is_usable(path):
            break
        obstacle = path if os.path.lexists(path) else _namesake(path, project)
        if obstacle is None:
            break
        avoided = avoided or obstacle
    return Destination(path, avoided)


def read_test_file(path: Path) -> str:
    """What `write_test_file` was given."""
    return _read(path).partition(b"\n")[2].decode("utf-8")


def write_test_file(path: Path, text: str) -> bool:
    """Write, unless the file already says this. Return whether it changed."""
    content = stamped(text)
    if has_guard(text):
        place_guard(path.parent, text)
    if _read(path) == content:
        return False
    write_atomically(path, content)
    return True


def place_guard(folder: Path, text: str = "") -> None:
    """Write or renew the guard, and what else this test file calls on. An edited one stays."""
    for name, source in shared_modules(folder).items():
        if (name == GUARD_MODULE or name in text) and Path(source).parent != folder:
            content = _NOT_THE_PROJECTS_CODE + Path(source).read_text("utf-8")
            write_test_file(folder / f"{name}.py", content)


def shared_modules(folder: Path) -> dict[str, str]:
    """For each module that tests in this folder may call on, the file that has its text."""
    places = {name: folder / f"{name}.py" for name in SHARED_MODULES}
    return {
        name: str(path if os.path.lexists(path) and not is_ours(path) else SHARED_MODULES[name])
        for name, path in places.items()
    }


def write_file(path: Path, content: bytes) -> None:
    """To a place that the user has named."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # a device or a pipe must not be replaced
    else:
        write_atomically(path.resolve(), content)


def as_json(data: object) -> bytes:
    return (json.dumps(data, indent=2, default=str) + "\n").encode()


def as_json_lines(records: Iterable[object]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".covsearch-{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def why_unwritable(folder: Path) -> str | None:
    """Try it, leaving no trace: permission bits do not tell the whole story."""
    try:
        with tempfile.TemporaryFile(dir=nearest_existing(folder)):
            return None
    except OSError as error:
        return error.strerror or str(error)


def make_state_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")


def _namesake(path: Path, project: Path) -> Path | None:
    """A test file of the user's nearby: pytest cannot import two with one name."""
    above = path.parent.parent
    if not above.is_relative_to(project) or (path.parent / "__init__.py").exists():
        return None
    for other in sorted([*above.glob(path.name), *above.glob(f"*/{path.name}")]):
        in_package = (other.parent / "__init__.py").exists()
        if not in_package and not is_suite(other):
            return other
    return None


def _read(path: Path) -> bytes:
    """The content as we would have written it: git may have converted its line ends."""
    try:
        return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
    except OSError:
        return b""


def _with_marker(body: bytes) -> bytes:
    digest = hashlib.sha256(body).hexdigest()[:DIGEST_CHARACTERS]
    return _MARKER.format(digest).encode("ascii") + body
