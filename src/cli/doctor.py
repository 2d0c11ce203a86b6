"""Try a tiny generation, and the model. None of your code is run or sent."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..campaign.options import find_python
from ..commands.doctor import FAILED, checks
from ..llm_client.options import add_model_arguments, model_options
from .arguments import add_common_arguments
from .text import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    add_model_arguments(parser)


def run(namespace: argparse.Namespace, began: float) -> int:
    options = model_options(namespace)
    python = find_python(namespace.python, Path.cwd())
    failed = False
    for check in checks(python, options, began + namespace.budget):
        say(f"{check.subject:12}{check.verdict:9}{check.text}")
        failed |= check.verdict == FAILED
    return int(failed)
