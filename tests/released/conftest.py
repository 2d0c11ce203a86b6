import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def release():
    """What release 37e844f offered and stored. Nothing in the folder may be edited."""
    return Path(__file__).with_name("37e844f")


@pytest.fixture(autouse=True)
def _vouchers(project, release, monkeypatch):
    shutil.copy(release / "vouchers.py", project.root)
    monkeypatch.chdir(project.root)
    for name in [name for name in os.environ if name.startswith(("OPENAI", "COVSEARCH"))]:
        monkeypatch.delenv(name)
