"""Probes change nothing, whether live, tracing or retired, on every Python that is at hand."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("run_instrumented.py")
NO_TESTS = 77
OTHER_VERSIONS = [f"3.{minor}" for minor in range(10, 15) if minor != sys.version_info.minor]


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for path in [*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")]:
        # A pyenv shim is on the path even for versions that it will not run.
        if path and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return path
    pytest.skip(f"no Python {version}")


def check(python, name, folder):
    command = [python, "-I", "-B", SCRIPT, name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    if done.returncode == NO_TESTS:
        pytest.skip("this Python has no `test` package")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "name", ["awkward", "textwrap", "shlex", "fractions", "graphlib", "pprint"]
)
def test_on_this_python(name, tmp_path):
    check(sys.executable, name, tmp_path)


@pytest.mark.parametrize("name", ["awkward", "textwrap", "fractions"])
@pytest.mark.parametrize("version", OTHER_VERSIONS)
def test_on_other_pythons(version, name, tmp_path):
    check(find_python(version), name, tmp_path)
