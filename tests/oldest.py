"""`make oldest`: one generation with the oldest pytest and coverage.py that covsearch declares.

It runs twice: with the bounds in pyproject.toml, lent to a project that has neither, and with the
oldest that a project's own copies may be. It installs them, which is why it is not a pytest test.
"""

import platform
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from covsearch.verify.borrowed_tools import OLDEST
from support import ROOT, Project

TOOLS = ("pytest", "coverage")
# From Python 3.14 an annotation needs no quotes, though its name exists only for a type checker.
ANNOTATION = "Parcel" if sys.version_info >= (3, 14) else '"Parcel"'
PARCELS = """
    from dataclasses import dataclass

    @dataclass
    class Parcel:
        grams: int
"""
POSTAGE = f"""
    import multiprocessing
    from typing import TYPE_CHECKING

    if TYPE_CHECKING:  # pragma: no cover
        from parcels import Parcel

    LOCK = multiprocessing.Lock()

    def price(parcel: {ANNOTATION}, zone: int) -> int:
        if zone < 0:
            raise ValueError("there is no such zone")
        with LOCK:
            return 9 if parcel.grams > 500 else 4
"""
# Other versions would fail here, and covsearch would warn of it.
CONFTEST = """
    import sys

    for tool, version in {pins}.items():
        assert tool not in sys.modules or sys.modules[tool].__version__ == version, tool
"""


def declared():
    text = (ROOT / "pyproject.toml").read_text()
    bounds = {tool: re.search(rf'"{tool}>=([\d.]+)"', text)[1] for tool in TOOLS}
    return {tool: bound + ".0" * (2 - bound.count(".")) for tool, bound in bounds.items()}


def install(pins, folder):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    requirements = [f"{tool}=={version}" for tool, version in pins.items()]
    options = ["--no-compile", "--no-warn-conflicts"]
    subprocess.run([*pip, *options, "--target", folder, *requirements], check=True)


def generate(pins, is_lent, folder):
    project = Project(folder)
    project.write("parcels.py", PARCELS)
    project.write("postage.py", POSTAGE)
    project.write("conftest.py", CONFTEST.format(pins=pins))
    venv.create(folder / "env", symlinks=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    ours = str(folder / "ours")
    install(pins, ours if is_lent else packages)
    start = f"import sys; sys.path.insert(0, {ours!r}); from covsearch.cli.main import main; "
    start += "sys.exit(main())"
    command = (sys.executable, "-c", start)
    outcome = project.generate("postage", "--python", folder / "env", command=command)
    assert "warning" not in outcome.stderr.lower(), outcome.stderr
    assert outcome.report["coverage"] == 100, outcome.stdout
    assert "Parcel(" in outcome.suite, outcome.suite


def main():
    accepted = {tool: ".".join(map(str, OLDEST[tool])) for tool in TOOLS}
    for pins, is_lent in ((declared(), True), (accepted, False)):
        with tempfile.TemporaryDirectory() as folder:
            generate(pins, is_lent, Path(folder))
        whose = "lent" if is_lent else "the project's own"
        tools = ", ".join(f"{tool} {version}" for tool, version in pins.items())
        print(f"Python {platform.python_version()}, {tools} ({whose}): ok", flush=True)


if __name__ == "__main__":
    main()
