"""Reading, joining and pruning an author's tests, without running them."""

import ast
import random
from textwrap import dedent

import pytest

from covsearch.breeding.scripts import checks_in
from covsearch.testcase.tables import tables_of
from covsearch.testcase.write.formatting import Formatter
from covsearch.upkeep.merging import merged, with_other_names
from covsearch.upkeep.pruning import Cut, pruned
from covsearch.upkeep.reply_file import ReplyFile, marks_of
from covsearch.upkeep.suite_file import SuiteFile

SUITE = """\
import pytest

from shop.cart import Cart

PRICES = {"tea": 3}


def filled(*names):
    return Cart([PRICES[name] for name in names])


# Sums
@pytest.mark.parametrize(
    "names, total",
    [
        ((), 0),  # nothing
        (("tea",), 3),
        (("tea", "tea"), 6),
    ],
    ids=["none", "one", "two"],
)
def test_total(names, total):
    assert filled(*names).total == total


class TestEmptying:
    def test_it_can_be_done_twice(self):
        cart = Cart([1])
        assert cart.empty() == 1
        for _ in range(2):
            assert cart.empty() == 0
        with pytest.raises(IndexError):
            cart.last()

    def test_it_keeps_the_owner(self):
        assert Cart([], owner="é").owner == "é"
"""


def completed(reply, exported=("Cart",)):
    return ReplyFile(dedent(reply), "shop.cart").completed(exported, ())


@pytest.fixture
def join(tmp_path):
    formatter = Formatter(tmp_path, tmp_path / "test_it.py", pytest.fail)
    return lambda old, new, is_alone=False: merged(
        SuiteFile(old), SuiteFile(new), formatter, is_alone
    )


def test_a_reply_that_is_cut_anywhere_keeps_the_tests_before_the_cut():
    second = SUITE.index("class TestEmptying")
    for end in range(len(SUITE)):
        file = completed(f"Here they are:\n```python\n{SUITE[:end]}")
        assert "test_total" in file.functions or end < second


def test_forgotten_imports_are_added():
    text = completed("def test_it():\n    pytest.approx(Cart(Mock(), os.sep, unknown))\n").text
    lines = {"from shop.cart import Cart", "from unittest.mock import Mock", "import os"}
    assert lines < set(text.split("\n"))
    assert "import unknown" not in text


def test_a_pasted_copy_of_the_code_gives_way_to_the_real_one():
    copies = "def total(x):\n    return x + 1\n@total.register\ndef _(x: str):\n    return x\n"
    module = (
        f"{copies}class Cart:\n    def size(self):\n        return 0\ndef tax():\n    return 5\n"
    )
    own = "def tax():\n    return 7\n"
    reply = ReplyFile(
        f"{copies}class Cart:\n    def size(self):\n        return 0\n{own}"
        "def test_it():\n    assert total(Cart().size()) < tax()\n",
        "shop.cart",
    )
    reply.undo_copies(marks_of(ast.parse(module).body))
    text = reply.completed((), ()).text
    assert text.startswith(f"from shop.cart import total\nfrom shop.cart import Cart\n{own}")


def test_a_private_name_is_imported_apart():
    file = completed("from shop.cart import Cart, _round\n\ndef test_it():\n    assert _round(1)\n")
    assert "from shop.cart import Cart\n" in file.text
    (block,) = (each for each in file.tree.body if isinstance(each, ast.With))
    assert "suppress(ImportError)" in file.source(block) and "_round" in file.source(block)


def test_what_would_outlast_the_import_moves_into_a_fixture():
    file = completed(
        "import os, sys\nsys.path.append('..')\nos.environ['A'] = '1'\nx = {}\nx[1] = 2\n"
    )
    assert "os.environ['A'] = '1'" in file.source(file.definitions["set_up_module"])
    assert "sys.path" not in file.text
    assert "x[1] = 2" in file.lines


def test_two_replies_share_their_helpers_and_classes(join):
    more = SUITE.replace("test_total", "test_sum").replace("test_it_", "test_this_")
    file = join(SUITE, more)
    assert file.text.count("def filled") == file.text.count("class TestEmptying") == 1
    assert len(file.functions) == 6


def test_a_helper_that_differs_gets_another_name(join):
    file = join(SUITE, "def filled():\n    return 1\n\ndef test_total():\n    assert filled()\n")
    assert "assert other_filled()" in file.source(file.functions["test_total_on_other_input"])
    assert "filled(*names).total" in file.text


