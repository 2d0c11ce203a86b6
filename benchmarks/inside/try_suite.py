"""try_suite.py PLAN RESULT: run a suite as it is, and then on other texts of one module.

PLAN holds `source`, pytest's `arguments`, more of them for the `first` run, the `old` text or
null, and `mutants`. Tests that fail in the first run are left out of the others.
"""

import importlib
import json
import linecache
import os
import resource
import signal
import sys
import time
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import default_plugins

FIRST_SECONDS = 100  # only a hang takes this long
MEMORY = 2 << 30


class Seen:
    def __init__(self, left_out: list[str]) -> None:
        self.left_out = set(left_out)
        self.passed: list[str] = []
        self.failed: list[str] = []

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return os.path.relpath(collection_path) in self.left_out or None

    def pytest_collectreport(self, report: Any) -> None:
        self.failed += [report.nodeid] * report.failed

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if item.nodeid not in self.left_out]

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failed += [report.nodeid] * report.failed
        self.passed += [report.nodeid] * (report.passed and report.when == "call")


def substitute(source: str, text: str) -> None:
    real = SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        if loader.path != source:
            return real(loader, name)
        return compile(text, source, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code
    linecache.cache[source] = (len(text), None, text.splitlines(True), source)


def run(source: str, text: str | None, arguments: list[str], left_out: list[str], limit: float):
    """In a fork, so that each run imports the project afresh."""
    incoming, outgoing = os.pipe()
    sys.stdout.flush()
    if not (child := os.fork()):
        try:
            # Processor time, so that a busy machine does not make a survivor look like a hang.
            signal.setitimer(signal.ITIMER_PROF, limit)
            signal.alarm(int(10 * limit))
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
            if text is not None:
                substitute(source, text)
            seen = Seen(left_out)
            if pytest.main(arguments, plugins=[seen]) and not seen.failed:
                seen.failed.append("pytest")
            sys.stdout.flush()
            passed = [test for test in seen.passed if test not in seen.failed]
            with open(outgoing, "w") as pipe:
                json.dump(
                    {"passed": passed, "failed": seen.failed, "cpu": time.process_time()}, pipe
                )
        finally:
            os._exit(0)
    os.close(outgoing)
    with open(incoming) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer) if answer else {"passed": [], "failed": ["the process"], "cpu": 0}


def main(plan_file: str, result_file: str) -> None:
    sys.path[0] = os.getcwd()  # as `python -m pytest` has it
    for name in ("unittest.mock", *(f"_pytest.{plugin}" for plugin in default_plugins)):
        importlib.import_module(name)
    plan = json.loads(Path(plan_file).read_text())
    source, arguments = plan["source"], plan["arguments"]
    whole = [*arguments, "--continue-on-collection-errors"]
    result = run(source, None, [*whole, *plan["first"]], [], FIRST_SECONDS)
    known, limit = result["failed"], 1 + 2 * result["cpu"]
    if result["passed"]:
        usable = [word for word in arguments if word not in known]
        if plan["old"] is not None:
            again = [*usable, "--continue-on-collection-errors", "--tb=line"]
            result["old"] = run(source, plan["old"], again, known, 5 * limit)["failed"]
        brief = [*usable, "-x", "--tb=no", "--assert=plain"]
        runs = (run(source, mutant, brief, known, limit) for mutant in plan["mutants"])
        result["killed"] = [bool(each["failed"]) for each in runs]
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
