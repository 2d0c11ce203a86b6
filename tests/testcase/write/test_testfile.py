"""Rendered files pass under real pytest, and ruff has nothing to say about them."""

import os
import subprocess
import sys

import pytest

from covsearch.common.output import write_test_file
from covsearch.testcase import draft as d
from covsearch.testcase import nodes as n
from covsearch.testcase.draft import Draft, Restore
from covsearch.testcase.isolation import Isolation
from covsearch.testcase.nodes import Node, attr, call, const, keyword, let, var
from covsearch.testcase.write.formatting import Formatter
from covsearch.testcase.write.testfile import render_file

MODULE = "shop.pricing"
SOURCE = """
import abc, contextlib, functools, itertools, os, sys
from time import time

COUNT = 0
SEEN = {"a": []}

def echo(value=None, **named): return named or value
def test_mode(): return True
def setup(): return 1
def list(): return "mine"
def fail(text): raise ValueError(text)
def now(): return time()
def world(): return [os.environ.get("ZONE"), input(), sys.argv, open("a/b.txt", "rb").read()]
def use(thing):
    with thing as inner: return [inner, *thing, thing(), thing.name]
def count():
    global COUNT, EXTRA
    COUNT += 1; SEEN["a"].append(1); fresh = "EXTRA" not in globals(); EXTRA = 1
    os.environ["N"] = os.environ.get("N", "") + "x"
    return [len(SEEN["a"]), fresh, os.environ["N"], cached()]
@functools.cache
def cached(): return COUNT
def endless(): return itertools.count()
async def later(): return 1
async def stream(): yield 1
@contextlib.contextmanager
def opened(): yield 1
@contextlib.asynccontextmanager
async def connected(): yield 1
class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...
"""


def own(name):
    return n.ref(MODULE, name)


def literal(value):
    return n.listing(map(literal, value)) if isinstance(value, list) else const(value)


def equal(left, right):
    return Node(n.OPERATOR, "==", (left, right))


def returns(name, expression, expected, *givens, checks=(), **options):
    case = n.case([*givens, let("result", expression)])
    return Draft(
        f"test_{name}", case, (equal(var("result"), literal(expected)), *checks), **options
    )


def raising(name, text):
    case = n.case([let("result", call(own("fail"), const(text)))])
    return Draft(f"test_{name}", case, raises=n.ref("builtins", "ValueError"), message=text)


def drive(how, name):
    return Node(n.DRIVE, how, (call(own(name)),))


