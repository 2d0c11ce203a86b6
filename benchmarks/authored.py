"""What covsearch makes of tests that a model or an owner wrote, beside those tests alone.

alone: the suite by itself. replayed: as the one reply of a --replay file. existing: as an
--existing suite. live: covsearch's own prompts, answered by --model-command.
"""

import ast
import json
import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from . import changes, environments, runs, suites
from .bench import Bench, empty_folder, parse, parser
from .changes import FIX
from .markdown import table
from .relay import relayed
from .sample import code_in, functions_in
from .subjects import HERE
from .suites import Row, Suite
from .tools import COVSEARCH_GRACE, read_json

ALONE, REPLAYED, EXISTING, OWNERS, LIVE = "alone", "replayed", "existing", "owners", "live"
BUDGET = 40
LIVE_SECONDS = 3600  # with no budget, covsearch ends by itself long before this
LONGEST = 1.5  # times the reply's lines


@dataclass(frozen=True)
class Setting:
    mode: str
    judge: Path
    budget: int | None = BUDGET
    seed: int = 1
    command: str = ""
    all_mutants: bool = False


def generate(bench: Bench, setting: Setting, suite: Suite, folder: Path) -> tuple[Row, list[str]]:
    """The facts of one run, and the test files that it wrote."""
    module, budget = suite.pair.module, setting.budget
    with ExitStack() as stack:
        if setting.mode == REPLAYED:
            reply = {"module": module, "reply": f"```python\n{suite.text}```\n"}
            (folder / "replies.jsonl").write_text(json.dumps(reply) + "\n")
            options = ["--replay", "replies.jsonl"]
        elif setting.mode == LIVE:
            command = stack.enter_context(relayed(setting.command, folder))
            options = ["--model-command", command, "--record", "replies.jsonl"]
        else:
            usable = [file for file in suite.files if (folder / file).exists()]
            options = [word for file in usable for word in ("--existing", file)]
        options += ["--python", environments.python(bench, suite.environment(bench))]
        options += ["--budget", str(budget)] if budget else []
        options += ["--jobs", "1", "--fresh", "--seed", str(setting.seed)]
        options += ["--output", "out", "--report", "report.json", *bench.extra]
        limit = budget + COVSEARCH_GRACE if budget else LIVE_SECONDS
        log = folder / "generate.log"
        target = environments.target(module, suite.source(bench, folder))
        done = bench.jail.run(folder, [bench.covsearch, target, *options], log=log, timeout=limit)
    report = read_json(folder / "report.json")
    usage = report.get("llm") or {}
    # A file that needs the owner's fixtures may lie outside the output folder.
    named = [folder / each["file"] for each in report.get("modules", ()) if each.get("file")]
    files = {str(path.relative_to(folder)) for path in (*folder.glob("out/test_*.py"), *named)}
    facts = {
        "seconds": round(done.seconds, 1),
        "requests": usage.get("requests", 0),
        "tokens": usage.get("tokens", 0),
        "problem": "killed" if done.killed else f"exit {done.status}" if done.status else "",
    }
    return facts, sorted(files)


def checks(texts: Sequence[str]) -> dict[str, set[str]]:
    """The `assert` statements of each test function."""
    return {
        name: {ast.dump(part.test) for part in ast.walk(node) if isinstance(part, ast.Assert)}
        for text in texts
        for name, _, node in functions_in(text)
    }


def kept(given: dict[str, set[str]], written: dict[str, set[str]], passing: set[str]) -> Row:
    """Of the given functions, those that pass in the written file, and those with every check."""
    present = [name for name in given if name in passing]
    return {
        "given": len(given),
        "kept": len(present),
        "intact": sum(given[name] <= written.get(name, set()) for name in present),
        "lost": sorted(set(given) - passing),
    }


def replies_alone(bench: Bench, suite: Suite, folder: Path) -> tuple[dict[str, set[str]], int]:
    """The checks of the recorded replies' passing functions, and the lines of their code."""
    texts = [code_in(entry.get("reply") or "") for entry in suites.load(folder / "replies.jsonl")]
    scratch = empty_folder(folder / "as-written")
    for number, text in enumerate(texts):
        (scratch / f"test_{number}.py").write_text(text, "utf-8")
    python = environments.python(bench, suite.environment(bench))
    passed = suites.outcomes(bench, scratch, "score", python, ["."])["passed"] if texts else []
    passing = set(map(suites.function_of, passed))
    found = {name: each for name, each in checks(texts).items() if name in passing}
    return found, sum(len(text.splitlines()) for text in texts)


