"""After changing a prompt, run with UPDATE_GOLDEN=1 and review the difference."""

import os
from pathlib import Path

import pytest

from covsearch.llm_client.options import MIN_CONTEXT_TOKENS
from covsearch.llm_client.styles import STYLES
from covsearch.llm_client.tokens import estimate
from covsearch.llm_seed.context import excerpt_at
from covsearch.llm_seed.examples import similar_test
from covsearch.llm_seed.outline import Outline
from covsearch.llm_seed.prompts import Prompts, Question
from covsearch.llm_seed.questions import GoalMap
from covsearch.search.link import Aim, SeedOutcome
from covsearch.testcase import nodes
from llm_seed.vault import CODE, CONTROLLERS, GOALS, GUARD, SOURCE, branch, call

OUTLINE = Outline(SOURCE)
MAP = GoalMap(GOALS.items, CONTROLLERS, OUTLINE)
PROMPTS = Prompts("vault", OUTLINE, MAP)
EXAMPLE = 'def test_denied():\n    assert unlock("") == "denied"'


def question(style, aim=GUARD):
    return Question(aim, OUTLINE.named(aim.callable), style)


def check(name, text):
    path = Path(__file__).parent / "golden" / f"{name}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text + "\n")
    assert text + "\n" == path.read_text()


@pytest.mark.parametrize("style", STYLES)
def test_each_style(style):
    check(style, PROMPTS.opening(question(style), 2500, EXAMPLE))


def test_a_method_comes_with_its_class():
    check("method", PROMPTS.opening(question("tests", CODE), 2500))


@pytest.mark.parametrize(
    ("name", "problem", "outcomes"),
    [
        ("unparsed", "invalid syntax", []),
        ("crashed", "", [SeedOutcome(1, True, (), "AttributeError: no encode", 8, (8, 13, 14))]),
        ("missed", "", [SeedOutcome(1, True, (), "", 0, (8, 13, 14, 20))]),
    ],
)
def test_feedback(name, problem, outcomes):
    check(f"feedback-{name}", PROMPTS.feedback(question("tests"), problem, outcomes))


@pytest.mark.parametrize("tokens", [MIN_CONTEXT_TOKENS, 500, 1000])
def test_a_prompt_keeps_within_its_tokens(tokens):
    long = Outline(SOURCE.replace('    return "denied"\n', "    level += 1\n" * 2000))
    text = Prompts("vault", long, MAP).opening(question("tests"), tokens, EXAMPLE * 50)
    assert estimate(text) <= tokens
    assert "def unlock" in text
    assert "WANTED" in text


def test_source_that_our_python_cannot_parse_is_still_shown():
    assert "def unlock" in excerpt_at(Outline(SOURCE + "\nnew syntax here\n"), {}, 14, 1000)


def test_the_branch_with_most_behind_it_comes_first():
    assert MAP.ranked([CODE, GUARD], set()) == [GUARD, CODE]
    assert MAP.ranked([CODE, GUARD], {GUARD.goal}) == [CODE]


def test_of_equal_branches_the_more_stuck_comes_first():
    fresh = Aim(branch("level > 100"), "unlock", 10, None, "")
    assert MAP.ranked([fresh, CODE], set()) == [CODE, fresh]


def test_stray_calls_are_left_out_of_the_closest_test():
    noisy = nodes.extended(GUARD.closest, nodes.let(None, call("unrelated", "noise")))
    assert "noise" not in PROMPTS.opening(question("tests", GUARD._replace(closest=noisy)), 2500)


def test_a_loop_is_not_called_true():
    assert MAP.wish(branch("paths")) == "the loop over `paths` has an item"


def test_a_similar_test_is_found_in_the_project(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_broken.py").write_text("vault.unlock(")
    (tmp_path / "tests" / "test_vault.py").write_text(f"from vault import *\n\n{EXAMPLE}\n")
    assert similar_test(tmp_path, "vault", "unlock") == EXAMPLE
    assert similar_test(tmp_path, "vault", "digest") == ""
