"""What one module's tests build and reach serves the modules after it."""

import pytest
from snippet import expect

from covsearch.generation.lessons import Lessons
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
    lessons = Lessons()
    lessons.learn("shop.locks", [Draft("test_open", case(STEPS), **fields)])
    return lessons


def test_the_projects_objects_go_to_other_modules_whole():
    assert set(learned().objects_for("shop.doors")) == {KEY, LOCK}
    assert learned().objects_for("shop.locks") == [KEY]


@pytest.mark.parametrize(
    "flaw", [{"is_clean": False}, {"rung": STAND_INS}, {"raises": ref("builtins", "ValueError")}]
)
def test_a_test_that_fakes_or_fails_teaches_nothing(flaw):
    assert learned(**flaw).objects_for("shop.doors") == []
    assert learned(**flaw).examples_for("shop.doors") == []


def test_a_modules_tests_are_examples_for_the_others_only():
    assert learned().examples_for("shop.doors") == [case(STEPS)]
    assert learned().examples_for("shop.locks") == []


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


@pytest.mark.parametrize("is_taught", [False, True])
def test_a_goal_that_another_modules_test_reaches_is_not_searched_for_again(is_taught):
    till = """
        from shop import vouchers
        def pay(code: str):
            return 0 if vouchers.is_valid(code) else 100
    """
    source = """
        import zlib
        def is_valid(code: str):
            if zlib.crc32(code.encode()) == 1247743521:
                return True
            return False
    """
    files = {"shop/__init__.py": "from shop.till import pay", "shop/till.py": till}
    examples = (case([let("result", call(ref("shop.till", "pay"), const("tpvhgz")))]),) * is_taught
    options = {"module": "shop.vouchers", "files": files, "examples": examples}
    expect(source, covered=is_taught, lacks=["shop.till"], **options)
