"""The statements that come before the target's import, in workers and in the written file alike."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..common.errors import UsageError
from ..sandbox.privacy.values import SECRET_NAME
from ..subject.layout import pytest_setting
from ..testcase.literals import is_name, quoted
from .options import RunOptions

DJANGO_VARIABLE = "DJANGO_SETTINGS_MODULE"
PLACEHOLDER = "not-a-real-secret"
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s]*:[^/@\s]*@")
_DJANGO_DEFAULT = re.compile(rf"""{DJANGO_VARIABLE}["']\s*(?:,|\]\s*=)\s*["']([\w.]+)["']""")


def preamble_for(options: RunOptions, warn: Callable[[str], None]) -> str:
    variables = dict(_variable(text, warn) for text in options.env)
    calls = list(map(_call, options.setup))
    if settings := variables.get(DJANGO_VARIABLE) or _django_settings(options.project):
        variables[DJANGO_VARIABLE] = settings
        calls = list(dict.fromkeys([("django", "setup"), *calls]))
    lines = ["import os", ""] if variables else []
    for name, value in variables.items():
        lines.append(f"os.environ[{quoted(name)}] = {quoted(value)}")
    for module, function in calls:
        lines += [*[""] * bool(lines), f"import {module}", "", f"{module}.{function}()"]
    return "\n".join(lines)


def _variable(text: str, warn: Callable[[str], None]) -> tuple[str, str]:
    name, is_given, value = text.partition("=")
    if not name or "\0" in text:
        raise UsageError(f"--env {text} names no variable.\nWrite NAME or NAME=VALUE.")
    if is_given:
        return name, value
    if name not in os.environ:
        raise UsageError(f"--env {name}: it is not set.\nSet it, or write {name}=VALUE.")
    value = os.environ[name]
    safe = PLACEHOLDER if SECRET_NAME.search(name) else _LOGIN_IN_URL.sub("", value)
    if safe != value:
        warn(f"{name} may be a secret, and would appear in the tests, so it is set to {safe}.")
    return name, safe


def _call(text: str) -> tuple[str, str]:
    module, _, function = text.partition(":")
    if not all(map(is_name, f"{module}.{function}".split("."))):
        raise UsageError(f"--setup {text} names no function.\nWrite module:function.")
    return module, function


def _django_settings(project: Path) -> str | None:
    """pytest-django's, which are meant for tests; or else those of `manage.py`."""
    options = " ".join(pytest_setting(str(project), "addopts"))
    given: list[str] = re.findall(r"--ds[= ](\S+)", options)
    if names := given or pytest_setting(str(project), DJANGO_VARIABLE):
        return names[0]
    for script in (project / "manage.py", project / "src" / "manage.py"):
        with suppress(OSError):
            if found := _DJANGO_DEFAULT.search(script.read_text(errors="replace")):
                return os.environ.get(DJANGO_VARIABLE) or found[1]
    return None