def measure(bench: Bench, run: Path, setting: Setting, suite: Suite) -> Row:
    pair, has_tests = suite.pair, suite.is_owners or suite.text is not None
    base = suites.alone(bench, setting.judge, suite) if has_tests else None
    row = {"pair": pair.name, "kind": pair.kind, "alone": base}
    if setting.mode == ALONE:
        return row
    folder, is_added = empty_folder(run / pair.name), setting.mode == EXISTING
    if is_added:
        suite.lay_out(bench, folder, base["failing"])
    facts, files = generate(bench, setting, suite, folder)

    started = time.monotonic()
    survivors = base["survivors"] if base else []
    edits = suites.sampled(bench, suite) if setting.all_mutants else survivors
    seen = {"passed": [], "failed": [], "flagging": [], "killed": [False] * len(edits)}
    if files and not facts["problem"]:
        tried = suites.judged(bench, setting.judge, suite, folder, files, edits)
        if tried["failed"]:
            facts["problem"] = "failing tests"
        else:
            seen = tried
    elif not is_added:
        facts["problem"] = facts["problem"] or "no suite"
    texts = [suites.read(folder / file) for file in files]
    alive = [edit for edit, dead in zip(edits, seen["killed"], strict=True) if not dead]
    row |= facts | {
        # A run that failed notices nothing, and gets no credit for raising no alarm.
        "flagged": pair.kind != FIX if facts["problem"] else bool(seen["flagging"]),
        "flagging": seen["flagging"][:5],
        "lines": sum(len(text.splitlines()) for text in texts),
        "functions": len(set(map(suites.function_of, seen["passed"]))),
        "cases": len(seen["passed"]),
        "killed": sum(edit not in alive for edit in survivors),
        "survivors": alive,
        "mutants": len(edits) if setting.all_mutants else None,
    }
    if not is_added:
        if setting.mode == LIVE:
            given, row["reply_lines"] = replies_alone(bench, suite, folder)
        else:
            failing = set(map(suites.function_of, base["failing"]))
            given = {n: each for n, each in checks([suite.text]).items() if n not in failing}
            row["reply_lines"] = base["lines"]
        row |= kept(given, checks(texts), set(map(suites.function_of, seen["passed"])))
    return row | {"scoring_seconds": round(time.monotonic() - started, 1)}


def _share(rows: list[Row], kind: str, is_flagged: Callable[[Row], bool]) -> str:
    own = [row for row in rows if row["kind"] == kind]
    return f"{sum(map(is_flagged, own))} of {len(own)}"


def _total(rows: list[Row], field: str) -> int:
    return sum(row[field] for row in rows)


def totals(rows: list[Row]) -> list[list[object]]:
    """Each figure's title, its value for the suite alone, and that for the written file."""
    based = [row for row in rows if row["alone"]]
    bases, written = [row["alone"] for row in based], [row for row in rows if "lines" in row]
    survivors = [edit for base in bases for edit in base["survivors"]]
    found: dict[str, list[object]] = {}
    for kind, title in (FIX, "Fixes noticed"), ("refactor", "False alarms"):
        found[title] = [
            _share(based, kind, lambda row: row["alone"]["flagged"]),
            _share(written, kind, lambda row: row["flagged"]),
        ]
        both = [row for row in written if row["alone"] and row["kind"] == kind]
        flags = [(row["alone"]["flagged"], row["flagged"]) for row in both]
        if flags:
            found[f"{title} by this one only"] = [flags.count((1, 0)), flags.count((0, 1))]
    whole = [row for row in written if row["mutants"] is not None]
    left = f"{sum(len(row['survivors']) for row in whole)} of {_total(whole, 'mutants')}"
    found["Surviving mutants"] = [
        f"{len(survivors)} of {_total(bases, 'mutants')}",
        left if whole else "",
    ]
    killed = f"{_total(written, 'killed')} of {len(survivors)} killed"
    found["The suite's survivors"] = [len(survivors), killed]
    # cosmic-ray also changes the `|` of an annotation, which is seldom evaluated.
    in_code = [(row, edit) for row in based for edit in row["alone"]["survivors"]]
    in_code = [(row, edit) for row, edit in in_code if not edit["in_annotation"]]
    dead = sum(edit not in row.get("survivors", [edit]) for row, edit in in_code)
    found["Those outside annotations"] = [len(in_code), f"{dead} of {len(in_code)} killed"]
    for field, title in ("functions", "Test functions"), ("cases", "Cases"), ("lines", "Lines"):
        found[title] = [_total(bases, field), _total(written, field)]
    if replied := [row for row in written if "given" in row]:
        given = _total(replied, "given")
        ratios = [row["lines"] / row["reply_lines"] for row in replied if row["reply_lines"]] or [0]
        figures = {
            "The replies' passing functions kept": f"{_total(replied, 'kept')} of {given}",
            "Kept with every `assert`": f"{_total(replied, 'intact')} of {given}",
            "Lines over the replies', median / most": f"{median(ratios):.2f} / {max(ratios):.2f}",
            f"Files over {LONGEST} times the replies": sum(each > LONGEST for each in ratios),
            "Tokens, median": f"{median(row['tokens'] for row in replied):.0f}",
        }
        found |= {title: ["", figure] for title, figure in figures.items()}
    found["Failed runs"] = [
        sum(not base["cases"] for base in bases),
        sum(bool(row["problem"]) for row in written),
    ]
    return [[title, *each] for title, each in found.items()]


