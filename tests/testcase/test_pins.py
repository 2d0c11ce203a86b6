import ast

import pytest

from covsearch.testcase import nodes as n
from covsearch.testcase import pins, process_state
from covsearch.testcase.codec import decode_node, encode_node
from covsearch.testcase.draft import SETTING, Draft, Restore
from covsearch.testcase.write.testfile import render_file

CLOCK = pins.pin(pins.CLOCK, pins.MOMENT, [(n.ref("time", "time"), n.const("time:time"))])


def draft(number, *givens, **fields):
    step = n.let("result", n.call(n.ref("shop", "price"), n.const(number)))
    check = n.Node(n.OPERATOR, "==", (n.var("result"), n.const(number)))
    return Draft(f"test_price_{number}", n.case([*givens, step]), (check,), **fields)


def test_a_pin_survives_the_codec_and_an_unknown_source_does_not():
    assert decode_node(encode_node(CLOCK)) == CLOCK
    forged = pins.pin(pins.CLOCK, pins.MOMENT, [(n.ref("time", "time"), n.const("os:system"))])
    with pytest.raises(ValueError, match="well-formed pin"):
        decode_node(encode_node(forged))


def test_only_tests_with_the_same_pins_share_a_table():
    same = render_file("shop", [draft(number, CLOCK) for number in range(3)]).text
    assert (same.count("parametrize"), same.count(f'set_clock("{pins.MOMENT}")')) == (1, 1)
    mixed = render_file("shop", [draft(0, CLOCK), draft(1), draft(2, CLOCK)]).text
    assert "parametrize" not in mixed


def test_every_source_and_setting_prints_with_the_modules_that_it_needs():
    givens = [
        pins.pin(group, 0, [(n.Node(n.REF, source), n.const(source)) for source in sources])
        for group, sources in pins.SOURCES.items()
    ]
    names = (*process_state.SETTINGS, *process_state.TABLES, process_state.LOGGERS)
    restores = tuple(Restore(SETTING, None, name) for name in names)
    tree = ast.parse(render_file("shop", [draft(1, *givens, restores=restores)]).text)
    imported = {part.name for part in ast.walk(tree) if isinstance(part, ast.alias)}
    owners = {
        part.value.id
        for part in ast.walk(tree)
        if isinstance(part, ast.Attribute) and isinstance(part.value, ast.Name)
    }
    local = {"patch", "undo", "monkeypatch", "entropy", "log", "saved", "used", "handler"}
    assert owners - local <= imported
    assert {"time", "decimal"} <= imported
