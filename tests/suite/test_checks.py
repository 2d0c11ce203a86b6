"""What a test asserts."""

import pytest
from snippet import expect

SPEAKER = """
    def announce(options) -> None:
        if options.loud:
            str(options.loud)
"""


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("return [1, 'a']", 'assert result == [1, "a"]'),
        ("return 1 / 3", "assert result == pytest.approx(0.3333333333333333)"),
        ("return float('nan')", "assert math.isnan(result)"),
        ("return 1 < 2", "assert result is True"),
        ("print('hello')", 'assert capsys.readouterr().out == "hello\\n"'),
        ("import warnings; warnings.warn('old')", 'recwarn.pop(UserWarning).message) == "old"'),
        ("with open('out.txt', 'w') as file: file.write('hi')", '"out.txt").read_text() == "hi"'),
        ("raise KeyError", "pytest.raises(KeyError)"),
        ("import numpy; return numpy.arange(2)", "assert result.tolist() == [0, 1]"),
    ],
)
def test_what_a_call_did_is_checked(body, check):
    expect(f"def f():\n    {body}", start="def test():\n    f()", has=[check])


def test_the_version_of_the_project_is_not_pinned():
    source = "__version__ = '4.6'\ndef f():\n    return {'version': __version__, 'width': 79}"
    expect(source, start="def test():\n    f()", has=['result["width"] == 79'], lacks=['"4.6"'])


def test_the_version_of_python_is_not_pinned():
    source = """
        import platform

        def f():
            return {"agent": "Python/" + platform.python_version(), "width": 79}
    """
    expect(source, start="def test():\n    f()", has=['result["width"] == 79'], lacks=["Python/3"])


def test_a_changed_argument_is_checked():
    source = "def f(items: list):\n    items.append('end')"
    expect(source, start="def test():\n    f([])", has=['assert items == ["end"]'], lacks=["None"])


def test_a_call_of_a_stub_is_checked():
    source = "def f(mailer):\n    mailer.deliver('hi', urgent=True)"
    expect(source, has=['mailer.deliver.assert_called_once_with("hi", urgent=True)'])


def test_only_the_telling_fields_of_a_librarys_response_are_checked():
    source = """
        import argparse

        def view():
            return argparse.Namespace(status_code=201, body="made", charset="ascii")
    """
    checks = ["assert result.status_code == 201", 'assert result.body == "made"']
    expect(source, start="def test():\n    view()", has=checks, lacks=["charset"])


def test_no_check_repeats_what_the_test_has_set():
    source = f"{SPEAKER}            return 'LOUD'"
    expect(source, has=["loud="], lacks=["assert options.loud"], mutate=True)


def test_a_long_value_is_spelled_out_once():
    body = "options.update(width=2, char='-', wrap=0, compact=False)\n    return options"
    source = f"def complete(options: dict):\n    {body}"
    written = expect(source, has=["assert options == result"], mutate=True)
    assert written.text.count('"compact"') == 1


def test_a_boundary_gets_a_test_on_each_side():
    source = "def is_adult(age: int) -> bool:\n    return age >= 18"
    score = expect(source, has=["17", "18"], mutate=True).score
    assert (score.percent, score.survivors) == (100, [])


def checked(source, start, *has, lacks=()):
    """Nothing private is ever among the checks."""
    steps = "".join(f"\n    {step}" for step in start.split("; "))
    return expect(source, start=f"def test():{steps}", has=has, lacks=["bag._", "result._", *lacks])


@pytest.mark.parametrize("answer", ["None", "False"])
def test_the_result_comes_before_what_was_printed(answer):
    source = f"def f(ok):\n    if ok:\n        return 1\n    print('no')\n    return {answer}"
    checked(source, "f(False)", f"assert result is {answer}\n    assert capsys")


BAG = """
    class Bag:
        def __init__(self):
            self._items = []

        def add(self, item):
            self._items.append(item)

        def {}:
            {}
"""


@pytest.mark.parametrize(
    ("method", "body", "check"),
    [
        ("__len__(self)", "return len(self._items)", "assert len(bag) == 1"),
        ("__iter__(self)", "return iter(self._items)", 'assert list(bag) == ["apple"]'),
        ("__str__(self)", "return ', '.join(self._items)", 'assert str(bag) == "apple"'),
        ("__contains__(self, item)", "return item in self._items", 'assert "apple" in bag\n'),
        ("names(self)", "return sorted(self._items)", 'assert bag.names() == ["apple"]'),
        ("each(self)", "yield from self._items", 'assert list(bag.each()) == ["apple"]'),
        ("count(self, item)", "return self._items.count(item)", 'assert bag.count("apple") == 1'),
        (
            "take(self)",
            "return self._items.pop()",
            'result = bag.take()\n    assert result == "apple"',
        ),
    ],
)
def test_a_procedure_is_checked_through_the_public_interface(method, body, check):
    checked(BAG.format(method, body), "bag = Bag(); bag.add('apple')", check, lacks=["is None"])


