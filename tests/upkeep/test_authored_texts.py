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
from covsearch.upkeep.reply_file import ReplyFile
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
