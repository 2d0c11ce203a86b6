"""Compares `covsearch strategies` with `hypothesis write` on functions of the corpus.

The functions are chosen by rule: see `qualifies` and `choose`. Each tool gets 100 draws of each,
with no `@example`. Where covsearch also wrote a strategy for rejected input, that takes 20 of them.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from . import environments, runs, subjects
from .bench import Bench, empty_folder, parse, parser
from .subjects import HERE, ROOT, Subject
from .tools import read_json

GRACE = 60  # seconds beyond the budget; only a hang takes this long
MEASURE_TIMEOUT = 180
FEWEST_DECISIONS = 2  # with fewer, any tool covers everything
# The targets: coverage, as a share or as a multiple of the peer's; acceptance; distinct values.
ENOUGH, FACTOR, ACCEPTED, DISTINCT = 90, 2, 70, 50
PEER, OURS = "hypothesis write", "covsearch"

_DATA = re.compile(r"\b(str|bytes|list|dict|tuple|set|sequence|mapping|iterable)\b", re.IGNORECASE)
_PLAIN = re.compile(
    r"(str|bytes|list|dict|tuple|set|sequence|mapping|iterable|int|float|bool|none|optional|union"
    r"|any|\W)+",
    re.IGNORECASE,
)
_DATA_METHODS = {
    *("split", "splitlines", "strip", "lstrip", "rstrip", "startswith", "endswith", "replace"),
    *("lower", "upper", "partition", "encode", "items", "keys", "values"),
}
_OUTSIDE = {"open", "os", "sys", "shutil", "subprocess", "socket", "input", "Path", "tempfile"}


class Function(NamedTuple):
    subject: Subject
    name: str
    first: int
    last: int

    @property
    def target(self) -> str:
        return f"{self.subject.module}:{self.name}"


def qualifies(function: ast.FunctionDef) -> bool:
    """Public, plain and branching; it takes strings or structures, and names no file or process."""
    parts = [part for statement in function.body for part in ast.walk(statement)]
    parameters = function.args.args + function.args.kwonlyargs
    hints = [ast.unparse(each.annotation) for each in parameters if each.annotation]
    used = {
        part.value.id
        for part in parts
        if isinstance(part, ast.Attribute)
        and isinstance(part.value, ast.Name)
        and part.attr in _DATA_METHODS
    }
    return (
        not (function.name.startswith("_") or function.decorator_list)
        and (any(map(_DATA.search, hints)) or any(each.arg in used for each in parameters))
        and all(map(_PLAIN.fullmatch, hints))
        and sum(isinstance(part, ast.If | ast.For | ast.While) for part in parts)
        >= FEWEST_DECISIONS
        and not any(isinstance(part, ast.Yield | ast.YieldFrom) for part in parts)
        and not any(isinstance(part, ast.Name) and part.id in _OUTSIDE for part in parts)
    )


def choose(bench: Bench, count: int) -> list[Function]:
    """One from each project in turn; within a project, in the order of their names' hashes."""
    projects: dict[str, list[Function]] = {}
    for subject in subjects.corpus():
        for part in ast.parse(environments.source(bench, subject).read_bytes()).body:
            if isinstance(part, ast.FunctionDef) and qualifies(part):
                found = Function(subject, part.name, part.lineno, part.end_lineno or part.lineno)
                projects.setdefault(subject.project, []).append(found)
    ordered = [
        sorted(projects[name], key=lambda each: hashlib.sha256(each.target.encode()).digest())
        for name in sorted(projects)
    ]
    return [each for turn in zip_longest(*ordered) for each in turn if each][:count]