def test_a_module_level_reader_shows_what_was_registered():
    source = """
        _RATES = {}

        def register(name, rate):
            _RATES[name] = rate

        def rate_of(name):
            return _RATES.get(name)
    """
    checked(source, "register('alice', 1)", 'assert rate_of("alice") == ')


@pytest.mark.parametrize(
    ("body", "check"),
    [
        ("logging.getLogger(__name__).info('sent %s', 3)", 'assert "sent 3" in caplog.messages'),
        ("logging.getLogger(__name__).error('lost')", "caplog.set_level(logging.INFO)"),
        ("print('oh', file=sys.stderr)", 'assert capsys.readouterr().err == "oh\\n"'),
        ("print('usage'); sys.exit(2)", 'assert capsys.readouterr().out == "usage\\n"'),
        ("return itertools.chain([1], [2])", "assert result == [1, 2]"),
        ("return collections.deque([1])", "assert list(result) == [1]"),
        ("return re.match('a(b)', 'abc')", 'assert result.group() == "ab"'),
        ("return lambda: 7", "assert result == 7"),
        ("return f'made by {object()}'", 'assert result.startswith("made by ")'),
        ("return ['id', str(object()), 'end']", 'assert result[2] == "end"'),
    ],
)
def test_no_check_is_hollow(body, check):
    source = f"import collections, itertools, logging, re, sys\ndef f():\n    {body}"
    checked(source, "f()", check, lacks=["isinstance", "callable", "None"])


def test_a_test_that_checks_no_value_is_not_written():
    source = "def idle():\n    pass\ndef one():\n    return 1"
    expect(source, has=["one()"], lacks=["idle"])


def test_a_hash_is_checked_against_that_of_an_equal_object():
    source = """
        class Tag:
            def __init__(self, name: str):
                self.name = name

            def __hash__(self):
                return hash((self.name,))
    """
    expect(source, has=["result = hash(tag) == hash(Tag("])


def test_debug_logging_is_checked_only_where_nothing_else_can_be():
    source = """
        import logging

        log = logging.getLogger(__name__)

        def note(user: str):
            if log.isEnabledFor(logging.DEBUG):
                log.debug("%s came in", user)

        def double(number: int) -> int:
            log.debug("doubling")
            return 2 * number
    """
    has = ["caplog.set_level(logging.DEBUG)", 'came in" in caplog.messages']
    expect(source, within=600, has=has, lacks=['"doubling"'])


@pytest.mark.parametrize("error", ["BaseException", "SystemExit", "asyncio.CancelledError"])
def test_an_object_that_raises_anything_when_asked_is_checked_by_the_rest(error):
    source = f"""
        import asyncio

        class Job:
            def __init__(self):
                self.name = "backup"

            def __str__(self):
                raise {error}

        def f():
            return Job()
    """
    expect(source, start="def test():\n    f()", has=['assert result.name == "backup"'])


def test_a_class_is_checked_under_the_name_that_the_test_builds_it_by():
    source = """
        class Cart:
            def __init__(self, size: int):
                self.size = size

            def doubled(self):
                return Cart(2 * self.size)
    """
    expect(
        source,
        module="shop.carts",
        files={"shop/__init__.py": "from .carts import Cart"},
        start="import shop\ndef test():\n    shop.Cart(3).doubled()",
        has=["isinstance(result, Cart)", "from shop import Cart"],
        lacks=["carts.Cart", "shop.Cart"],
    )


def test_a_method_that_is_left_for_subclasses_gets_no_test():
    source = """
        from typing import Protocol

        class Rule(Protocol):
            def __call__(self, value: int) -> bool: ...

        def double(n: int):
            return 2 * n
    """
    expect(source, has=["double("], lacks=["Rule"])


def test_a_function_that_stores_out_of_sight_is_checked_by_the_one_that_reads():
    source = """
        import sqlite3

        _DB = sqlite3.connect(":memory:", isolation_level=None)
        _DB.execute("create table note (name primary key, body)")

        def save(name: str, body: str) -> None:
            _DB.execute("replace into note values (?, ?)", (name, body))

        def load(name: str, missing: str = "none"):
            row = _DB.execute("delete from note where name = ? returning body", (name,)).fetchall()
            return row[0][0] if row else missing
    """
    start = "def test():\n    save('alice', 'Buy milk')"
    expect(source, start=start, authored=True, has=['== "Buy milk"'])