def test_a_later_replys_autouse_fixture_serves_only_its_own_tests(join):
    later = (
        "import pytest\n@pytest.fixture(autouse=True)\ndef quiet(): pass\ndef test_new(): pass\n"
    )
    file = join(SUITE, later)
    assert "autouse" not in file.text
    assert "usefixtures('quiet')" in ast.unparse(file.functions["test_new"])


def test_a_name_is_changed_wherever_it_means_the_same():
    text = with_other_names("from a import b\ndef f(b): return b.b\nf(b=b)\n", ["b"], [])
    assert (
        text == "from a import b as other_b\ndef f(other_b): return other_b.b\nf(other_b=other_b)\n"
    )


def test_a_row_goes_with_its_id_and_its_comment():
    file = SuiteFile(SUITE)
    (table,) = tables_of(file.functions["test_total"])
    text = pruned(file, [Cut("test_total", table.rows[0])])
    assert text == SUITE.replace("        ((), 0),  # nothing\n", "").replace('"none", ', "")


def test_a_test_takes_with_it_what_only_it_used():
    text = pruned(SuiteFile(SUITE), [Cut("test_total")])
    assert not any(word in text for word in ("filled", "PRICES", "# Sums"))
    assert "filled" in pruned(SuiteFile(SUITE), [Cut("test_total")], kept={"filled"})


@pytest.mark.parametrize("seed", range(30))
def test_any_cuts_leave_python_with_everything_else_in_it(seed):
    file, rng = SuiteFile(SUITE), random.Random(seed)
    parts = [Cut(name) for name in file.functions]
    for name, function in file.functions.items():
        parts += [Cut(name, row) for table in tables_of(function) for row in table.rows[1:]]
        parts += [Cut(name, check) for check in list(checks_in(function))[1:]]
    cuts = rng.sample(parts, rng.randint(1, 4))
    rest = ast.unparse(ast.parse(pruned(file, cuts)))
    for part in parts:
        is_gone = part in cuts or Cut(part.test) in cuts
        sign = part.shown.partition("\n")[0] or part.test.rpartition("::")[2]
        assert (sign in rest) != is_gone


@pytest.mark.parametrize("ending", ["CASES = [\n    (1, 2),\n    (3,", "- These cover it."])
def test_what_is_broken_after_a_test_does_not_take_it_along(ending):
    assert list(completed(f"def test_a():\n    assert 1\n\n{ending}").functions) == ["test_a"]


def test_two_tests_of_one_name_both_stay():
    file = completed("def test_a():\n    assert 1\ndef test_a():\n    assert 2\n")
    assert list(file.functions) == ["test_a_on_other_input", "test_a"]


def test_a_projects_function_that_is_named_like_a_test_is_not_collected():
    file = completed("from shop.db import test_link\ndef test_a():\n    assert test_link(1)\n")
    assert "test_link as the_test_link" in file.text and "assert the_test_link(1)" in file.text


def test_a_renamed_fixture_is_renamed_in_strings_and_dotted_imports_are_kept(join):
    old = "import urllib.parse\ndef app(): pass\ndef cart(): pass\ndef test_a(): pass\n"
    new = (
        "import app.models\nimport urllib.error\ndef cart(): return 1\n"
        "@pytest.mark.usefixtures('cart')\ndef test_b(): assert app.models\n"
    )
    text = join(old, new).text
    for part in ("usefixtures('other_cart')", "assert other_app.models", "import urllib.error"):
        assert part in text


@pytest.mark.parametrize("rows, left", [("(1, 2)", [2]), ("[('x'), ('y')]", ["y"])])
def test_a_table_stays_a_table_whatever_its_brackets(rows, left):
    file = SuiteFile(f"@pytest.mark.parametrize('a', {rows})\ndef test_a(a): assert a\n")
    (table,) = tables_of(file.functions["test_a"])
    (after,) = tables_of(
        SuiteFile(pruned(file, [Cut("test_a", table.rows[0])])).functions["test_a"]
    )
    assert list(map(ast.literal_eval, after.rows)) == left


def test_an_inherited_test_that_fails_costs_the_subclass_nothing_else():
    text = "class TestA:\n def test_a(self): pass\nclass TestB(TestA):\n def test_b(self): pass\n"
    names = {}
    exec(pruned(SuiteFile(text), [Cut("TestB::test_a")]), names)
    assert names["TestB"].test_a is None and names["TestB"].test_b and names["TestA"].test_a