def measure(bench: Bench, function: Function, budget: float, seed: int) -> dict[str, Any]:
    folder = empty_folder(bench.work / "strategies" / function.target.replace(":", "-"))
    project = function.subject.project
    finished = bench.jail.run(
        folder,
        [
            *(bench.covsearch, "strategies", function.target),
            *("--python", environments.python(bench, project), "--budget", f"{budget:g}"),
            *("--jobs", "1", "--fresh", "--seed", str(seed), "--output", "out", *bench.extra),
        ],
        log=folder / "generate.log",
        timeout=budget + GRACE,
    )
    record: dict[str, Any] = {"function": function.target, "seconds": round(finished.seconds, 1)}
    for tool, stem in ((OURS, "ours"), (PEER, "peer")):
        bench.jail.run(
            folder,
            [
                environments.python(bench, environments.HYPOTHESIS),
                *("-P", HERE / "inside" / "run_draws.py", stem, ROOT / "src"),
                environments.site_packages(bench, project),
                *(function.subject.module, function.name, str(function.first), str(function.last)),
            ],
            log=folder / f"{stem}.log",
            timeout=MEASURE_TIMEOUT,
        )
        # A tool that wrote nothing that runs has covered nothing.
        empty = {"coverage": 0.0, "draws": 0, "accepted": 0, "distinct": 0, "green": 0}
        record[tool] = {**empty, "unhealthy": 0, **read_json(folder / f"{stem}.json")}
    print(json.dumps(record), flush=True)
    return record


def summary(records: list[dict[str, Any]]) -> Iterator[str]:
    yield (
        "| Function | Branches, % | `hypothesis write`, % | Accepted | Distinct | Green seeds |\n"
        "|---|--:|--:|--:|--:|--:|"
    )
    for record in records:
        ours, peer = record[OURS], record[PEER]
        yield (
            f"| `{record['function']}` | {ours['coverage']:.0f} | {peer['coverage']:.0f} | "
            f"{ours['accepted']} of {ours['draws']} | {ours['distinct']} | {ours['green']} |"
        )
    mine, theirs = ([record[tool] for record in records] for tool in (OURS, PEER))
    written = [each for each in mine if each["draws"]]
    yield f"\n| Of {len(records)} functions | {OURS} | `{PEER}` |\n|---|--:|--:|"
    rows = {
        "Mean branch coverage, %": lambda all: f"{mean(e['coverage'] for e in all):.1f}",
        "Draws accepted, %": lambda all: (
            f"{100 * sum(e['accepted'] for e in all) / max(1, sum(e['draws'] for e in all)):.1f}"
        ),
        "With a test that draws": lambda all: sum(e["draws"] > 0 for e in all),
        f"With {ACCEPTED}% accepted": lambda all: sum(
            100 * e["accepted"] >= ACCEPTED * max(1, e["draws"]) for e in all
        ),
        f"With {DISTINCT} distinct inputs": lambda all: sum(e["distinct"] >= DISTINCT for e in all),
        "Green on ten seeds": lambda all: sum(e["green"] == 10 for e in all),
        "With a failed health check": lambda all: sum(e["unhealthy"] > 0 for e in all),
    }
    for title, figure in rows.items():
        yield f"| {title} | {figure(mine)} | {figure(theirs)} |"
    ahead = sum(
        bool(ours["draws"]) and ours["coverage"] >= min(ENOUGH, max(FACTOR * peer["coverage"], 1))
        for ours, peer in zip(mine, theirs, strict=True)
    )
    yield (
        f"\ncovsearch wrote tests for {len(written)}. For {ahead}, they reach {ENOUGH}% of the "
        f"branches or {FACTOR} times what `{PEER}` reaches."
    )


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--count", type=int, default=24, help="functions (24)")
    add("--only", help="keep to the chosen functions whose names match this pattern")
    add("--budget", type=float, default=20, help="seconds for each function (20)")
    add("--seed", type=int, default=0)
    add("--parallel", type=int, default=2)
    add("--save", action="store_true", help="also write the results to benchmarks/results/")
    args, bench = parse(options)
    environments.ensure(bench, [*subjects.pins(), environments.HYPOTHESIS])
    chosen = [f for f in choose(bench, args.count) if re.search(args.only or "", f.target)]
    jobs = [partial(measure, bench, function, args.budget, args.seed) for function in chosen]
    records = sorted(runs.finishing(jobs, args.parallel), key=lambda record: record["function"])
    if not records:
        raise SystemExit(f"No chosen function matches {args.only}.")
    text = "\n".join(summary(records)) + "\n"
    print(f"\n{text}")
    if args.save:
        results: Path = HERE / "results"
        results.mkdir(exist_ok=True)
        (results / "strategies.md").write_text(text)
        (results / "strategies.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))


if __name__ == "__main__":
    main()
