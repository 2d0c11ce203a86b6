"""A real Dask scheduler and two worker processes, on loopback."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import pytest
from distributed import Client

from covsearch.campaign.options import RunOptions
from covsearch.common.errors import UsageError
from covsearch.generation.cluster import ClusterRunners
from support import GRADES

DASK = Path(sys.executable).with_name("dask")
NAMES = ["shop.a", "shop.b", "shop.c"]


def test_a_lost_workers_modules_are_redone(project, tmp_path):
    for name in NAMES:
        project.write(f"{name.replace('.', '/')}.py", GRADES)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [DASK, *arguments, *local], cwd=tmp_path, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port), "--dashboard-address", "127.0.0.1:0")
        options = (address, "--nthreads", "1", "--no-nanny", "--name")
        workers = {name: start("worker", *options, name) for name in ("first", "second")}
        client = stack.enter_context(Client(address, timeout=60))
        client.wait_for_workers(2, timeout=60)
        run = project.start("shop/", "--scheduler", address, "--no-mutation")
        while not (busy := [each for each, tasks in client.processing().items() if tasks]):
            assert run.poll() is None, run.communicate()
            time.sleep(0.02)
        workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        outcome = project.finish(run)
    assert outcome.status == 0, outcome.stderr
    assert [(m["module"], m["coverage"]) for m in outcome.report["modules"]] == [
        (n, 100) for n in NAMES
    ]
    assert len(list(project.root.glob("tests/generated/test_*.py"))) == 3
    assert len(list(project.root.glob(".covsearch/archive/*.jsonl"))) == 3


def test_a_scheduler_with_no_worker_is_reported_on_python_3_10(monkeypatch):
    """There, the error that Dask raises is not the built-in TimeoutError."""
    late = type("TimeoutError", (Exception,), {})
    client = Mock(**{"wait_for_workers.side_effect": late("Only 0/1 workers arrived")})
    monkeypatch.setattr("asyncio.TimeoutError", late)
    monkeypatch.setattr("distributed.Client", Mock(return_value=client))
    with pytest.raises(UsageError, match="no Dask scheduler with a worker"):
        ClusterRunners(RunOptions(()), None, None, 0)
