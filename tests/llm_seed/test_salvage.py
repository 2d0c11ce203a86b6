import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covsearch.llm_client.styles import STYLES
from covsearch.llm_seed.outline import Outline
from covsearch.llm_seed.salvage import Salvager
from covsearch.testcase import nodes
from llm_seed.vault import CODE, GUARD, NAMES, SOURCE, call

OUTLINE = Outline(SOURCE)


def salvage(text, style="call", aim=GUARD):
    function = OUTLINE.named(aim.callable)
    return Salvager("vault", NAMES).salvage(text, style, function, aim.closest, "")


def holds(cases, wanted):
    return any(wanted in nodes.walk(case) for case in cases)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "reply",
    [
        "swordfish",
        '"swordfish"',
        "`swordfish`",
        "```\nswordfish\n```",
        "The password is swordfish.",
        'Try "swordfish", which is a fish.',
        "<think>trout?</think>swordfish",
        '"swordfish")',
        '["trout", "swordfish"]',
        '[{"password": "swordfish"}]',
        '[["trout", 1], ["swordfish", 3], ["sal',
        'unlock("swordfish", 3)',
        'You could call unlock("swordfish", 3) here.',
    ],
)
def test_the_value_reaches_the_call(reply, style):
    assert holds(salvage(reply, style).cases, call("unlock", "swordfish", 3))


def test_a_bare_value_needs_no_closest_test():
    salvaged = salvage("swordfish", aim=GUARD._replace(closest=None))
    assert holds(salvaged.cases, call("unlock", "swordfish"))
    assert nodes.const("swordfish") in salvaged.literals


@pytest.mark.parametrize("reply", ['open("nna")', 'safe.open("nna")', '"nna")', '["nna"]'])
def test_a_method_keeps_the_closest_tests_object(reply):
    wanted = nodes.replace(CODE.closest, (1, 0, 1), nodes.const("nna"))
    assert wanted in salvage(reply, aim=CODE).cases


PIECES = st.sampled_from([*"[](){},:='\"`\n *\\\0", "unlock(", "open(", "1e999", "is ", "a", "```"])


@settings(max_examples=150, deadline=None, database=None)
@given(st.lists(PIECES | st.text(max_size=3)).map("".join), st.sampled_from([GUARD, CODE]))
def test_no_reply_is_too_strange(text, aim):
    salvage(text, aim=aim)
