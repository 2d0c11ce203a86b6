"""Whose code a file or a module is: ours, the standard library's, or an installed package's."""

from __future__ import annotations

import os

ENGINE_FOLDER = os.path.dirname(os.path.dirname(__file__))  # holds all our code
ENGINE_FILES = ENGINE_FOLDER + os.sep  # how the path of each file of ours starts
ENGINE_PACKAGE = __name__.partition(".")[0]  # a worker loads us under a private name

_STANDARD_FILES = os.path.dirname(os.__file__) + os.sep


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def is_standard_file(path: str) -> bool:
    return path.startswith(_STANDARD_FILES) and not is_installed(path)
