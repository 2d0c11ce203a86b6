"""In the lab: runs a program that reads standard input, and judges what it prints."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import nullcontext
from functools import partial
from time import monotonic
from traceback import format_exception_only
from typing import Any

from ...sandbox.channel import Channel, Message
from ...sandbox.confinement import Confinement
from ...sandbox.forks import Fork
from . import watching
from .watching import Watch

FILE = "<program>"
MAX_OUTPUT = 1 << 20
MAX_QUOTED = 300


class _TooSlow(BaseException):
    pass


def run(confinement: Confinement, setting: Message, order: Message, channel: Channel) -> None:
    cases = setting["cases"]

    def result(source: str, number: int, is_watched: bool) -> Message:
        job = partial(
            _run_one, source, cases[number], order["seconds"], is_watched, setting["scratch"]
        )
        fork = Fork(confinement, channel).run(job)
        answer = fork.channel.receive(2 * order["seconds"])
        outcome = watching.RUNTIME_ERROR if fork.channel.ended else watching.TIME_LIMIT
        fork.end()
        lost = {"outcome": outcome, "lines": [], "detail": "", "seconds": order["seconds"]}
        return {
            **(answer if answer and answer["kind"] == "result" else lost),
            "kind": "result",
            "name": str(number),
        }

    if order["kind"] == "run":
        for number in range(len(cases)):
            channel.forward(found := result(order["source"], number, order["watched"]))
            if order["until_failure"] and found["outcome"] != watching.PASSED:
                break
        return
    for index, (start, end, text) in enumerate(order["edits"]):
        source = order["source"][:start] + text + order["source"][end:]
        outcomes = (result(source, int(name), False)["outcome"] for name in order["tests"])
        channel.send(
            "screened", index=index, passes=all(each == watching.PASSED for each in outcomes)
        )


def _run_one(
    source: str, case: Any, seconds: float, is_watched: bool, scratch: str, channel: Channel
) -> None:
    os.chdir(scratch)
    given, printed = f"{scratch}/input", f"{scratch}/output"
    with open(given, "w", encoding="utf-8", errors="replace") as file:
        file.write(case["input"])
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
        is_right = any(output.split() == wanted.split() for wanted in case["output"])
        outcome, detail = (
            watching.PASSED if is_right else watching.WRONG,
            f"It printed:\n{output[:MAX_QUOTED]}",
        )
    wanted = "".join(case["output"][:1])[:MAX_QUOTED]
    detail = (
        f"Input:\n{case['input'][:MAX_QUOTED]}\nExpected:\n{wanted}\n{detail}\n{watch.values()}"
    )
    channel.send(
        "result",
        outcome=outcome,
        lines=sorted(watch.lines),
        detail=detail,
        seconds=monotonic() - began,
        raised_at=watch.raised_at,
    )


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
