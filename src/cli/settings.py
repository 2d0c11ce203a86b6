"""Options from `[tool.covsearch]` and from `COVSEARCH_*` variables. Flags win, then variables."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from ..common.errors import UsageError
from ..common.records import Json, Record
from ..llm_client.options import RIVALS_OF_COMMAND

FILE, PREFIX = "pyproject.toml", "COVSEARCH_"
_OTHER_VARIABLES = frozenset({"debug", "without", "real-home", "api-key"})
# A repository that you have only cloned must not be able to send your code or your key anywhere.
_NEVER_FROM_A_FILE = frozenset({"model", "model-command", "plan-model", "base-url", "scheduler"})
# Nor to have a file of yours overwritten or quoted.
_PATHS = frozenset("output report record html markdown coverage-file samples seeds replay".split())
_TRUE, _FALSE = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off")


def with_settings(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> list[str]:
    """The arguments, after a flag for each setting that applies and that they do not give."""
    table, variables = _table(), _variables()
    if not (table or variables):
        return list(arguments)
    from . import generate

    generate.add_arguments(whole := argparse.ArgumentParser(add_help=False))
    known = {*_actions(whole), "targets", "accept"}
    for key, value in table.items():
        _check_name(key, known, f"{FILE}: [tool.covsearch] has no setting {key}", str)
        _check_reach(key, value)
    for key in variables:
        _check_name(
            key, known | _OTHER_VARIABLES, f"There is no setting {_variable(key)}", _variable
        )
    given = {word.partition("=")[0].removeprefix("--") for word in arguments if word[:2] == "--"}
    # A flag also wins over a setting that it could not be given with.
    if "model-command" in given:
        given.update(RIVALS_OF_COMMAND)
    elif not given.isdisjoint(RIVALS_OF_COMMAND):
        given.add("model-command")
    flags: list[str] = []
    actions = _actions(parser)
    if "diff" not in actions:  # to another subcommand, these would mean something else
        meanings = ("report",) if "fresh" in actions else ("report", "output", "budget")
        if "accept" in actions:  # `compare` only reads the suites that are there
            meanings = ("report", "markdown", "output")
            if suites := (table | variables).get("output"):
                parser.set_defaults(suites=Path(str(suites)))
        actions = {key: action for key, action in actions.items() if key not in meanings}
    for key, value in (table | variables).items():
        where = _variable(key) if key in variables else f"{FILE}: {key}"
        if key == "targets":
            parser.set_defaults(usual_targets=list(map(str, _listed(value, key in variables))))
        elif key in actions and key not in given:
            flags += _flags(key, value, actions[key], where, key in variables)
    return [*flags, *arguments]


def _actions(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    flags = ((flag, action) for action in parser._actions for flag in action.option_strings)
    return {flag[2:]: action for flag, action in flags if flag[:2] == "--" and "help" not in flag}


def _table() -> Record:
    try:
        text = Path(FILE).read_text("utf-8-sig", "replace")
    except OSError:
        return {}
    if "covsearch" not in text:
        return {}
    import tomli

    try:
        table = tomli.loads(text).get("tool", {}).get("covsearch", {})
        return {key.replace("_", "-"): value for key, value in table.items()}
    except (tomli.TOMLDecodeError, AttributeError) as error:
        raise UsageError(f"Cannot read [tool.covsearch] in {FILE}: {error}.") from None


def _variables() -> Record:
    ours = {name: value for name, value in os.environ.items() if name.startswith(PREFIX) and value}
    keys = {name.removeprefix(PREFIX).lower().replace("_", "-"): v for name, v in ours.items()}
    return {key: value for key, value in keys.items() if key not in _OTHER_VARIABLES}


def _variable(key: str) -> str:
    return PREFIX + key.upper().replace("-", "_")


def _check_name(
    key: str, known: Collection[str], complaint: str, spell: Callable[[str], str]
) -> None:
    if key not in known:
        (nearest,) = get_close_matches(key, known, 1, 0)
        raise UsageError(f"{complaint}.\nThe nearest is {spell(nearest)}.")


def _check_reach(key: str, value: Json) -> None:
    is_outside = key in _PATHS and any(
        not Path(str(path)).resolve().is_relative_to(Path.cwd().resolve())
        for path in _listed(value, False)
    )
    if key in _NEVER_FROM_A_FILE or is_outside:
        why = "leads outside the project" if is_outside else "decides where your code is sent"
        raise UsageError(
            f"{FILE} may not set {key}: it {why}.\nRemove it, and use --{key} or {_variable(key)}."
        )


def _listed(value: Json, is_variable: bool) -> Sequence[Json]:
    if is_variable:
        return str(value).split(",")
    return value if isinstance(value, list) else [value]


def _flags(
    key: str, value: Json, action: argparse.Action, where: str, is_variable: bool
) -> Iterator[str]:
    if action.nargs == 0:
        if str(value).lower() not in (*_TRUE, *_FALSE):
            raise UsageError(f"{where} must be true or false.")
        yield from [f"--{key}"] * (str(value).lower() in _TRUE)
        return
    repeats = isinstance(action, argparse._AppendAction)
    for each in _listed(value, is_variable) if repeats else [value]:
        text = ",".join(map(str, each)) if isinstance(each, list) else str(each)
        try:
            converted = action.type(text) if callable(action.type) else text
            if isinstance(each, dict) or (action.choices and converted not in action.choices):
                raise ValueError(f"choose from {', '.join(action.choices or ['text or a list'])}")
        except (ValueError, argparse.ArgumentTypeError) as error:
            raise UsageError(f"{where} cannot be {text}: {error}.") from None
        yield f"--{key}={text}"
