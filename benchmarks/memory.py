"""Samples the resident memory of a run's workers from /proc."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

# Often enough to see a trend in a short run, and too seldom to slow the search.
INTERVAL = 0.5


class Sampler:
    """Records the largest worker's megabytes. A worker is a descendant running `python`."""

    def __init__(self, python: Path) -> None:
        self.samples: list[float] = []
        self._python = os.fsencode(python)
        self._stopped = threading.Event()

    def start(self, root: int) -> None:
        threading.Thread(target=self._watch, args=[root], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self, root: int) -> None:
        while not self._stopped.wait(INTERVAL):
            if largest := max(map(self._megabytes, descendants(root)), default=0.0):
                self.samples.append(largest)

    def _megabytes(self, pid: int) -> float:
        try:
            if Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[0] != self._python:
                return 0.0
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        except OSError:  # it has just ended
            return 0.0
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def descendants(root: int) -> Iterator[int]:
    """Each comes before its own children."""
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            # The parent's id is the second field after the name, which may itself hold spaces.
            parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1]
        except OSError:
            continue
        children.setdefault(int(parent), []).append(int(pid))
    pending = [root]
    while pending:
        found = children.pop(pending.pop(), [])
        pending += found
        yield from found
