"""measure.py SOURCE RESULT PYTEST-ARGUMENTS...: run pytest under SlipCover, watching one file."""

import json
import os
import sys
from pathlib import Path

import pytest
import slipcover
from outcomes import Outcomes


class OneFile:
    """SlipCover's own matcher asks the file system, which tests may have patched."""

    def __init__(self, source: str) -> None:
        self.source = source

    def matches(self, filename: object) -> bool:
        return str(filename) == self.source


def main(source: str, result: str, *arguments: str) -> None:
    destination = Path(result).resolve()
    del sys.path[0]  # this folder, whose modules must not shadow the project's
    sys.argv = ["pytest", *arguments]
    meter, outcomes = slipcover.Slipcover(branch=True), Outcomes()
    with slipcover.ImportManager(meter, OneFile(source)):
        status = pytest.main(list(arguments), plugins=[outcomes])
    file = next(iter(meter.get_coverage()["files"].values()), None)
    destination.write_text(json.dumps({"status": int(status), "file": file, **outcomes.counts()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(0)  # a thread left behind by a test must not hold up the score
