"""Serves a small open model on loopback, from packages that pip installs."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# An environment of their own keeps these large packages out of covsearch's.
PACKAGES = ["torch==2.13.0", "transformers[serving]", "requests"]
DOWNLOAD = """
import sys, huggingface_hub
huggingface_hub.snapshot_download(
    sys.argv[1], local_dir=sys.argv[2], allow_patterns=["*.json", "*.txt", "model.safetensors"]
)
"""
# One core is the search's. Threads that share one with it wait for each other at every step.
THREADS = max(1, (os.cpu_count() or 1) - 1)
START_SECONDS = 300  # importing torch from a cold disk can take minutes


def prepare(folder: Path) -> None:
    if (folder / "ready").exists():
        return
    print(f"Installing a model server and {MODEL} in {folder}. This happens once.", flush=True)
    python = folder / "venv" / "bin" / "python"
    for command in (
        [sys.executable, "-m", "venv", folder / "venv"],
        [python, "-m", "pip", "install", "--quiet", "--no-compile", *PACKAGES],
        [python, "-c", DOWNLOAD, MODEL, folder / "model"],
    ):
        if subprocess.run(command).returncode:
            raise SystemExit("Could not install the model. The lines above say why.")
    (folder / "ready").touch()


@contextlib.contextmanager
def served(folder: Path) -> Iterator[tuple[str, str]]:
    """The base URL and the model's name, while the server runs."""
    prepare(folder)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    model, log = str(folder / "model"), folder / "server.log"
    command = [folder / "venv" / "bin" / "transformers", "serve", model, "--device", "cpu"]
    with log.open("wb") as output:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            stdout=output,
            stderr=output,
            env={**os.environ, "OMP_NUM_THREADS": str(THREADS)},
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _listening(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"The model server did not start: see {log}")
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1", model
    finally:
        server.kill()
        server.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
