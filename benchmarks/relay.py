"""Lets a confined covsearch ask a model's command, which needs the network and so runs outside."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from .bench import empty_folder
from .subjects import HERE

POLL = 0.1


@contextlib.contextmanager
def relayed(command: str, folder: Path) -> Iterator[str]:
    """A command that works inside `folder`'s jail, and answers as the shell command would."""
    box, over = empty_folder(folder / ".asked"), threading.Event()
    answering: dict[Path, threading.Thread] = {}

    def watch() -> None:
        while not over.wait(POLL):
            for prompt in set(box.glob("*.prompt")) - set(answering):
                if not prompt.is_symlink():
                    arguments = (command, prompt, folder.name, over)
                    answering[prompt] = threading.Thread(target=_answer, args=arguments)
                    answering[prompt].start()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield shlex.join([sys.executable, str(HERE / "inside/ask.py"), str(box)])
    finally:
        over.set()
        watcher.join()
        for thread in answering.values():
            thread.join()


def _answer(command: str, prompt: Path, name: str, over: threading.Event) -> None:
    # In an empty folder, so that an assistant has nothing to read but the prompt.
    with tempfile.TemporaryDirectory() as empty, prompt.open("rb") as text:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=empty,
            env={**os.environ, "BENCH_PAIR": name},
            stdin=text,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        printed = None
        while printed is None:
            if over.is_set():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                printed = process.communicate(timeout=POLL)
    with prompt.with_suffix(".part").open("x") as file:
        json.dump([process.returncode, *printed], file)
    prompt.with_suffix(".part").rename(prompt.with_suffix(".answer"))
