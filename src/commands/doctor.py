"""Checks the interpreter, the sandbox and the model, on code of our own."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from ..api import generate
from ..api_types import Error, Event
from ..campaign.pool import Pool
from ..common.errors import EngineError
from ..common.events import Observer
from ..llm_client.asking import Model
from ..llm_client.faults import Fault
from ..llm_client.options import ModelOptions
from ..llm_client.tokens import user
from ..sandbox.forks import Hello
from ..subject.locate import LoadError, Target

OK, WARNING, FAILED = "ok", "warning", "failed"
PROBE_MODULE = "covsearch_doctor_probe"
PROBE_SOURCE = "def double(number: int) -> int:\n    return 2 * number\n"
PROBE_EXECUTIONS = 50  # the first call covers it
PROBE_PROMPT = "Reply with the word OK."
GENERATION_SHARE = 0.5  # of the budget at most, so that the model has its turn
PROBE_TOKENS = 16  # the least that some servers accept


class Check(NamedTuple):
    subject: str
    verdict: str
    text: str


def checks(python: str, options: ModelOptions, deadline: float) -> Iterator[Check]:
    yield from _worker(python, deadline)
    yield from _models(options, deadline)


def _worker(python: str, deadline: float) -> Iterator[Check]:
    """Start a real worker on a tiny module, as a run would."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"{PROBE_MODULE}.py").write_text(PROBE_SOURCE)
        with closing(Pool(python, folder, Target(PROBE_MODULE, (folder,)), Observer())) as pool:
            limit = deadline - monotonic()
            process = pool.start()
            if isinstance(hello := process.channel.receive(Hello, limit), Hello):
                process.version = hello.version
                yield Check("Interpreter", OK, f"Python {hello.version} at {python}")
            try:
                loaded = pool.load(limit, lambda: None)
            except (LoadError, EngineError) as error:
                yield Check("Sandbox", FAILED, " ".join(str(error).strip().splitlines()[-2:]))
                return
        assert not isinstance(loaded, list)
        layers = ", ".join(loaded.layers)
        if loaded.kernel_enforced:
            yield Check("Sandbox", OK, layers)
        else:
            yield Check("Sandbox", WARNING, f"{layers}. The kernel offers none, so C code is free.")
        yield _generation(python, folder, GENERATION_SHARE * (deadline - monotonic()))


def _generation(python: str, folder: str, seconds: float) -> Check:
    """Only a whole run shows that this interpreter's pytest, coverage.py and plugins will do."""
    events: list[Event] = []
    try:
        result = generate(
            PROBE_MODULE,
            project=folder,
            python=python,
            budget=seconds,
            jobs=1,
            max_executions=PROBE_EXECUTIONS,
            on_event=events.append,
        )
    except Error as error:
        return Check("Generation", FAILED, " ".join(str(error).split()))
    said = " ".join(
        word for each in events if each.kind == "warning" for word in each.message.split()
    )
    if not (result.suites[0].tests and result.coverage == 100):
        return Check("Generation", FAILED, f"no test of a one-line function was verified. {said}")
    return Check("Generation", WARNING if said else OK, said or "wrote and verified a test")


def _models(options: ModelOptions, deadline: float) -> Iterator[Check]:
    if not options.model:
        yield Check("Model", OK, "none named. To check one, add --model or --model-command.")
        return
    server = Model(options, deadline)
    for model in dict.fromkeys([options.model, options.plan_model or options.model]):
        where = model if options.command else f"{model} at {server.endpoint.shown}"
        asked = monotonic()
        try:
            server.ask(model, [user(PROBE_PROMPT)], PROBE_TOKENS)
        except Fault as fault:
            yield Check("Model", FAILED, f"{where}: {fault}.")
        else:
            yield Check("Model", OK, f"{where} answered in {monotonic() - asked:.1f} s")
