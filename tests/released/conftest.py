import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(params=["37e844f", "f709102"])
def release(request):
    """What a release offered and stored. Nothing in the folder may be edited."""
    return Path(__file__).with_name(request.param)


@pytest.fixture(autouse=True)
def _vouchers(project, release, monkeypatch):
    shutil.copy(release / "vouchers.py", project.root)
    monkeypatch.chdir(project.root)
    for name in [name for name in os.environ if name.startswith(("OPENAI", "COVSEARCH"))]:
        monkeypatch.delenv(name)
