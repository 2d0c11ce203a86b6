"""What one module's tests build serves the modules after it."""

import pytest
from snippet import expect

from covsearch.generation.objects import Objects
from covsearch.testcase.draft import Draft
from covsearch.testcase.nodes import STAND_INS, attr, call, case, const, let, ref, var

KEY = call(ref("shop.keys", "Key"), const("tpvhgz"))
LOCK = call(ref("shop.locks", "Lock"), KEY)
STEPS = [
    let("key", KEY),
    let("lock", call(ref("shop.locks", "Lock"), var("key"))),
    let("result", call(attr(var("lock"), "open"), call(ref("pathlib", "Path")))),
]


def learned(**fields):
    objects = Objects()
    objects.learn("shop.locks", [Draft("test_open", case(STEPS), **fields)])
    return objects


def test_the_projects_objects_go_to_other_modules_whole():
    assert set(learned().for_others("shop.doors")) == {KEY, LOCK}
    assert learned().for_others("shop.locks") == [KEY]


@pytest.mark.parametrize(
    "flaw", [{"is_clean": False}, {"rung": STAND_INS}, {"raises": ref("builtins", "ValueError")}]
)
def test_a_test_that_fakes_or_fails_teaches_nothing(flaw):
    assert learned(**flaw).for_others("shop.doors") == []


@pytest.mark.parametrize("objects", [(), (KEY, LOCK)])
def test_the_search_uses_an_object_that_it_could_not_have_built(objects):
    keys = """
        import zlib
        class Key:
            def __init__(self, code: str):
                self.fits = zlib.crc32(code.encode()) == 1247743521
    """
    source = """
        from shop.keys import Key
        def enter(key: Key):
            if key.fits:
                return "in"
            return "out"
    """
    files = {"shop/__init__.py": "", "shop/keys.py": keys}
    written = expect(source, module="shop.doors", files=files, objects=objects, mocks="never")
    assert ('Key("tpvhgz")' in written.text) == bool(objects)
