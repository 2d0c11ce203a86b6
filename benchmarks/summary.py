"""Summarises a corpus run, finished or not, in Markdown."""

import argparse
import csv
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean, median

from . import results, subjects
from .markdown import table
from .results import Result
from .scoring import NO_SUITE
from .subjects import HERE, PUBLISHED, ROOT, Subject
from .tools import COVSEARCH, PYNGUIN

WORST_SHOWN = 10
# More names than this in one sentence go unread; the CSV has them all.
NAMES_SHOWN = 20

ByModule = Mapping[str, Result]


def render(records: Sequence[Result], corpus: Sequence[Subject], origin: Mapping[str, str]) -> str:
    tools: dict[str, dict[str, Result]] = {}
    for result in sorted(records, key=lambda result: result.tool):
        tools.setdefault(result.tool, {})[result.module] = result
    ours, theirs = tools.get(COVSEARCH, {}), tools.get(PYNGUIN, {})
    parts = [
        "# Corpus results",
        "Percent of lines plus branches that the written tests cover, by SlipCover: median / mean.",
        _coverage(tools, corpus),
        _rungs(ours, corpus),
        _health(tools),
        _speed_ratio(ours, theirs),
        *(line for tool, rows in tools.items() for line in _troubles(tool, rows)),
        _worst(ours, theirs, corpus),
        "\n".join(f"- {key.capitalize()}: `{value}`" for key, value in origin.items()),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def middle(values: Sequence[float]) -> str:
    return f"{median(values):.1f} / {mean(values):.1f}"


def _sets(measured: ByModule, corpus: Sequence[Subject]) -> dict[str, list[Subject]]:
    """The measured part of the quick set and of the whole corpus, each under an honest title."""
    sets: dict[str, list[Subject]] = {}
    for name, members in (("quick", [s for s in corpus if s.quick]), ("all", list(corpus))):
        present = [subject for subject in members if subject.module in measured]
        if present and present not in sets.values():
            part = "" if len(present) == len(members) else f"{len(present)} of "
            sets[f"{name}, {part}{len(members)}"] = present
    return sets


def _coverage(tools: Mapping[str, ByModule], corpus: Sequence[Subject]) -> str:
    # Every figure in a row is over the same modules; a tool that lacks one gets a dash.
    rows = {}
    for measured in tools.values():
        for title, members in _sets(measured, corpus).items():
            ran = [
                middle([found[s.module].score.coverage for s in members])
                if all(s.module in found for s in members)
                else "-"
                for found in tools.values()
            ]
            published = [middle([s.published[column] for s in members]) for column in PUBLISHED]
            rows[tuple(s.module for s in members)] = [title, *ran, *published]
    return table(["Modules", *tools, *PUBLISHED.values()], rows.values())


def _rungs(ours: ByModule, corpus: Sequence[Subject]) -> str:
    rungs = sorted({rung for r in ours.values() for rung in r.generation.coverage_by_rung})
    if not rungs:
        return ""

    def reached(result: Result, rung: str) -> float:
        return 0.0 if result.score.problem else result.generation.coverage_by_rung.get(rung, 0.0)

    rows = [
        [title, *(f"{mean(reached(ours[s.module], rung) for s in members):.1f}" for rung in rungs)]
        for title, members in _sets(ours, corpus).items()
    ]
    caption = "Mean coverage up to each rung, from covsearch's own report and not by SlipCover."
    return f"{caption}\n\n{table(['Modules', *(f'Rung {rung}' for rung in rungs)], rows)}"


def _health(tools: Mapping[str, ByModule]) -> str:
    titles = [
        "Modules",
        "Modules with no suite",
        "Tests",
        "Failing tests",
        "Tests marked as expected to fail",
        "Tests that expect an error no `raise` produced",
        "Median wall clock",
        "Worst overrun (Pynguin's budget is for its search alone)",
        "Median tests a second of search",
    ]
    columns = [_health_column(list(rows.values())) for rows in tools.values()]
    return table(["", *tools], zip(titles, *columns, strict=True))


def _health_column(rows: Sequence[Result]) -> list[object]:
    tests = sum(r.score.tests for r in rows)
    accidental = sum(r.score.accidental for r in rows)
    latest = max(rows, key=lambda r: r.generation.overrun)
    speeds = [r.generation.speed for r in rows if r.generation.speed]
    return [
        len(rows),
        sum(r.score.problem == NO_SUITE for r in rows),
        tests,
        sum(r.score.failing for r in rows),
        sum(r.score.xfailed for r in rows),
        f"{accidental} ({accidental / max(tests, 1):.1%})",
        f"{median(r.generation.seconds for r in rows):.1f} s",
        f"{latest.generation.overrun:.1f} s ({latest.module})"
        if latest.generation.overrun
        else "none",
        f"{median(speeds):,.0f}" if speeds else "-",
    ]


def _speed_ratio(ours: ByModule, theirs: ByModule) -> str:
    pairs = [(ours[m].generation, theirs[m].generation) for m in ours if m in theirs]
    pairs = [(our, their) for our, their in pairs if our.speed and their.speed]
    ratios = [our.speed / their.speed for our, their in pairs]
    if not ratios:
        return ""
    text = (
        f"Median ratio of tests a second to Pynguin's: **{median(ratios):.1f}x**, "
        f"over the {len(ratios)} modules that both searched."
    )
    unforked = [our.speed / their.speed for our, their in pairs if not their.forked]
    if 0 < len(unforked) < len(ratios):
        text += f" Over the {len(unforked)} where Pynguin did not fork: {median(unforked):.1f}x."
    return text


def _troubles(tool: str, rows: ByModule) -> list[str]:
    troubles: dict[str, list[str]] = {}
    for module, result in sorted(rows.items()):
        if trouble := result.score.problem or ("failing tests" if result.score.failing else ""):
            troubles.setdefault(trouble, []).append(f"`{module}`")
    return [
        f"{tool}, {trouble}: {', '.join(names[:NAMES_SHOWN])}"
        + (f" and {len(names) - NAMES_SHOWN} more." if len(names) > NAMES_SHOWN else ".")
        for trouble, names in troubles.items()
    ]


def _worst(ours: ByModule, theirs: ByModule, corpus: Sequence[Subject]) -> str:
    if not ours:
        return ""
    best = {subject.module: max(subject.published.values()) for subject in corpus}
    rows = [
        [
            r.module,
            f"{r.score.coverage:.1f}",
            f"{theirs[r.module].score.coverage:.1f}" if r.module in theirs else "-",
            f"{best[r.module]:.1f}",
            r.score.problem or r.generation.stop_reason,
        ]
        for r in sorted(ours.values(), key=lambda r: (r.score.coverage, r.module))[:WORST_SHOWN]
    ]
    return table(["Worst modules", COVSEARCH, PYNGUIN, "Best published", "Ended by"], rows)


def _csv_row(result: Result) -> dict[str, object]:
    run, score = result.generation, result.score
    return {
        "tool": result.tool,
        "module": result.module,
        "coverage": f"{score.coverage:.1f}",
        "tests": score.tests,
        "failing": score.failing,
        "accidental": score.accidental,
        "seconds": f"{run.seconds:.1f}",
        "tests_a_second": f"{run.speed:.0f}",
        "stop_reason": run.stop_reason,
        "problem": score.problem,
        "rungs": " ".join(f"{value:.1f}" for _, value in sorted(run.coverage_by_rung.items())),
    }


def publish(run: Path, *, save: bool) -> None:
    records = sorted(results.load(run), key=lambda result: (result.tool, result.module))
    if not records:
        raise SystemExit(f"No results in {run}.")
    text = render(records, subjects.corpus(), json.loads((run / "run.json").read_text()))
    print(f"\n{text}")
    (run / "summary.md").write_text(text)
    if save:
        saved = HERE / "results"
        saved.mkdir(exist_ok=True)
        (saved / f"{run.name}.md").write_text(text)
        with (saved / f"{run.name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(_csv_row(records[0])), lineterminator="\n")
            writer.writeheader()
            writer.writerows(map(_csv_row, records))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("run", help="the run's name")
    options.add_argument("--work", type=Path, default=ROOT / ".bench")
    options.add_argument("--save", action="store_true", help="also write to benchmarks/results/")
    args = options.parse_args()
    publish(args.work / "runs" / args.run, save=args.save)


if __name__ == "__main__":
    main()
