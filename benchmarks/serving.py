"""Starts a model's server beside covsearch, because a confined run has a loopback of its own."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from .bench import Bench

PORT = 18080
URL = f"http://127.0.0.1:{PORT}/v1"
# llama.cpp listens at once, and answers 503 until its model is loaded.
WAIT = f"""
import http.client, time
for _ in range(200):
    try:
        connection = http.client.HTTPConnection("127.0.0.1", {PORT})
        connection.request("GET", "/health")
        if connection.getresponse().status != 503:
            break
    except OSError:
        pass
    time.sleep(0.1)
else:
    raise SystemExit("The server did not start: see server.log")
"""


def beside(bench: Bench, folder: Path, server: str) -> Bench:
    """A bench whose covsearch runs with the shell command `server`, in which {port} is filled."""
    script = folder / "with-server"
    script.write_text(
        "#!/bin/sh\n"
        f"{server.replace('{port}', str(PORT))} >server.log 2>&1 &\n"
        "server=$!\n"
        "trap 'kill $server' EXIT\n"
        f"{shlex.join([sys.executable, '-c', WAIT])} || exit 1\n"
        f'{shlex.quote(str(bench.covsearch))} "$@"\n'
    )
    script.chmod(0o755)
    return replace(bench, covsearch=script)
