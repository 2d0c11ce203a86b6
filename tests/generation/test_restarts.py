"""A stalled search begins again for as long as its open goals are owed time."""

import json

import pytest

from covsearch.campaign import restarts
from covsearch.campaign.archive import Archive
from covsearch.campaign.restarts import Life, Restarts
from covsearch.instrument.rewrite import goals_of
from covsearch.search.link import CLEAN, PRIVATE, Discovery, Rank, SearchSettings
from covsearch.search.operators.table import OPERATORS
from covsearch.testcase import nodes

SOURCE = "def a(x):\n    return x\n\ndef b(x):\n    x += 1\n    return x\n"
GOALS = goals_of(SOURCE)
IN_A, IN_B = ([i for i, g in enumerate(GOALS.items) if g.scope == name] for name in "ab")


def having(goals, smell=CLEAN, budget=600, **settings):
    archive = Archive(GOALS, 0)
    archive.add(Discovery(nodes.case([]), tuple(goals), Rank(smell, False, 1, 0, 1), "search"))
    return Restarts(GOALS, SearchSettings(1, **settings), archive, budget)


def test_each_open_line_is_owed_time():
    owed = 2 * restarts.SECONDS_PER_GOAL
    assert having(IN_A).open_goals == tuple(IN_B)
    assert having(IN_A).is_worth_another(owed - 0.1, 0)
    assert not having(IN_A).is_worth_another(owed, 0)


def test_a_late_gain_is_owed_time_too():
    assert having(IN_A).is_worth_another(149, last_gain=50)
    assert not having(IN_A).is_worth_another(150, last_gain=50)


def test_each_life_differs_from_those_before():
    planner, settings = having([]), SearchSettings(1)
    lives = [planner.varied(settings, Life(0, number)) for number in range(8)]
    assert lives[0] == settings
    everything = tuple(sorted(IN_A + IN_B))
    assert [life.aims for life in lives[1::2]] == [everything, (*IN_B,), everything, (*IN_A,)]
    assert [life.favoured for life in lives[2::2]] == [*restarts.FAVOURED]
    assert set().union(*restarts.FAVOURED) <= OPERATORS.keys()


def test_a_small_budget_limits_that_unless_the_run_may_not_stop_early():
    assert not having(IN_A, budget=2).is_worth_another(1.5, 0)
    assert having(IN_A, budget=2, early_stop=False).is_worth_another(1000, 0)


def test_a_goal_stays_open_while_only_an_unclean_test_reaches_it():
    unclean = having(IN_A + IN_B, PRIVATE)
    assert unclean.is_all_covered
    assert unclean.is_worth_another(0, 0)
    assert not having(IN_A + IN_B).is_worth_another(0, 0)


@pytest.mark.parametrize("settings", [{"only": "a"}, {"aims": tuple(IN_A)}])
def test_goals_that_nobody_asked_for_are_owed_nothing(settings):
    assert not having(IN_A, **settings).is_worth_another(0, 0)


def test_a_life_stalls_later_after_a_late_find_or_a_restart():
    first = restarts.FIRST_STALL_SECONDS
    assert Life(0).is_stalled(first + 0.1)
    assert not Life(0, number=2).is_stalled(first + 0.1)
    life = Life(0)
    life.note((1, 2), 30)
    life.note((2,), 50)  # a shorter test for the same goal is no news
    assert not life.is_stalled(59)
    assert life.is_stalled(61)


def test_a_run_begins_again_keeps_what_it_had_and_still_ends_early(project, monkeypatch):
    source = """
        def sign(n: int) -> int:
            if n != n + 0:
                n = abs(n)
                return n
            return 1 if n > 0 else -1
    """
    project.write("signs.py", source)
    monkeypatch.setenv("COVSEARCH_DEBUG", "1")
    bounds = "--budget", "150", "--jobs", "1", "--seed", "1"
    outcome = project.command("generate", "signs", "--report", "report.json", bounds=bounds)
    (module,) = json.loads((project.root / "report.json").read_text())["modules"]
    assert "an island begins again" in outcome.stderr
    assert module["stop_reason"] == "saturated"
    assert module["missing_lines"] == [3, 4]
    assert "gained nothing on the lines and branches with no clean test (3)" in outcome.stdout
    assert sum(module["stages"].values()) == pytest.approx(module["seconds"], rel=0.1)
    assert module["clean_timeline"][-1]["coverage"] < 100