CLOCK = f"{MODULE}:time"
RESTORES = (
    Restore(d.REBOUND, own(""), "COUNT"),
    Restore(d.ADDED, own(""), "EXTRA"),
    Restore(d.MUTATED_DEEPLY, own(""), "SEEN"),
    Restore(d.CACHED, own(""), "cached"),
    Restore(d.ENVIRONMENT),
)
THING = (
    keyword("__enter__", n.stub(const(1))),
    keyword("__iter__", n.stub(literal([2]))),
    keyword("__call__", n.stub(const(3))),
    keyword("name", const("n")),
)
SHAPE = call(Node(n.SUBCLASS, f"{MODULE}:Shape", (keyword("area", n.stub(const(2))),)))
COUNTS = returns(
    "counts", call(own("count")), [1, True, "x", 1], checks=[equal(own("COUNT"), const(1))]
)._replace(restores=RESTORES)
DRAFTS = [
    returns(
        "clock",
        call(own("now")),
        5,
        Node(n.PATCH, CLOCK, (n.stub(const(5), const(6)),)),
        checks=[call(attr(var(CLOCK), "assert_called_once"))],
        rung=5,
    ),
    *(
        returns(f"echo_{name}", call(own("echo"), literal(value)), value)
        for name, value in [("float", 1.5), ("größe", "é'\"\n\ud800"), ("long", ["word " * 9] * 3)]
    ),
    *(raising(f"fail_{i}", text) for i, text in enumerate(["a (b)", "c.\n", "'\"\\"])),
    *(returns("clash", call(own(name)), value) for name, value in [("setup", 1), ("list", "mine")]),
    returns("clash", attr(call(own("test_mode")), "real"), 1),
    returns("keyword_module", n.ref("shop.import", "VALUE"), 1),
    returns("shadowed_module", attr(n.ref("shop.tool"), "VALUE"), 2),
    returns("shadowing_function", call(n.ref("shop.tool", "tool")), 3),
    returns(
        "world",
        call(own("world")),
        ["north", "yes", ["shop"], "é\r\n".encode()],
        Node(n.ENV, "ZONE", (const("north"),)),
        Node(n.STDIN, None, (const("yes\n"),)),
        Node(n.ARGV, None, (literal(["shop"]),)),
        Node(n.FILE, "a/b.txt", (const("é\r\n"),)),
    ),
    returns("stand_in", call(own("use"), Node(n.STANDIN, None, THING)), [1, 2, 3, "n"]),
    returns("subclass", call(attr(SHAPE, "area")), 2),
    returns("tweak", attr(Node(n.TWEAK, None, (SHAPE, keyword("a b", const(1)))), "a b"), 1),
    returns("await", drive("await", "later"), 1),
    returns("some", drive("iterate some", "endless"), list(range(20))),
    returns("stream", drive("async iterate", "stream"), [1]),
    returns("enter", drive("enter", "opened"), 1),
    returns("async_enter", drive("async enter", "connected"), 1),
    returns("variable", var("echo"), 4, let("echo", call(own("echo"), const(4)))),
    COUNTS,
    COUNTS,
    raising("alone", "no (way)"),
]


@pytest.fixture
def run(tmp_path):
    package = tmp_path / "shop"
    package.mkdir()
    (package / "__init__.py").write_text("from .tool import tool")
    (package / "tool.py").write_text("VALUE = 2\ndef tool(): return 3")
    (package / "import.py").write_text("VALUE = 1")
    (package / "pricing.py").write_text(SOURCE)
    file = tmp_path / "test_it.py"
    formatted = Formatter(tmp_path, file, pytest.fail).format
    text = render_file(MODULE, DRAFTS, isolation=Isolation(), formatted=formatted).text
    write_test_file(file, text)

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", *arguments, "test_it.py"],
            cwd=tmp_path,
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_file_passes_under_the_names_that_it_reports(run):
    lines = run("pytest", "-rp", "-q").splitlines()
    passed = [line.partition("::")[2] for line in lines if line.startswith("PASSED")]
    tests = render_file(MODULE, DRAFTS).tests
    assert passed == list(tests)
    assert list(tests.values()) == [*range(1, len(DRAFTS)), 0]


def test_ruff_has_nothing_to_say(run):
    run("ruff", "check", "--isolated", "--extend-select", "I")
    run("ruff", "format", "--isolated", "--diff")


def test_lines_lead_back_to_drafts_and_checks():
    rendered = render_file(MODULE, [DRAFTS[0], DRAFTS[-1]])
    text = rendered.text.splitlines()
    assert {text[line - 1].strip(): origin for line, origin in rendered.lines.items()} == {
        "def test_alone():": (1, None),
        r'with pytest.raises(ValueError, match=r"no \(way\)"):': (1, -1),
        'fail("no (way)")': (1, None),
        "def test_clock():": (0, None),
        'with mock.patch("shop.pricing.time", side_effect=[5, 6]) as mock_time:': (0, None),
        "result = now()": (0, None),
        "assert result == 5": (0, 0),
        "mock_time.assert_called_once()": (0, 1),
    }


def test_tables_can_be_turned_off():
    assert render_file(MODULE, DRAFTS).text.count("parametrize") == 2
    assert "parametrize" not in render_file(MODULE, DRAFTS, parametrize=False).text
