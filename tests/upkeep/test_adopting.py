"""A model's tests that join the file as they were written."""

import json

import pytest

from covsearch.upkeep.reply_file import ReplyFile, with_other_names

HEAD = "import os\nfrom unittest import mock\nfrom shop import cart\nfrom shop.cart import Cart\n"


@pytest.mark.parametrize(
    ("line", "is_clean"),
    [
        ("monkeypatch.setattr('os.getcwd', str)", True),
        ("monkeypatch.setattr(os, 'getcwd', str)", True),
        ("clock = mock.Mock(); clock.now.return_value = 1", True),
        ("monkeypatch.setattr('shop.cart.price', str)", False),
        ("mock.patch.object(cart, 'price')", False),
        ("made = Cart(); monkeypatch.setattr(made, 'total', int)", False),
        ("mock.Mock(spec=Cart)", False),
        ("made = Cart(); made.items = []", False),
        ("Cart()._items", False),
        ("Cart.__new__(Cart)", False),
    ],
)
def test_a_helpers_smell_is_its_tests(line, is_clean):
    text = (
        f"{HEAD}def ready(monkeypatch):\n {line}\ndef test_a(ready):\n assert Cart().total() == 1"
    )
    assert ReplyFile(text, "shop").clean_tests(may_fake=True) == ["test_a"] * is_clean


def test_a_test_that_checks_little_or_fakes_against_orders_is_left_out():
    weak = "def test_a():\n assert Cart() is not None\n"
    faking = "def test_b():\n assert Cart(mock.Mock()).total() == 1\n"
    reply = ReplyFile(HEAD + weak + faking, "shop")
    assert (reply.clean_tests(True), reply.clean_tests(False)) == (["test_b"], [])
    assert reply.text_of(["test_b"]).count("import") == 2


def test_a_reply_weighs_its_clean_tests_against_the_others():
    clean = "def test_{}():\n    assert shop.price(1) == 2\n"
    private = "def test_{}():\n    assert shop._price(1) == 2\n"
    for kinds, surplus in (([clean, clean, private], 1), ([clean, private, private], -1)):
        tests = "".join(kind.format(number) for number, kind in enumerate(kinds))
        assert ReplyFile(f"```python\nimport shop\n{tests}```", "shop").clean_surplus == surplus


def test_a_name_is_changed_wherever_it_means_the_same():
    text = "def host():\n pass\ndef use(host):\n return host.host\nuse(host=host)\n"
    expected = text.replace("host", "other_host").replace(".other_host", ".host")
    assert with_other_names(text, ["host"], ()) == expected


MIRROR = """
    import hashlib
    import subprocess

    def sync(name):
        done = subprocess.run(["rsync", name], capture_output=True)
        if hashlib.md5(done.stdout).hexdigest().startswith("15b29ffd"):
            return "synced " + name
        return "stale"
"""
REPLY = """```python
import os
from types import SimpleNamespace

import pytest

from mirror import sync


class FakeServer:
    def __init__(self):
        self.reply = b""

    def run(self, command, **options):
        return SimpleNamespace(stdout=self.reply)

    def knows(self, word):
        self.reply = word.encode()


@pytest.fixture(autouse=True)
def region(monkeypatch):
    monkeypatch.setenv("REGION", "north")


@pytest.fixture
def server(monkeypatch):
    fake = FakeServer()
    monkeypatch.setattr("subprocess.run", fake.run)
    yield fake
    assert os.environ["REGION"] == "north"


def test_a_wrong_claim_is_not_kept(server):
    server.knows("swordfish")
    assert sync("docs") == "done"


def test_another_word_leaves_it_stale(server):
    server.knows("guess")
    assert sync("docs") == "stale"


@pytest.mark.parametrize("name", ["docs", "logs"])
def test_a_known_word_syncs_the_folder(server, name):
    while not server.reply:
        server.knows("swordfish")
    assert sync(name) == f"synced {name}"
```"""


def test_fakes_fixtures_and_tables_of_a_reply_reach_the_file(project):
    project.write("mirror.py", MIRROR)
    entry = {"module": "mirror", "target": "sync", "reply": REPLY}
    project.write("replies.jsonl", json.dumps(entry))
    outcome = project.generate("mirror", "--replay", "replies.jsonl")
    assert outcome.module["clean_coverage"] == 100
    assert outcome.module["llm"]["gained_as_written"] > 0
    assert "model's tests as written" in outcome.stdout
    assert "class FakeServer:" in outcome.suite.split("\n")
    assert (
        '@pytest.mark.usefixtures("region")\ndef test_a_known_word_syncs_the_folder(server'
        in outcome.suite
    )
    assert '"done"' not in outcome.suite
    assert project.pytest("tests").returncode == 0
    again = project.generate("mirror", "--replay", "replies.jsonl").module
    assert not again["changed"]
    assert not again["llm"]["gained_as_written"]
