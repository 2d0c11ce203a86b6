"""Asks git about a project, in the supervisor. Nothing in the repository can make it run code."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .locate import LoadError


class GitError(LoadError):
    """The message names the cause, then the remedy."""


def git(project: Path | str, *arguments: str, **variables: str) -> bytes:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false"]
    command += ["-c", f"core.hooksPath={os.devnull}", "-c", "core.splitIndex=false", *arguments]
    environment = {**os.environ, **variables, "GIT_DIFF_OPTS": ""}  # which would override -U
    try:
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, input=b"")
    except OSError as error:
        raise GitError(f"Cannot run git: {error.strerror}.\nInstall it.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitError(
            f"git {arguments[0]} failed: {said.removeprefix('fatal: ') or 'no common history'}.\n"
            "Name a revision of this repository. In CI, fetch its history first."
        )
    return done.stdout
