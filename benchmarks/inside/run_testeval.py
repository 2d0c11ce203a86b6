"""run_testeval.py BUDGET [MODEL URL]: tests for program.py and targets.json, into tests.json."""

import ast
import json
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event
from time import monotonic

from covsearch.campaign.finishing import Brief
from covsearch.campaign.options import RunOptions
from covsearch.commands.aim.aiming import AimedCampaign
from covsearch.commands.aim.reach import Place, goals_at
from covsearch.common.errors import UsageError
from covsearch.common.events import Observer
from covsearch.llm_client.client import Client
from covsearch.llm_client.faults import Fault
from covsearch.llm_client.options import ModelOptions
from covsearch.llm_client.tokens import user
from covsearch.subject.locate import LoadError, Target
from covsearch.testcase.read.recovery import code_blocks
from covsearch.testcase.write.testfile import render_file

MODULE = "program"
MOST_TESTS = 20
ALONE_TOKENS = 256


def as_test(draft, function):
    """In the benchmark's form, where `Solution` is already imported."""
    if draft is None:
        return ""
    text = render_file(MODULE, [draft._replace(name=f"test_{function}")], parametrize=False).text
    *head, test = ast.parse(text).body
    imports = [line for line in head if isinstance(line, ast.Import)]
    test.body[:0] = imports
    return ast.unparse(test) + "\n"


def campaign_for(options, objectives=()):
    target = Target(MODULE, (str(Path.cwd()),), objectives=objectives)
    return AimedCampaign(options, target, Observer(), Event(), monotonic() + options.budget)


def for_lines(options, function, lines):
    """One search for everything serves the overall, line and branch tasks."""
    with campaign_for(options) as campaign:
        goals, covered = campaign.loaded.goals, campaign.archive.covered
        aims = {n for n, goal in enumerate(goals.items) if goal.scope and goal.counted}
        campaign.pursue(aims, lambda: aims <= covered, via=f"Solution.{function}")
        wanted = {}
        for line in lines:
            try:
                wanted[line] = goals_at(goals, Place(line))[0]
            except UsageError:
                continue
        suite = campaign.finish(Brief(campaign.archive.discoveries(aims))).drafts
        drafts = campaign.draft(set(wanted.values()))
    overall = [as_test(draft, function) for draft in suite[:MOST_TESTS]]
    return overall, {line: as_test(drafts.get(wanted.get(line)), function) for line in lines}


def for_paths(options, function, paths):
    try:
        with campaign_for(options, [("path", path) for path in paths]) as campaign:
            aims = set(campaign.loaded.objectives)
            campaign.pursue(
                aims, lambda: aims <= campaign.archive.covered, via=f"Solution.{function}"
            )
            drafts = campaign.draft(aims)
            return [as_test(drafts.get(aim), function) for aim in campaign.loaded.objectives]
    except LoadError as error:
        print(error)
        return [""] * len(paths)


def alone(model, function, wish):
    """The model with no search, and no run of what it writes."""
    lines = Path("program.py").read_text().splitlines(keepends=True)
    code = "".join(f"{n} {line}" for n, line in enumerate(lines, 1))
    prompt = (
        f"```python\n{code}```\nWrite one test that {wish}. Begin it with:\n"
        f"def test_{function}():\n    solution = Solution()\n"
    )
    with closing(Client(model, monotonic() + model.llm_timeout)) as client:
        try:
            return code_blocks(client.ask(model.model, [user(prompt)], ALONE_TOKENS).text)[0]
        except Fault:
            return ""


def main(budget, how="search", *server):
    function, lines, paths = json.loads(Path("targets.json").read_text())
    model = ModelOptions(*server, llm_cache=False)
    options = RunOptions((MODULE,), budget=float(budget), python=sys.executable, mocks="never")
    options = replace(options, model=model if how == "both" else ModelOptions())
    if how == "model":
        overall = [alone(model, function, "covers much of it") for _ in range(MOST_TESTS)]
        by_line = {line: alone(model, function, f"runs line {line}") for line in lines}
        wishes = (f"enters the blocks at lines {path}, one after another" for path in paths)
        by_path = [alone(model, function, wish) for wish in wishes]
    else:
        overall, by_line = for_lines(options, function, lines)
        found = iter(for_paths(options, function, list(filter(None, paths))) if any(paths) else ())
        # A few of the data set's paths are empty, and every run follows those.
        by_path = [next(found) if path else "".join(overall[:1]) for path in paths]
    Path("tests.json").write_text(json.dumps([overall, by_line, by_path]))


if __name__ == "__main__":
    main(*sys.argv[1:])
