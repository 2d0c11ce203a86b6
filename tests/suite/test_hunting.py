"""Each function has had a bug fixed. A written test must fail when that bug comes back."""

import re
import textwrap
from random import Random

import pytest
from snippet import expect

from covsearch.instrument.data_mutants import pattern_variants, spread, variants
from covsearch.search.inputs.awkward import neighbours
from covsearch.testcase.nodes import PATCH, const

FIXES = {
    "the boundary of a length in a long condition": (
        "def heading(line: str, depth: int = 3) -> str:\n"
        "    marks, _, title = line.partition(' ')\n"
        "    if marks and set(marks) == {'#'} and len(marks) <= depth:\n"
        "        return f'<h{len(marks)}>{title}'\n"
        "    return line",
        "<= depth",
        "< depth",
    ),
    "zero is not none": (
        "def show(price: float, places: int | None = None) -> str:\n"
        "    return str(price) if places is None else f'{price:.{places}f}'",
        "if places is None",
        "if not places",
    ),
    "a step of a chain": (
        "def key(title: str) -> str:\n    return title.strip().lower().replace(' ', '-')",
        ".strip()",
        "",
    ),
    "an alternative of a pattern": (
        "import re\nUNIT = re.compile(r'(\\d+)(kg|lb|oz)')\n"
        "def weight(text: str):\n    found = UNIT.search(text)\n    return found and found[2]",
        "|oz",
        "",
    ),
    "an entry of a table": (
        "CODES = {'fr': 33, 'no': 47, 'is': 354}\n"
        "def prefix(country: str) -> int:\n    return CODES.get(country, 0)",
        ", 'is': 354",
        "",
    ),
    "a member that is looked for": (
        "def is_yes(text: str) -> bool:\n    return text in ('y', 'yes', 'ok')",
        ", 'ok'",
        "",
    ),
    "a second turn": (
        "def total(amounts: list[int]) -> int:\n    found = 0\n"
        "    for amount in amounts:\n        found += amount\n    return found",
        "+= amount",
        "+= amount; break",
    ),
    "a rare remainder": (
        "def check_digit(number: str) -> int:\n"
        '    """\n    >>> check_digit("20451")\n    2\n    """\n'
        "    return int(number) % 11 % 10",
        " % 10",
        "",
    ),
    "a special case that must matter": (
        "def size(count: int) -> str:\n    sign = ''\n"
        "    if count < 0:\n        sign, count = '-', -count\n"
        "    return f'{sign}{count // 1000}k' if count >= 1000 else f'{sign}{count}'",
        "count < 0",
        "False",
    ),
}


def failures(source, drafts_text):
    """The snippets are harmless, and their tests need no fixture."""
    space = {}
    exec(source, space)
    exec(re.sub(r"(?m)^from subject import .*", "", drafts_text), space)
    failed = 0
    for test in [value for name, value in space.items() if name.startswith("test_")]:
        marks = getattr(test, "pytestmark", [])
        for row in [each.values for each in marks[0].args[1]] if marks else [()]:
            try:
                test(*row)
            except (AssertionError, pytest.fail.Exception):
                failed += 1
    return failed


@pytest.mark.parametrize(("source", "fixed", "broken"), FIXES.values(), ids=FIXES)
def test_a_bug_that_comes_back_is_noticed(source, fixed, broken):
    text = expect(source, within=300, mutate=True).text
    assert failures(source, text) == 0
    assert failures(source.replace(fixed, broken), text), text


def test_a_row_for_an_awkward_value_says_what_is_awkward():
    source = "def label(name: str) -> str:\n    return '#' + name.strip()"
    start = "def test():\n    label('alice')"
    expect(source, start=start, mutate=True, has=["with_space_around_name"])


def test_an_awkward_input_does_not_inherit_a_patch_that_it_can_do_without():
    source = """
        LIMIT = 10**9

        def label(name: str) -> str:
            name = name.strip()
            return name + "..." if len(name) > LIMIT else name
    """
    start = (
        "def test(monkeypatch):\n    monkeypatch.setattr('subject.LIMIT', 2)\n    label('alice')"
    )
    drafts = expect(source, start=start, mutate=True).drafts
    (spaced,) = [draft for draft in drafts if "space_around" in draft.name]
    assert PATCH not in {part.kind for part in spaced.case.children}


def test_each_killed_mutant_is_credited_to_a_check_that_is_written():
    written = expect(FIXES["a special case that must matter"][0], within=300, mutate=True)
    assert sum(len(draft.killed) for draft in written.drafts) == written.score.killed > 0
    assert not any(draft._replace(checks=(), message="other").killed for draft in written.drafts)


def test_a_pattern_loses_each_alternative_and_member():
    found = pattern_variants(r"(a|bc)[xy]?", 0)
    assert {"(bc)[xy]?", "(a)[xy]?", "(a|bc)[y]?", "(a|bc)[x]?", "(a|bc)[xy]"} <= set(found)


def test_a_variant_of_a_long_pattern_is_told_by_the_part_that_differs():
    said = [each.said for each in variants(re.compile("a" * 90 + "b+" + "c" * 90))]
    assert said == [f"with aaaaab{new}cccccc for aaaaab+cccccc" for new in ("", "*")]


