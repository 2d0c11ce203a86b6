"""run_mutants.py SOURCE MUTANTS RESULT PYTEST-ARGUMENTS...: which mutants fail a passing test."""

import json
import linecache
import os
import signal
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import pytest

# A suite takes about a second, so a mutant that takes this long hangs, which counts as killed.
SECONDS = 10


class Failures:
    def __init__(self, known: list[str] | None) -> None:
        self.known = known  # those that fail without any mutant
        self.failed: list[str] = []
        self.crash = ""

    def pytest_collectreport(self, report: Any) -> None:
        self.failed += [report.nodeid] * report.failed

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if item.nodeid not in (self.known or ())]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failed += [report.nodeid] * report.failed

    def pytest_exception_interact(self, call: Any) -> None:
        if call.when == "call" and not self.crash:
            self.crash = "".join(traceback.format_exception(call.excinfo.value, chain=False))


def run(source: str, mutant: str | None, known: list[str] | None, arguments: list[str]) -> Any:
    """In a fork, so that each run imports the project afresh."""
    incoming, outgoing = os.pipe()
    if not (child := os.fork()):
        signal.alarm(SECONDS)
        real = SourceFileLoader.get_code

        def get_code(loader: Any, name: str) -> Any:
            return compile(mutant, source, "exec") if loader.path == source else real(loader, name)

        if mutant is not None:
            SourceFileLoader.get_code = get_code
            linecache.cache[source] = (len(mutant), None, mutant.splitlines(True), source)
        plugin = Failures(known)
        pytest.main([*arguments, *["-x"] * (known is not None)], plugins=[plugin])
        with open(outgoing, "w") as pipe:
            json.dump(vars(plugin), pipe)
        os._exit(0)
    os.close(outgoing)
    with open(incoming) as pipe:
        text = pipe.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else {"failed": ["the process"], "crash": ""}


def main(source: str, mutants: str, result: str, *arguments: str) -> None:
    del sys.path[0]
    options = [*arguments, "--tb=no", "--assert=plain"]
    known = run(source, None, None, options)["failed"]
    runs = [run(source, mutant, known, options) for mutant in json.loads(Path(mutants).read_text())]
    killed = [bool(set(each["failed"]) - set(known)) for each in runs]
    Path(result).write_text(json.dumps({"killed": killed, "crashes": [r["crash"] for r in runs]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
