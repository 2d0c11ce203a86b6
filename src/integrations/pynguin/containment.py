"""What Pynguin needs in order to work inside the sandbox, and to write only harmless tests."""

from __future__ import annotations

import os
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import multiprocess
from multiprocess import popen_fork
from pynguin.configuration import Configuration
from pynguin.testcase.execution import ExecutionResult, TestCaseExecutor
from pynguin.testcase.testcase import TestCase

from ...sandbox.confinement import Confinement

_WORLD = "world"  # the part of scratch that tests may change


def relocate(parsed: Namespace, scratch: str) -> dict[str, str]:
    """Point Pynguin's outputs at folders in scratch, and return where each was meant to go."""
    config = parsed.config
    inputs = (
        (config, "project_path"),
        (config.seeding, "initial_population_data"),
        (config.type_inference, "typeevalpy_json_path"),
        (config.pynguinml, "constraints_path"),
        (config.pynguinml, "dtype_mapping_path"),
    )
    for owner, name in inputs:  # the working folder is about to change
        if getattr(owner, name):
            setattr(owner, name, os.path.abspath(getattr(owner, name)))
    outputs = {
        "tests": (config.test_case_output, "output_path"),
        "crashes": (config.test_case_output, "crash_path"),
        "reports": (config.statistics_output, "report_dir"),
    }
    places = {}
    for role, (owner, name) in outputs.items():
        if getattr(owner, name) or role != "crashes":
            places[role] = os.path.abspath(getattr(owner, name))
            setattr(owner, name, os.path.join(scratch, role))
    if parsed.log_file:
        places["log"] = os.path.abspath(parsed.log_file)
        parsed.log_file = Path(scratch, "log")
    return places


def contain(confinement: Confinement, config: Configuration, scratch: str) -> None:
    world = os.path.join(scratch, _WORLD)
    for variable, name in (("HOME", "home"), ("TMPDIR", "tmp")):
        os.environ[variable] = os.path.join(world, name)
        os.makedirs(os.environ[variable])
    tempfile.tempdir = None
    work = os.path.join(world, "work")
    _enter(work)
    # Python 3.14 and macOS prefer other methods, which would start an unpatched interpreter.
    multiprocess.set_start_method("fork", force=True)
    popen_fork.os = _PermittedOs(confinement)

    execute = TestCaseExecutor.execute
    # That option makes each execution write beside the tests.
    folder = None if config.statistics_output.store_test_before_execution else world

    def execute_unless_refused(executor: TestCaseExecutor, test_case: TestCase) -> ExecutionResult:
        confinement.take_refusals()
        confinement.restrict(folder)
        try:
            result = execute(executor, test_case)
        finally:
            confinement.restrict(None)
            _enter(work)
        # Once written, it would do the real thing. As a timeout it covers no goal, so it never is.
        return ExecutionResult(timeout=True) if confinement.take_refusals() else result

    TestCaseExecutor.execute = execute_unless_refused


def _enter(work: str) -> None:
    """A test may have left the folder, or removed it."""
    with suppress(OSError):
        if not os.path.isdir(work):
            os.makedirs(work)
        os.chdir(work)


class _PermittedOs:
    """`os` as Pynguin's process library sees it. The subject still can neither fork nor signal."""

    def __init__(self, confinement: Confinement) -> None:
        self._confinement = confinement

    def __getattr__(self, name: str) -> object:
        return getattr(os, name)

    def fork(self) -> int:
        return self._confinement.fork()

    def kill(self, pid: int, signal: int) -> None:
        self._confinement.kill(pid)