def test_every_variant_of_any_pattern_compiles():
    rng, parts = Random(1), [*"ab|()?*+[]^$-", r"\d", "{1,2}", "(?:", "(?P<n>", "\\\\"]
    for _ in range(400):
        pattern = "".join(rng.choices(parts, k=rng.randint(1, 8)))
        for variant in pattern_variants(pattern, 0):
            assert isinstance(variant, str)
            assert variant != pattern or "{" in pattern


def test_a_large_table_loses_a_spread_of_entries():
    lost = [each.lost for each in variants(dict.fromkeys(range(100)))]
    assert lost == spread(range(100))
    assert (lost[0], lost[-1], len(lost)) == (0, 99, 8)


def test_an_awkward_text_keeps_its_form():
    found = {said: node.value for said, node in neighbours(const("# title"))}
    assert (found["accented"], found["empty"]) == ("# caf\u00e9", "")
    assert "lower case" not in found


def findings(source, **options):
    found = expect(textwrap.dedent(source), within=400, **options).findings
    return {(each.exception, each.is_likely) for each in found}


def test_a_result_that_the_annotation_rules_out_is_a_finding_and_no_expectation():
    source = "def rank(score: int) -> str:\n    if score > 50:\n        return 'high'"
    assert findings(source, lacks=["is None"]) == {("ReturnType", True)}


def test_a_result_is_judged_by_the_annotation_of_the_method_that_was_called():
    source = """
        from base import Field

        class Item:
            def parse(self, size: int) -> int:
                return size

        class Row(Field):
            def __init__(self):
                self.item = Item()
    """
    base = "class Field:\n    def parse(self, size: int):\n        self.item.parse(size)"
    start = "def test_it():\n    row = Row()\n    row.parse(3)"
    assert findings(source, files={"base.py": base}, start=start) == set()


def test_equal_objects_must_hash_alike():
    source = """
        class Tag:
            def __init__(self, name: str):
                self.name = name

            def __eq__(self, other):
                return self.name.lower() == other.name.lower()

            def __hash__(self):
                return hash(self.name)
    """
    assert ("Hash", True) in findings(source)
    assert ("Hash", True) not in findings(source.replace("(self.name)", "(self.name.lower())"))


def test_an_order_must_be_strict():
    source = """
        class Size:
            def __init__(self, width: int):
                self.width = width

            def __lt__(self, other: "Size"):
                return self.width <= other.width
    """
    assert ("Order", True) in findings(source)
    assert not findings(source.replace("<=", "<"))


def test_a_round_trip_must_give_its_input_back():
    source = """
        def encode(amount: int) -> str:
            return f"#{amount}"

        def decode(text: str) -> int:
            return int(text.strip("#-"))
    """
    assert ("RoundTrip", True) in findings(source)
    assert not findings(source.replace("#-", "#"))


def test_a_crash_on_invented_input_is_not_likely_unless_a_name_is_undefined():
    mean = "def mean(prices: list[float]) -> float:\n    return sum(prices) / len(prices)"
    assert findings(mean) == {("ZeroDivisionError", False)}
    assert findings(mean.replace("len(", "length(")) == {("NameError", True)}
    pick = "def month(index: int) -> str:\n    return ['jan', 'feb'][index]"
    assert findings(pick) == {("IndexError", False)}


def test_an_undefined_name_is_a_finding_in_untyped_code():
    source = "def fee(amount):\n    return amount * RATE if amount > 10 else 0"
    assert findings(source) == {("NameError", True)}


def test_what_one_call_makes_is_given_to_its_inverse():
    source = """
        import hashlib

        def sign(text: str) -> str:
            return text + "." + hashlib.md5(text.encode()).hexdigest()

        def unsign(signed: str) -> str:
            text = signed.rpartition(".")[0]
            if hash(sign(text)) - hash(signed):
                raise ValueError("bad signature")
            return text
    """
    expect(source, covered=True, mocks="never", has=["= sign("])


@pytest.mark.parametrize(
    ("change", "check", "whole"),
    [
        ('.append("table")', 'names[-1] == "table"', '"d", "e", "table"'),
        ('[1:1] = ["table", "grid"]', 'set(rules.names) >= {"table", "grid"}', '"grid", "b"'),
    ],
)
def test_a_long_container_is_checked_by_what_it_gained(change, check, whole):
    source = f"""
        class Rules:
            def __init__(self):
                self.names = ["a", "b", "c", "d", "e"]

        def add_table(rules: Rules):
            rules.names{change}
    """
    expect(source, within=200, has=[check], lacks=[whole])


def test_a_private_name_is_not_imported_by_name():
    expect("def _half(number: int):\n    return number // 2", has=["subject._half("])


def test_a_crash_on_what_another_call_returned_is_unlikely():
    source = """
        def is_host(name: str):
            return name.strip() != ""
    """
    start = "answer = is_host('a')\nis_host(answer)"
    assert ("AttributeError", True) not in findings(source, start=start)


def test_an_example_that_pretty_prints_is_no_finding():
    source = '''
        def pair():
            """
            >>> from pprint import pprint
            >>> pprint(pair())
            (1, 2)
            """
            return 1, 2
    '''
    assert not findings(source)
