"""Runs a command with no network and nothing writable but one folder.

Corpus code downloads, deletes and starts processes when called, and Pynguin has no sandbox.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# Everything else is withheld: it may hold keys, and it makes runs differ between shells.
INHERITED = ("PATH", "COVSEARCH_")


@dataclass(frozen=True)
class Finished:
    status: int
    seconds: float
    killed: bool


@dataclass(frozen=True)
class Jail:
    # A program called as `WRAPPER DIR COMMAND...`, or None for bubblewrap.
    wrapper: Path | None = None

    def check(self, folder: Path) -> None:
        """Stop now if confinement is broken, rather than scoring every module 0."""
        if self.wrapper is None and not shutil.which("bwrap"):
            raise SystemExit("The benchmarks need bubblewrap: install it, or pass --jail PATH.")
        try:
            trial = subprocess.run([*self._prefix(folder), "true"], capture_output=True, text=True)
        except OSError as error:
            raise SystemExit(f"Cannot run confined: {error}") from None
        if trial.returncode:
            raise SystemExit(f"Cannot run confined: {trial.stderr.strip()}")

    def run(
        self,
        folder: Path,
        command: Command,
        *,
        log: Path,
        timeout: float,
        env: Mapping[str, str] | None = None,
        on_start: Callable[[int], None] | None = None,
    ) -> Finished:
        """Run `command` in `folder`, killing it and its children after `timeout` seconds."""
        inherited = {key: value for key, value in os.environ.items() if key.startswith(INHERITED)}
        started = time.monotonic()
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*self._prefix(folder), *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**inherited, "LANG": "C.UTF-8", **(env or {})},
                start_new_session=True,
            )
        # A timer, because wait(timeout) polls and would blur the measured time.
        killer = threading.Timer(timeout, _kill, [process])
        killer.start()
        try:
            if on_start:
                on_start(process.pid)
            status = process.wait()
        finally:
            killer.cancel()
            _kill(process)
        seconds = time.monotonic() - started
        return Finished(status, seconds, killed=status == -signal.SIGKILL and seconds >= timeout)

    def _prefix(self, folder: Path) -> Command:
        folder = folder.resolve()
        if self.wrapper:
            return [self.wrapper, folder]
        return [
            *("bwrap", "--unshare-all", "--die-with-parent", "--new-session"),
            *("--cap-drop", "ALL"),  # root could otherwise remount the disk writable
            *("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"),
            # An empty /run also hides the sockets of the machine's services.
            *("--tmpfs", "/run", "--dir", "/run/home", "--dir", "/run/tmp"),
            *("--setenv", "HOME", "/run/home", "--setenv", "TMPDIR", "/run/tmp"),
            *("--bind", folder, folder, "--chdir", folder),
        ]


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
