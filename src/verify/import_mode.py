"""A pytest plugin that keeps the project's `--import-mode`, though its `addopts` are set aside.

Without it, test files that share a name cannot be collected.
"""

from __future__ import annotations

import re

import pytest

_COMMENT = re.compile(r"(?:^|\s)[#;].*")
_OPTION = re.compile(r"""--import-mode[=\s"',]+(prepend|append|importlib)\b""")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    path = early_config.inipath
    settings = path.read_text(encoding="utf-8", errors="replace") if path else ""
    for mode in _OPTION.findall(_COMMENT.sub("", settings))[-1:]:
        early_config.known_args_namespace.importmode = mode
        args.append(f"--import-mode={mode}")
