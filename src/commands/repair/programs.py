"""In the lab: runs a program that reads standard input, and judges what it prints."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import nullcontext
from functools import partial
from time import monotonic
from traceback import format_exception_only

from ...sandbox.channel import Channel
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork, Gone
from . import watching
from .messages import Example, Result, Run, Screen, Screened, Setting
from .watching import Watch

FILE = "<program>"
MAX_OUTPUT = 1 << 20
MAX_QUOTED = 300


class _TooSlow(BaseException):
    pass


def run(
    confinement: Confinement, scratch: str, setting: Setting, job: Run | Screen, channel: Channel
) -> None:
    cases = {str(number): case for number, case in enumerate(setting.cases or ())}

    def result(source: str, name: str, is_watched: bool = False) -> Result:
        run_one = partial(_run_one, source, name, cases[name], job.seconds, is_watched, scratch)
        answer = Fork(confinement, channel).answer(run_one, Result, 2 * job.seconds)
        if isinstance(answer, Result):
            return answer
        has_hung = isinstance(answer, Gone) and answer.has_hung
        outcome = watching.TIME_LIMIT if has_hung else watching.RUNTIME_ERROR
        return Result(name, outcome, seconds=job.seconds)

    if isinstance(job, Screen):
        for index, source in enumerate(job.versions()):
            channel.send(Screened(index, all(result(source, name).passed for name in job.tests)))
        return
    for name in cases:
        channel.send(found := result(job.source, name, job.watched))
        if job.until_failure and not found.passed:
            break


def _run_one(
    source: str, name: str, case: Example, seconds: float, is_watched: bool, scratch: str
) -> Result:
    os.chdir(scratch)
    given, printed = f"{scratch}/input", f"{scratch}/output"
    with open(given, "w", encoding="utf-8", errors="replace") as file:
        file.write(case.input)
    # Real descriptors, since such programs often use `open(0)` or `os.write(1, ...)`.
    os.dup2(os.open(given, os.O_RDONLY), 0)
    os.dup2(os.open(printed, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    watch, began = Watch(FILE), monotonic()
    outcome, detail = _execute(source, seconds, watch if is_watched else None)
    with open(printed, encoding="utf-8", errors="replace") as file:
        output = file.read(MAX_OUTPUT)
    if not outcome:
        is_right = any(output.split() == wanted.split() for wanted in case.output)
        outcome, detail = (
            watching.PASSED if is_right else watching.WRONG,
            f"It printed:\n{output[:MAX_QUOTED]}",
        )
    wanted = "".join(case.output[:1])[:MAX_QUOTED]
    detail = f"Input:\n{case.input[:MAX_QUOTED]}\nExpected:\n{wanted}\n{detail}\n{watch.values()}"
    return Result(name, outcome, sorted(watch.lines), detail, monotonic() - began, watch.raised_at)


def _execute(source: str, seconds: float, watch: Watch | None) -> tuple[str, str]:
    """The outcome, or nothing if the program ended properly, and the error's text."""

    def stop(*_: object) -> None:
        raise _TooSlow

    try:
        code = compile(source, FILE, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        return watching.COMPILATION_ERROR, "".join(format_exception_only(error))
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        with watch.tracing() if watch else nullcontext():
            exec(code, {"__name__": "__main__"})
    except _TooSlow:
        return watching.TIME_LIMIT, ""
    except MemoryError:
        return watching.MEMORY_LIMIT, ""
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            return watching.RUNTIME_ERROR, "".join(format_exception_only(error))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if not sys.stdout.closed:
            sys.stdout.flush()
    return "", ""
