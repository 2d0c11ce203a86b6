"""The command-line options that name a model and limit its use."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..common.errors import ModelSetupError
from .command import CommandLine
from .dialect import Dialect
from .endpoint import Endpoint
from .recorded import is_unanswered, read
from .styles import STYLES
from .tokens import Ledger

# Room for the instructions and a dozen lines of code.
MIN_CONTEXT_TOKENS = 300
# A module of a thousand lines and what it needs. A server with a smaller window says so.
WHOLE_TOKENS, LEAST_WHOLE_TOKENS = 16_000, 4000
OLLAMA_PORT = ":11434"  # it alone cuts a long prompt without a word
SUITE_TIMEOUT = 600.0  # a strong model thinks for minutes about a whole suite
RIVALS_OF_COMMAND = ("model", "base-url", "plan-model", "replay", "prompts")


@dataclass(frozen=True)
class ModelOptions:
    model: str | None = None  # with a command, its `name`
    base_url: str | None = None
    plan_model: str | None = None
    record: Path | None = None
    replay: Path | None = None
    # With a reply, this fits the 4,096 tokens beyond which Ollama silently cuts a prompt.
    context_tokens: int = 2500
    whole_tokens: int = 0  # of a prompt about whole functions; 0 asks about one branch at a time
    prompts: Path | None = None
    reply_tokens: int | None = None
    reasoning_effort: str | None = None
    max_llm_tokens: int | None = None
    max_rounds: int = 2
    llm_timeout: float = 120.0
    llm_jobs: int = 2
    llm_cache: bool = True
    prompt_styles: tuple[str, ...] = tuple(STYLES)
    input_price: float | None = None
    output_price: float | None = None
    command: CommandLine | None = None
    # Travels with the options, because the cap is for the run and each module has its own seeder.
    ledger: Ledger = field(default_factory=Ledger, compare=False, repr=False)
    dialects: dict[str, Dialect] = field(default_factory=dict, compare=False, repr=False)

    @property
    def enabled(self) -> bool:
        """Only naming a model is consent to send code: a key in the environment is not."""
        return self.model is not None or self.replay is not None


def add_model_arguments(parser: argparse.ArgumentParser, *, searches: bool = True) -> None:
    """Unless the command `searches`, only those that mean something outside a search."""
    group = parser.add_argument_group(
        "language model",
        "Source code leaves this machine only when --model or --model-command is given.",
    )
    add = group.add_argument
    add("--model", metavar="NAME", help="the model to ask" + " for tests" * searches)
    add(
        "--model-command",
        metavar="CMD",
        help="or a program to ask: it reads a prompt and prints the reply",
    )
    add(
        "--base-url",
        metavar="URL",
        help="an OpenAI-compatible server (default: $OPENAI_BASE_URL, else OpenAI)",
    )
    add(
        "--context-tokens",
        type=at_least(MIN_CONTEXT_TOKENS),
        metavar="N",
        help=f"the size of a prompt (default: {WHOLE_TOKENS} for a search or a command, "
        f"or {ModelOptions.context_tokens} for Ollama and other requests)",
    )
    add(
        "--reply-tokens",
        type=at_least(1),
        metavar="N",
        help="the limit of a reply, thinking included (default: it grows if the model thinks)",
    )
    add("--reasoning-effort", metavar="LEVEL", help="such as low or high, for a model that thinks")
    add("--max-llm-tokens", type=at_least(0), metavar="N", help="a cap on the run's tokens")
    add(
        "--max-rounds",
        type=at_least(0),
        metavar="N",
        help=f"times a failed reply goes back with feedback (default: {ModelOptions.max_rounds})",
    )
    add(
        "--llm-timeout",
        type=_amount,
        metavar="SECONDS",
        help=f"the wait for one reply (default: {SUITE_TIMEOUT:g}, "
        f"or {ModelOptions.llm_timeout:g} with small prompts)",
    )
    add(
        "--llm-jobs",
        type=at_least(1),
        metavar="N",
        help=f"requests in flight at once (default: {ModelOptions.llm_jobs})",
    )
    if not searches:
        return
    add("--plan-model", metavar="NAME", help="another model there, to explain and plan")
    add("--record", type=Path, metavar="FILE", help="append each reply and its outcome, as JSONL")
    add("--replay", type=Path, metavar="FILE", help="use recorded replies instead of a server")
    add("--prompts", type=Path, metavar="FILE", help="write the requests there, and send none")
    add(
        "--no-llm-cache",
        dest="llm_cache",
        action="store_false",
        help="neither read nor store cached replies",
    )
    add(
        "--prompt-styles",
        type=_styles,
        metavar="LIST",
        help=f"the styles to choose among (default: {','.join(STYLES)})",
    )
    add("--input-price", type=_amount, metavar="PRICE", help="of a million prompt tokens")
    add("--output-price", type=_amount, metavar="PRICE", help="of a million reply tokens")


def model_options(namespace: argparse.Namespace, project: Path = Path()) -> ModelOptions:
    """The parsed options, checked before any work is done. A command runs in `project`."""
    given = vars(namespace)
    names = [each.name for each in fields(ModelOptions) if given.get(each.name) is not None]
    options = ModelOptions(**{name: given[name] for name in names})
    if given.get("model_command") is not None:
        options = _with_command(options, given, project)
    if options.model is not None and not options.model.strip():
        raise ModelSetupError("--model is empty. Give a model's name, or leave the option out.")
    if options.model and options.replay:
        raise ModelSetupError("--replay takes the place of a model. Drop --model or --replay.")
    if not options.model and not options.replay:
        for flag in ("base_url", "plan_model", "record"):
            if getattr(options, flag):
                raise ModelSetupError(f"--{flag.replace('_', '-')} needs --model NAME.")
    if options.llm_timeout == 0:
        raise ModelSetupError("--llm-timeout must be more than 0 seconds.")
    if options.base_url is not None:
        _check_url(options.base_url)
    if options.replay:
        next(read(options.replay), None)  # so that a bad file is refused at once
    if options.record:
        _check_record(options.record, options.replay)
    if options.prompts:
        _check_prompts(options.prompts, options)
    whole = _whole_tokens(options, given)
    is_slow = whole and given.get("llm_timeout") is None
    timeout = SUITE_TIMEOUT if is_slow else options.llm_timeout
    return replace(options, whole_tokens=whole, llm_timeout=timeout)


def _with_command(options: ModelOptions, given: dict[str, object], project: Path) -> ModelOptions:
    for flag in RIVALS_OF_COMMAND:
        if given.get(flag.replace("-", "_")) is not None:
            raise ModelSetupError(
                f"--model-command and --{flag} both say where replies come from. Drop one."
            )
    command = CommandLine.parse(str(given["model_command"]), project.absolute())
    if not given.get("scheduler"):  # whose workers are the ones that need the program
        command.check()
    defaults: dict[str, Any] = {"llm_timeout": SUITE_TIMEOUT, "context_tokens": WHOLE_TOKENS}
    unset = {name: value for name, value in defaults.items() if given.get(name) is None}
    return replace(options, model=command.name, command=command, **unset)


def _whole_tokens(options: ModelOptions, given: dict[str, object]) -> int:
    if given.get("prompt_styles") or options.plan_model:
        return 0
    if given.get("context_tokens"):
        return options.context_tokens * (options.context_tokens >= LEAST_WHOLE_TOKENS)
    is_server = options.model and not options.command
    is_ollama = is_server and OLLAMA_PORT in Endpoint.choose(options.base_url).shown
    return 0 if is_ollama else WHOLE_TOKENS


def _check_prompts(path: Path, options: ModelOptions) -> None:
    if options.model:
        raise ModelSetupError("--prompts takes the place of a model. Drop --model or --prompts.")
    _check_writable(path, "--prompts")
    if path.exists() and not is_unanswered(path):
        raise ModelSetupError(
            f"{path} holds more than unanswered prompts, so it stays as it is. "
            "Give --prompts another file."
        )


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ModelSetupError("--base-url must be a URL such as http://localhost:11434/v1.")


def _check_record(path: Path, replay: Path | None) -> None:
    if replay and path.resolve() == replay.resolve():
        raise ModelSetupError("--record and --replay name the same file. Record to another.")
    _check_writable(path, "--record")


def _check_writable(path: Path, flag: str) -> None:
    existing = next(place for place in (path, *path.resolve().parents) if os.path.exists(place))
    if existing.is_dir() == (existing == path) or not os.access(existing, os.W_OK):
        raise ModelSetupError(f"Cannot write {path}. Give {flag} a file in a writable folder.")


def at_least(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be a whole number, {lowest} or more")
        return int(text)

    return whole_number


def finite(text: str) -> float:
    """The number, or else nan, which is within no bounds."""
    try:
        return float(text) if math.isfinite(float(text)) else math.nan
    except ValueError:
        return math.nan


def _amount(text: str) -> float:
    if not finite(text) >= 0:
        raise argparse.ArgumentTypeError("must be a number, 0 or more")
    return float(text)


def _styles(text: str) -> tuple[str, ...]:
    names = {name.strip() for name in text.split(",")}
    if not names <= set(STYLES):
        raise argparse.ArgumentTypeError(f"choose among {', '.join(STYLES)}")
    return tuple(style for style in STYLES if style in names)