def cells(row: Row) -> dict[str, object]:
    """Where there are two figures, the suite's comes first."""
    sides = [row["alone"], *[row] * ("lines" in row)]

    def beside(figure: Callable[[Row], object]) -> str:
        return " / ".join(str(figure(side)) if side else "-" for side in sides)

    word = "noticed" if row["kind"] == FIX else "ALARM"
    found = {
        "Pair": row["pair"],
        "Change": beside(lambda side: word if side["flagged"] else "no"),
        "Survivors": beside(lambda side: len(side["survivors"])),
        "Functions": beside(lambda side: side["functions"]),
        "Lines": beside(lambda side: side["lines"]),
    }
    if "given" in row:
        found |= {"Kept, intact": f"{row['kept']}, {row['intact']} of {row['given']}"}
        found |= {"Tokens": row["tokens"]}
    if "lines" in row:
        found |= {"Seconds": f"{row['seconds']:.0f} + {row['scoring_seconds']:.0f}"}
        found |= {"Problem": row["problem"]}
    return found


def render(rows: list[Row]) -> str:
    each = [cells(row) for row in sorted(rows, key=lambda row: (row["kind"], row["pair"]))]
    width = 3 if "lines" in rows[0] else 2
    header = ["", "Suite alone", "Written file"][:width]
    return "\n\n".join(
        [
            table(list(each[0]), [row.values() for row in each]),
            table(header, [line[:width] for line in totals(rows)]),
        ]
    )


def chosen(mode: str, folder: Path | None, pairs: list[changes.Pair]) -> list[Suite]:
    if mode == OWNERS:
        return [Suite(pair, is_owners=True) for pair in pairs if pair.suite]
    found = [suites.in_folder(folder or changes.ASSISTANT, pair) for pair in pairs]
    if mode == LIVE and not folder:
        return [suite for suite in found if suite.text is None and suite.pair.kind == FIX]
    return [suite for suite in found if suite.text is not None]


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("mode", choices=[ALONE, REPLAYED, EXISTING, LIVE])
    add("--judge", type=Path, default=HERE / "judge", help="the folder of another plug-in `smells`")
    add("--suites", type=Path, help="a folder of KIND-MODULE-NEW.py.txt, not the assistant's")
    add("--owners", action="store_true", help="the owners' old suites, alone or existing")
    add("--pairs", type=Path, default=HERE / "corpus/releases.jsonl")
    add("--kind", choices=[FIX, "refactor"])
    add("--only", help="a regular expression for the module and its new version")
    add("--model-command", help="for live: a shell command, run unconfined in an empty folder")
    add("--all-mutants", action="store_true", help="also try those that the suite alone kills")
    add("--again", action="store_true", help="for alone: measure what is known already")
    add("--save", action="store_true", help="for alone: write to benchmarks/results/")
    runs.add_options(options, budget=BUDGET)
    options.set_defaults(budget=None)
    args, bench = parse(options)
    if (args.mode == LIVE) != bool(args.model_command):
        options.error("live and --model-command go together")
    if args.owners and (args.suites or args.mode not in (ALONE, EXISTING)):
        options.error("--owners is for alone and existing, without --suites")
    if ((args.save or args.again) and args.mode != ALONE) or (args.save and args.suites):
        options.error("--again and --save are for alone, and --save is not for --suites")
    pairs = [
        pair
        for pair in changes.pairs(args.pairs)
        if args.kind in (None, pair.kind) and re.search(args.only or "", pair.name)
    ]
    if not (picked := chosen(OWNERS if args.owners else args.mode, args.suites, pairs)):
        raise SystemExit("No pair with such a suite matches.")
    is_live = args.mode == LIVE
    setting = Setting(
        *(args.mode, args.judge.resolve(), args.budget or (None if is_live else BUDGET)),
        *(args.seed, args.model_command, args.all_mutants or is_live),
    )
    if setting.all_mutants or args.again or not all(suites.known(bench, each) for each in picked):
        environments.ensure(bench, [environments.COSMIC_RAY])
    for suite in picked:
        suite.prepare(bench)
    run = runs.open_run(bench, args, "authored")
    file = run / "rows.jsonl"
    if (run / "mode").exists() and (run / "mode").read_text() != f"{args.mode} {args.owners}":
        raise SystemExit(f"{run.name} is a run of another mode.")
    (run / "mode").write_text(f"{args.mode} {args.owners}")

    def job(suite: Suite) -> Row:
        if args.again:
            suites.alone(bench, setting.judge, suite, again=True)
        return measure(bench, run, setting, suite)

    done = {row["pair"] for row in suites.load(file)}
    jobs = [partial(job, suite) for suite in picked if suite.pair.name not in done]
    try:
        for count, row in enumerate(runs.finishing(jobs, args.parallel), 1):
            suites.append(file, row)
            print(f"{count:3}/{len(jobs)}", *cells(row).values(), sep=" | ", flush=True)
    except KeyboardInterrupt:
        print(f"Interrupted. Go on with --name {run.name} --resume.")
        raise SystemExit(130) from None
    rows = suites.load(file)
    (run / "summary.md").write_text(render(rows) + "\n")
    print(f"\n{render(rows)}")
    if args.save:
        suites.save([row["alone"] for row in rows if row["alone"]["cases"]])


if __name__ == "__main__":
    main()
