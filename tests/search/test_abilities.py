"""The quality of the search. Each run is seeded, and bounded by executions and not by time."""

import zlib

import pytest
from snippet import expect

from search import subjects

BOUND = 12000
HARVEST = subjects.HARVEST.format(crc=zlib.crc32(b"SPRING-2291"))


@pytest.mark.parametrize(
    ("ability", "source", "mocks"),
    [
        ("usage", subjects.USAGE, "any"),
        ("comparisons", subjects.COMPARISONS, "never"),
        ("formats", subjects.REGEX, "never"),
        ("harvest", HARVEST, "never"),
        ("world", subjects.ENVIRONMENT, "never"),
    ],
    ids=lambda value: value if value.isalpha() else "",
)
def test_an_ability_covers_what_the_rest_cannot(ability, source, mocks):
    expect(source, covered=True, within=BOUND, mocks=mocks)
    expect(source, covered=False, within=BOUND, mocks=mocks, without=[ability])


@pytest.mark.parametrize(
    "name",
    """DATES JSON CSV INI URL ARGPARSE SYNTAX NUMPY PANDAS PYDANTIC ATTRS FILES SEQUENCE CURVE
    LOOP PREAMBLE FORWARDED""".split(),
)
def test_real_values_are_enough(name):
    written = expect(getattr(subjects, name), covered=True, within=BOUND, mocks="never")
    assert "mock" not in written.text.lower()


@pytest.mark.parametrize("part", ["token.value", "row['value']"])
def test_a_pattern_is_fitted_to_the_part_of_an_argument_that_it_reads(part):
    source = f"""
        import re
        from typing import TypedDict
        _FORMS = [re.compile("^#" + 6 * "[a-f]" + "$").match]
        class Token:
            __slots__ = ["value"]
            def __init__(self, value: str):
                self.value = value
        class Row(TypedDict):
            value: str
        def colour(token: Token, row: Row):
            for form in _FORMS:
                found = form({part})
                if found:
                    return found[0].upper()
            return None
    """
    expect(source, covered=True, within=150, mocks="never")


def test_an_annotation_is_defied_only_where_the_code_checks_the_type():
    calls = ['reverse("")', "reverse(1)", "double(None)"]
    expect(subjects.TYPE_GUARDS, covered=True, has=calls, within=BOUND, mocks="never")


def test_an_abstract_class_gets_a_subclass():
    expect(subjects.ABSTRACT, covered=True, has=["(Report):"], within=BOUND)


def test_a_stub_for_something_that_never_returns_raises():
    expect(subjects.STOPPING, covered=True, has=["side_effect=SystemExit"], within=BOUND)


def test_an_absent_optional_import_is_stood_in_for():
    source = """
        try:
            import absent_driver
        except ImportError:
            pass

        def version():
            return "v" + absent_driver.release()
    """
    expect(source, covered=True, has=["create=True"], within=6000, mutate=True)


@pytest.mark.parametrize(
    ("parameter", "condition", "executions"),
    [
        ("n: int", "n == 7919 * 13", 50),
        ("text: str", "text.startswith('ab'[::-1] * 2)", 300),
        ("items: list[int]", "len(items) == 3 + 4", 50),
        ("order", "order['lines'] == 2 ** 9", 100),
    ],
)
def test_a_plain_condition_is_met_at_once(parameter, condition, executions):
    source = f"def f({parameter}):\n    if {condition}:\n        return 1\n    return 0"
    expect(source, covered=True, within=executions, mocks="never")


def test_a_seed_repeats_a_search():
    first, second = (expect(subjects.COMPARISONS, mutate=True) for _ in range(2))
    assert first == second


def test_a_member_of_an_int_enum_is_passed_for_an_int():
    source = """
        from enum import IntEnum

        class Reason(IntEnum):
            NORMAL = 1000
            UNSTATED = 1005

        def describe(code: int | None) -> str:
            return "nothing said" if code is Reason.UNSTATED else f"code {code}"
    """
    expect(source, has=["describe(Reason.UNSTATED)"])


def test_a_decorator_that_only_marks_is_checked_by_its_marks():
    source = """
        COMMANDS = {}

        def command(func):
            COMMANDS[func.__name__] = func
            return func

        def aliased(alias: str):
            def mark(func):
                func.alias = alias.upper()
                return func
            return mark
    """
    expect(
        source, covered=True, has=["@command", 'COMMANDS["double"] is double', "double.alias =="]
    )
