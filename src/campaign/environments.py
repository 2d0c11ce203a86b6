"""Where a project's virtual environment may be. No tool is run: that could run its code."""

from __future__ import annotations

import base64
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli


def environments_of(project: Path) -> Iterator[Path]:
    """The likeliest first. They need not exist."""
    yield from _named("VIRTUAL_ENV")
    yield from (project / folder for folder in _named("UV_PROJECT_ENVIRONMENT"))
    yield from (project / name for name in (".venv", "venv", "env"))
    for root in project.parents:  # the members of a uv workspace share its root's
        if "workspace" in _settings(root / "pyproject.toml", "tool", "uv"):
            yield from (root / each for each in _named("UV_PROJECT_ENVIRONMENT") or [Path(".venv")])
    yield from _of_poetry(project)
    yield from _of_hatch(project)
    yield from (file.parent for file in sorted(project.glob("*/pyvenv.cfg")))
    # Conda comes last: its base environment is active in most shells, whatever the project.
    yield from _named("CONDA_PREFIX")


def _of_poetry(project: Path) -> Iterator[Path]:
    home = [*_named("POETRY_CONFIG_DIR"), _user_folder("CONFIG", ".config") / "pypoetry"][0]
    told = _settings(home / "config.toml") | _settings(project / "poetry.toml")
    cache = [*_named("POETRY_CACHE_DIR"), told.get("cache-dir")][0]
    cache = cache or _user_folder("CACHE", ".cache") / "pypoetry"
    path = told.get("virtualenvs", {}).get("path", "{cache-dir}/virtualenvs")
    folder = Path([*_named("POETRY_VIRTUALENVS_PATH"), path.replace("{cache-dir}", str(cache))][0])
    found = sorted(folder.expanduser().glob(f"*-{_tag(project)}-py*"), key=os.path.getmtime)
    for entry in _settings(folder / "envs.toml").values():  # what `poetry env use` chose
        yield from (each for each in found if each.name.endswith(f"-py{entry.get('minor')}"))
    yield from reversed(found)


def _of_hatch(project: Path) -> Iterator[Path]:
    for where in (("pyproject.toml", "tool", "hatch"), ("hatch.toml",)):
        if path := _settings(project / where[0], *where[1:], "envs", "default").get("path"):
            yield project / path
    data = [*_named("HATCH_DATA_DIR"), _user_folder("DATA", ".local/share") / "hatch"][0]
    found = sorted(data.glob(f"env/virtual/*/{_tag(project)}/*"))
    # The default one has the project's name, and those of `hatch test` have it installed too.
    yield from (each for each in found if each.name == each.parent.parent.name)
    yield from (each for each in found if "test" in each.name)


def _tag(project: Path) -> str:
    """By which both tools tell projects of one name apart."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(project))).digest()
    return base64.urlsafe_b64encode(digest).decode()[:8]


def _user_folder(kind: str, usual: str) -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library" / ("Caches" if kind == "CACHE" else "Application Support")
    return [*_named(f"XDG_{kind}_HOME"), Path.home() / usual][0]


def _named(variable: str) -> list[Path]:
    return [Path(value)] if (value := os.environ.get(variable)) else []


def _settings(file: Path, *keys: str) -> dict[str, Any]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        table = tomli.loads(file.read_text("utf-8-sig"))
        for key in keys:
            table = table[key]
        return dict(table)
    return {}
