"""A test as someone wrote it goes in, and the text that covsearch writes comes out."""

from textwrap import dedent

import pytest

from covsearch.testcase import nodes as n
from covsearch.testcase.draft import Draft
from covsearch.testcase.read.parser import parse_tests
from covsearch.testcase.write.formatting import Formatter
from covsearch.testcase.write.printer import case_source, expression_source
from covsearch.testcase.write.testfile import render_file

VALUE_ERROR = n.ref("builtins", "ValueError")


def case_of(*lines):
    source = "\n    ".join(["def test_it(tmp_path, monkeypatch):", *lines])
    (case,) = parse_tests(source, "shop", ["quote", "Cart"]).cases
    return case


@pytest.fixture
def written(tmp_path):
    """The file, without its docstring."""
    (tmp_path / "shop.py").touch()
    formatted = Formatter(tmp_path, tmp_path / "test_shop.py", pytest.fail).format
    return lambda *drafts: render_file("shop", drafts, formatted=formatted).text.split("\n", 1)[1]


def test_a_long_test_has_a_comment_and_paragraphs(written):
    case = case_of(
        "monkeypatch.setenv('ZONE', 'north')",
        "(tmp_path / 'rates').write_text('1')",
        "cart = Cart()",
        "cart.add('" + "a" * 40 + "', '" + "b" * 40 + "')",
    )
    check = n.attr(n.var("cart"), "is_full")
    assert written(Draft("test_add", case, (check,), comment="Two items\nfill it.")) == dedent(f"""
        from shop import Cart


        def test_add(tmp_path, monkeypatch):
            # Two items fill it.
            monkeypatch.setenv("ZONE", "north")
            (tmp_path / "rates").write_text("1")
            cart = Cart()

            cart.add(
                "{"a" * 40}",
                "{"b" * 40}",
            )

            assert cart.is_full
    """)


def test_a_table_has_a_row_on_each_line_and_raw_patterns(written):
    rows = {"one": (1, "a (b)"), "two": (2, "c"), "three": (3, "d.")}
    drafts = [
        Draft(f"test_quote_{name}", case_of(f"quote({grams})"), raises=VALUE_ERROR, message=text)
        for name, (grams, text) in rows.items()
    ]
    assert written(*drafts) == dedent(r"""
        import pytest

        from shop import quote


        @pytest.mark.parametrize(
            ("value", "message"),
            [
                pytest.param(1, r"a \(b\)", id="one"),
                pytest.param(2, "c", id="two"),
                pytest.param(3, r"d\.", id="three"),
            ],
        )
        def test_quote(value, message):
            with pytest.raises(ValueError, match=message):
                quote(value)
    """)


def test_the_collaborator_comment_may_follow_the_imports(written):
    case = case_of("monkeypatch.setattr('shop.RATE', 2)", "quote(x for x in 'ab')")
    assert written(Draft("test_quote", case, rung=5)).startswith(
        dedent("""
            from unittest import mock

            from shop import quote

            # The tests below replace collaborators from other modules with mocks.


            def test_quote():
        """)
    )


@pytest.mark.parametrize(
    "lines",
    [
        ["n = Cart()", "quote('item {}'.format(n))"],
        ["for n in range(3):", "    quote('item {}'.format(n))"],
    ],
)
def test_a_template_is_no_value_for_the_search_to_change(written, lines):
    case = case_of(*lines)
    assert n.const("item {}") not in n.walk(case)
    assert 'f"item {n}"' in written(Draft("test_quote", case))


def test_a_case_is_printed_without_ruff():
    case = case_of("monkeypatch.setattr('sys.stdin', io.StringIO('y'))", "quote(b'a', \"it's\")")
    assert case_source(case) == dedent("""\
        import io
        from shop import quote


        def test_case(monkeypatch):
            monkeypatch.setattr("sys.stdin", io.StringIO("y"))
            quote(b"a", "it's")
    """)


@pytest.mark.parametrize("value", [1, -1, 1.5, 1e20, 2j, 2**3000, True])
def test_a_number_keeps_its_attribute(value):
    assert eval(expression_source(n.attr(n.const(value), "real"))) == value.real
