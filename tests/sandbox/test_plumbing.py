"""The parts of a run that need no process."""

import os

import pytest

from covsearch.sandbox.channel import channel_pair, wait
from covsearch.sandbox.process import remove_tree
from covsearch.subject.locate import parse_target
from covsearch.worker.messages import Fetch, Stop


@pytest.fixture
def ends():
    pair = channel_pair()
    yield pair
    for end in pair:
        end.close()


def test_both_ends_can_send_more_than_a_pipe_holds(ends):
    text = "\ud800é" * 100_000
    for end in ends:
        end.post(Stop(text))
    while not all(end.inbox for end in ends):
        wait(ends, None)
    assert [end.receive(Stop) for end in ends] == [Stop(text)] * 2


@pytest.mark.parametrize("noise", [b"hello", b"\x02\0\0\0{]"])
def test_noise_ends_a_channel_after_its_whole_messages(ends, noise):
    ends[0].post(Stop("first"))
    os.write(ends[0].outgoing, noise)
    assert [ends[1].receive(Stop), ends[1].receive(Stop)] == [Stop("first"), None]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (Stop(3), "Stop.reason: expected str, not int"),
        (Fetch(), "expected Stop or Error, not 'Fetch'"),
    ],
)
def test_a_malformed_message_is_explained_and_the_next_arrives(ends, message, cause):
    ends[0].post(message)
    ends[0].post(Stop("next"))
    assert ends[1].receive(Stop).traceback == f"a malformed message arrived: {cause}"
    assert ends[1].receive(Stop) == Stop("next")


def test_scratch_is_removed_whatever_its_modes(tmp_path):
    inner = tmp_path / "scratch" / "locked"
    inner.mkdir(parents=True)
    (inner / "link").symlink_to(tmp_path)
    inner.chmod(0)
    remove_tree(str(inner.parent))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "module", "root"),
    [
        (["a.py"], "a", "."),
        (["shop/a.py", "shop/__init__.py"], "shop.a", "."),
        (["shop/__init__.py"], "shop", "."),
        (["shop/a.py"], "shop.a", "."),
        (["shop/plain/a.py", "shop/__init__.py"], "shop.plain.a", "."),
        (["src/acme/shop/a.py", "src/acme/shop/__init__.py"], "acme.shop.a", "src"),
        (["lib/shop/a.py", "lib/shop/__init__.py"], "shop.a", "lib"),
        (["scripts/a.py", "scripts/sibling.py"], "a", "scripts"),
        (["my-tool/a.py"], "a", "my-tool"),
    ],
)
def test_a_file_is_named_as_its_project_would_import_it(project, files, module, root):
    for name in files:
        project.write(name, "import sibling\n")
    (target,) = parse_target(files[0], str(project.root))
    assert (target.module, target.roots[0]) == (module, str(project.root / root))
