from covsearch.integrations.pynguin.dialect import seed_source
from covsearch.testcase import nodes as n
from covsearch.testcase.nodes import Node

CALL = n.let(None, n.call(n.ref("shop", "price"), n.const("tea"), n.keyword("count", n.const(2))))


def body(*parts):
    header, *lines = seed_source(n.case(parts)).splitlines()
    assert header == "def test_seed():"
    return [line.strip() for line in lines if line]


def test_literals_and_results_are_bound_so_that_pynguin_can_use_them():
    *_, first, second, call = body(CALL)
    assert (first, second) == ("value_0 = 'tea'", "value_1 = 2")
    assert call.startswith("value_2 = ")
    assert call.endswith("price(value_0, count=value_1)")


def test_fixtures_become_blocks_that_leave_the_folder_before_removing_it():
    lines = body(Node(n.FILE, "stock.txt", (n.const("3"),)), CALL)
    assert [line for line in lines if line.startswith("with ")] == [
        "with tempfile.TemporaryDirectory() as tmp_name:",
        "with pytest.MonkeyPatch.context() as monkeypatch:",
    ]
    assert "monkeypatch.chdir(tmp_path)" in lines


def test_a_change_to_module_data_is_undone():
    change = Node(n.ASSIGN, None, (n.attr(n.ref("shop"), "TAX"), n.const(5)))
    assert "monkeypatch.setattr(shop, 'TAX', 5, raising=False)" in body(change, CALL)
