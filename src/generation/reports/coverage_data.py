"""coverage.py's own data file, from which `coverage xml` and the like feed the usual services."""

from __future__ import annotations

import tempfile
from pathlib import Path

from coverage import CoverageData

from ..report import RunResult


def coverage_data(result: RunResult) -> bytes:
    with tempfile.TemporaryDirectory(prefix="covsearch-") as folder:
        path = Path(folder, "data")
        data = CoverageData(str(path))
        data.add_arcs(
            {
                str(module.source): [(start, end) for start, end in module.suite.figures["arcs"]]
                for module in result.modules
            }
        )
        data.write()
        return path.read_bytes() if path.exists() else b""
