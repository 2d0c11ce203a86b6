"""Runs short pieces of source with probes, and under coverage.py for comparison."""

import json
import textwrap
from pathlib import Path

import coverage

from covsearch.instrument.goals import BRANCH, LINE
from covsearch.instrument.rewrite import instrument


class Snippet:
    """An instrumented module, already imported. Its first line of text is line 1."""

    def __init__(self, source):
        self.source = textwrap.dedent(source).lstrip("\n")
        code, self.goals, self.recorder = instrument(self.source, "snippet.py")
        self.names = {"__name__": "snippet"}
        exec(code, self.names)

    def run(self, *args, fuel=10_000, tracing=False):
        """Call the snippet's `f` as one run."""
        self.recorder.begin(fuel, tracing)
        return self.names["f"](*args)

    def goal(self, kind, where, outcome=None):
        """The first goal of a kind with this line number or text."""
        return next(
            index
            for index, goal in enumerate(self.goals.items)
            if (goal.kind, goal.outcome) == (kind, outcome) and where in (goal.line, goal.text)
        )

    def counted(self):
        """(statements, those run, branch arcs, those taken)."""
        every = [goal for goal in self.goals.items if goal.counted]
        hit = [g for g, h in zip(self.goals.items, self.recorder.hits, strict=True) if h]
        hit = [goal for goal in hit if goal.counted]
        lines = [sorted(g.line for g in goals if g.kind == LINE) for goals in (every, hit)]
        arcs = [
            sorted((g.line, g.destination) for g in goals if g.kind == BRANCH)
            for goals in (every, hit)
        ]
        return (*lines, *arcs)


def counted_by_coverage(source, folder: Path):
    """The same four lists as `Snippet.counted`, from coverage.py's JSON report."""
    path, report = folder / "snippet.py", folder / "report.json"
    path.write_text(source, encoding="utf-8")
    measure = coverage.Coverage(data_file=None, branch=True, config_file=False, include=[str(path)])
    code = compile(source, str(path), "exec")
    with measure.collect():
        exec(code, {"__name__": "snippet"})
    measure.json_report(outfile=str(report))
    (data,) = json.loads(report.read_text())["files"].values()
    run = sorted(set(data["executed_lines"]) & set(measure.analysis2(str(path))[1]))
    taken = sorted(map(tuple, data["executed_branches"]))
    return (
        sorted(run + data["missing_lines"]),
        run,
        sorted(taken + list(map(tuple, data["missing_branches"]))),
        taken,
    )
