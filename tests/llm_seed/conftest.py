import contextlib
import os

import pytest

from covsearch.llm_client import client
from llm_seed.loopback import Server


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    for name in [name for name in os.environ if "OPENAI" in name]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:
        yield lambda *script: servers.enter_context(Server(*script))
