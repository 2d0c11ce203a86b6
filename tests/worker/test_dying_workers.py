"""Whatever the subject does to its process, nothing found is lost."""

import os
import signal
from pathlib import Path

import pytest

from support import GRADES

# It misbehaves at one number only.
HAZARD = """
    import ctypes
    import os
    import signal

    def hazard(number: int) -> int:
        if number == 48151:
            {action}
        return number
"""


@pytest.mark.parametrize(
    "action",
    [
        "ctypes.string_at(0)",
        "ctypes.CDLL(None)._exit(3)",
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM]); signal.pause()",
    ],
    ids=["segfault", "exit", "hang"],
)
def test_a_dead_island_is_replaced(project, action):
    project.write("risky.py", GRADES + HAZARD.format(action=action))
    outcome = project.run("risky", "--max-executions", "100", "--mocks", "never")
    assert outcome.status == 0, outcome.stderr
    assert outcome.module["restarts"] >= 1
    assert outcome.report["executions"] <= 100
    assert "(48151)" not in outcome.suite
    assert "grade(" in outcome.suite
    assert outcome.module["coverage"] >= outcome.module["timeline"][-1]["coverage"]


@pytest.mark.parametrize("action", ["os._exit(3)", "bytearray(1 << 36)"])
def test_exits_and_exhausted_memory_are_not_written(project, action):
    project.write("risky.py", GRADES + HAZARD.format(action=action))
    outcome = project.generate("risky", "--max-executions", "600", "--mocks", "never")
    assert "(48151)" not in outcome.suite
    assert "grade(" in outcome.suite


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@pytest.mark.skipif(
    not os.path.exists(f"/proc/self/task/{os.getpid()}/children"), reason="needs Linux's /proc"
)
def test_a_dead_worker_is_replaced(project):
    project.write(
        "grades.py", GRADES + "\n    def f(n: int):\n        if n * 0:\n            f(n)\n"
    )
    process = project.start("grades", "--max-executions", 10**9, "--no-early-stop")
    lines = iter(process.stdout.readline, "")
    assert any("tests/s" in line for line in lines)
    for pid in children(process.pid):
        if b"\0worker.main\0" in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(int(pid), signal.SIGKILL)
    assert any("tests/s" in line for line in lines)
    process.send_signal(signal.SIGINT)
    outcome = project.finish(process)
    assert outcome.module["restarts"] == 1
    assert outcome.module["missing_lines"] == [10]
