"""Whether the mutation score of `--existing` is right, how fast it comes, and on 5,000 tests.

agreement: beside really applying a sample of the mutants. speed: beside mutmut.
large: time and memory on a synthetic project.
"""

import argparse
import importlib.util
import json
import os
import queue
import re
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from . import authored, changes, environments, existing, runs, scoring, suites
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .memory import descendants
from .mutation import TIMEOUT
from .subjects import HERE
from .suites import Row, Suite
from .tools import COVSEARCH_GRACE, read_json

AGREEMENT, SPEED, LARGE = "agreement", "speed", "large"
# Every test of these passes, as mutmut demands.
ASSISTANTS = ("anytree.resolver-2.8.0", "cron_converter.sub_modules.part-1.2.2")
OWNERS = ("argh.assembling-0.30.5", "wsproto.extensions-0.12.0")
BUDGET = 60
MUTANTS = 200
MUTMUT, MUTMUT_PINS = "mutmut", ["mutmut==3.10.0", environments.SCORERS[0]]
MUTMUT_SECONDS = 30
# What says that a test reaches a mutant, by its field in what inside/apply_mutants.py finds.
REACH = {"covered": "Its line, by coverage.py", "evaluated": "Its expression"}
FILES, TESTS_A_FILE = 100, 50
LARGE_SECONDS = 180  # three times the default budget, so that an overrun is measured
SAMPLE_SECONDS = 0.2


class Failed(Exception):
    """A suite has no figures."""


def chosen() -> list[Suite]:
    pairs = {pair.name: pair for pair in changes.pairs(HERE / "corpus/releases.jsonl")}
    found = [suites.in_folder(changes.ASSISTANT, pairs[name]) for name in ASSISTANTS]
    return found + [Suite(pairs[name], is_owners=True) for name in OWNERS]


def title(suite: Suite) -> str:
    return f"{suite.pair.name}, {'owners' if suite.is_owners else 'assistant'}"


def laid_out(bench: Bench, run: Path, suite: Suite, name: str) -> Path:
    folder = empty_folder(run / suite.pair.name / name)
    suite.lay_out(bench, folder)
    return folder


def reported(folder: Path) -> Row:
    """What the report says of its only module."""
    return next(iter(read_json(folder / "report.json").get("modules", ())), {})


def audited(bench: Bench, run: Path, args: argparse.Namespace, suite: Suite) -> Row:
    """covsearch's `mutation_before`."""
    folder = laid_out(bench, run, suite, "covsearch")
    setting = authored.Setting(authored.EXISTING, Path(), args.budget, args.seed)
    facts, _ = authored.generate(bench, setting, suite, folder)
    if not (before := reported(folder).get("mutation_before")):
        raise Failed(f"{facts['problem'] or 'no score'}: see {folder / 'generate.log'}")
    return before


def really(bench: Bench, run: Path, args: argparse.Namespace, suite: Suite) -> Row:
    """The module's mutants, which of them tests reach, and the fate of those applied."""
    folder = laid_out(bench, run, suite, "applied")
    python = environments.python(bench, suite.environment(bench))
    source = str(suite.source(bench, folder))
    plan = {
        "covsearch": importlib.util.find_spec("covsearch").origin,
        "module": suite.pair.module,
        "source": source,
        "arguments": [*suite.files, *scoring.ISOLATED, *scoring.PYTEST_OPTIONS],
        "count": args.mutants // len(ASSISTANTS + OWNERS),
        "seed": args.seed,
    }
    (folder / "mutants.json").write_text(json.dumps(plan))
    found: Row = {}
    for step in "draw", "evaluated":
        command = [python, HERE / "inside/apply_mutants.py", step, "mutants.json", f"{step}.json"]
        log = folder / f"{step}.log"
        bench.jail.run(folder, command, log=log, timeout=TIMEOUT, env={"PYTHONHASHSEED": "0"})
        if not (result := read_json(folder / f"{step}.json")):
            raise Failed(f"see {log}")
        found |= result
    texts = dict(found.pop("texts"))
    # Two controls: rewriting alone must fail no test, and the text must be what is imported.
    mutants = [found.pop("unchanged"), "raise ImportError", *texts.values()]
    seen = suites.outcomes(
        bench, folder, "score", python, suite.files, source=source, mutants=mutants
    )
    if seen["failed"] or seen.get("killed", [])[:2] != [False, True]:
        raise Failed(f"the suite or a control fails: see {folder / 'score.log'}")
    killed = dict(zip(texts, seen["killed"][2:], strict=True))
    return found | {"names": list(map(tuple, found["names"])), "killed": killed}


def listed(before: Row) -> Counter[tuple[int, str, str]]:
    return Counter((s["line"], s["original"], s["replacement"]) for s in before["survivors"])


def verdicts(before: Row, real: Row, reach: str) -> list[bool]:
    """Whether covsearch killed each mutant: it is reached, and is not listed as a survivor.

    Of several that read alike, those that really survive are taken to be the listed ones.
    """
    left, found = listed(before), list(real[reach])
    for number in sorted(
        range(len(found)), key=lambda at: (not real["evaluated"][at], real["killed"].get(at, True))
    ):
        if left[name := real["names"][number]]:
            left[name] -= 1
            found[number] = False
    return found


def agreement(bench: Bench, run: Path, args: argparse.Namespace, suite: Suite) -> Row:
    before = audited(bench, run, args, suite)
    if before["checked"] != before["mutants"]:
        raise Failed(f"{before['checked']} of {before['mutants']} checked: raise --budget")
    real = really(bench, run, args, suite)
    names = real["names"]
    if strangers := listed(before) - Counter(names):
        raise Failed(f"a survivor is none of this environment's mutants: {next(iter(strangers))}")
    ours = {reach: verdicts(before, real, reach) for reach in REACH}
    return {
        "mutants": f"{before['mutants']} / {len(names)}",
        "killed": " / ".join(map(str, [before["killed"], *map(sum, ours.values())])),
        "skipped": [names[at] for at in real["skipped"]],
        "drawn": [
            {"name": names[at], "really": real["killed"][at]} | {r: ours[r][at] for r in REACH}
            for at in real["drawn"]
        ],
    }


def render_agreement(rows: list[Row]) -> str:
    drawn = [each | {"suite": row["suite"]} for row in rows for each in row["drawn"]]

    def score(field: str, among: list[Row] = drawn) -> float:
        return 100 * sum(each[field] for each in among) / len(among)

    by_suite = [
        [
            *(row["suite"], row["mutants"], row["killed"], len(row["drawn"]), len(row["skipped"])),
            *(f"{score(field, row['drawn']):.1f}" for field in (*REACH, "really")),
        ]
        for row in rows
    ]
    totals = [
        [
            *(meaning, len(drawn), f"{score(reach):.1f}", f"{score('really'):.1f}"),
            f"{score(reach) - score('really'):+.1f}",
            sum(each[reach] != each["really"] for each in drawn),
        ]
        for reach, meaning in REACH.items()
    ]
    differing = [
        [
            *(each["suite"], *each["name"]),
            *("killed" if each[field] else "survived" for field in (*REACH, "really")),
        ]
        for each in sorted(drawn, key=lambda each: (each["suite"], each["name"]))
        if any(each[reach] != each["really"] for reach in REACH)
    ]
    whole = ["Mutants: reported / listed", "Killed: reported / by line / by expression"]
    sides = ["By line", "By expression", "Applied"]
    return "\n\n".join(
        [
            table(["Suite", *whole, "Drawn", "Not applied", *sides], by_suite),
            table(["Reached is", "Mutants", "covsearch", "Applied", "Points", "Differ"], totals),
            table(["Suite", "Line", "Original", "Replacement", *sides], differing),
        ]
    )


def mutmut(bench: Bench, run: Path, args: argparse.Namespace, suite: Suite) -> Row:
    """Its own rate, which it also prints when it is interrupted."""
    folder, pair = laid_out(bench, run, suite, MUTMUT), suite.pair
    if not suite.is_owners:
        suites.copy_package(bench, suite.environment(bench), pair, folder)
    settings = {
        "source_paths": [pair.module.partition(".")[0]],
        "only_mutate": [str(pair.file(bench))],
        "pytest_add_cli_args_test_selection": suite.files,
        "pytest_add_cli_args": [*scoring.ISOLATED, "-p", "no:cacheprovider"],
        "use_git_change_detection": False,
    }
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (folder / "pyproject.toml").write_text("".join(["[tool.mutmut]\n", *lines]))
    program, log = environments.python(bench, MUTMUT).with_name(MUTMUT), folder / "mutmut.log"
    command = ["timeout", "--foreground", "--signal=INT", str(args.mutmut_seconds)]
    command += [program, "run", "--max-children", "1"]
    env = {"PYTHONPATH": str(environments.site_packages(bench, suite.environment(bench)))}
    bench.jail.run(folder, command, log=log, timeout=args.mutmut_seconds + COVSEARCH_GRACE, env=env)
    said = log.read_text("utf-8", "replace")
    rate = re.search(r"([\d.]+) mutations/second", said)
    if not (rate and float(rate[1])):
        raise Failed(f"mutmut gave no rate: see {log}")
    done, total = re.findall(r"(\d+)/(\d+)  ", said)[-1]
    return {"mutmut": float(rate[1]), "mutmut_checked": f"{done} of {total}"}


def speed(bench: Bench, run: Path, args: argparse.Namespace, suite: Suite) -> Row:
    before = audited(bench, run, args, suite)
    return mutmut(bench, run, args, suite) | {
        "checked": f"{before['checked']} of {before['mutants']}",
        "seconds": before["seconds"],
        "rate": before["checked"] / before["seconds"],
        # mutmut's rate leaves out the mutants of functions that no test calls.
        "reached": (before["killed"] + len(before["survivors"])) / before["seconds"],
    }


def render_speed(rows: list[Row]) -> str:
    def ratios(field: str) -> list[float]:
        return [row[field] / row["mutmut"] for row in rows]

    lines = [
        [
            *(row["suite"], row["checked"], f"{row['seconds']:.1f}", f"{row['rate']:.1f}"),
            *(row["mutmut_checked"], f"{row['mutmut']:.1f}", f"{ratio:.1f}", f"{reached:.1f}"),
        ]
        for row, ratio, reached in zip(rows, ratios("rate"), ratios("reached"), strict=True)
    ]
    lines.append(["Median", *[""] * 5, *(f"{median(ratios(f)):.1f}" for f in ("rate", "reached"))])
    ours, theirs = ["covsearch", "Seconds", "A second"], ["mutmut", "A second"]
    return table(["Suite", *ours, *theirs, "Ratio", "Ratio, reached only"], lines)


PRICING = """\
RATES = {"food": 5, "books": 0, "tools": 20}


def subtotal(prices, quantity=1):
    total = 0
    for price in prices:
        if price < 0:
            raise ValueError("negative price")
        total += price * quantity
    return total


def discount(total, code=""):
    if code.strip().upper() == "HALF":
        return total // 2
    if total >= 100:
        return total - 10
    return total


def tax(total, kind):
    if kind not in RATES:
        return total // 10
    return total * RATES[kind] // 100


def shipping(total, express=False):
    cost = 0 if total > 50 else 5
    if express:
        cost += 12
    return cost
"""
CHECKOUT = """\
from .pricing import shipping, tax


def due(total, kind, express):
    return total + tax(total, kind) + shipping(total, express)
"""
PART = """\
def scale(value):
    if value % 2:
        return value * {0}
    return value + {0}
"""


def _of_subtotal(n: int) -> str:
    if n % 10:
        return f"assert subtotal([{n}, 2], {n % 3 + 1}) == {(n + 2) * (n % 3 + 1)}"
    return f"with pytest.raises(ValueError):\n        subtotal([{-n - 1}])"


def _of_discount(n: int) -> str:
    return f"assert discount({n * 4 + 2}, {('', 'half')[n % 2]!r}) > 0"


def _of_checkout(n: int) -> str:
    return f"assert due({n * 3}, {('food', 'tools', 'toys')[n % 3]!r}, {n % 2 == 0}) > 0"


def _of_part(number: int, n: int) -> str:
    return f"assert scale({n}) == {n * number if n % 2 else n + number}"


def write_project(folder: Path) -> None:
    """Three files cover all of `shop.pricing`. Half of its functions only `checkout` calls."""
    modules = {"__init__": "", "pricing": PRICING, "checkout": CHECKOUT}
    tests: dict[str, tuple[str, Callable[[int], str]]] = {
        "subtotal": ("import pytest\n\nfrom shop.pricing import subtotal", _of_subtotal),
        "vouchers": ("from shop.pricing import discount", _of_discount),
        "checkout": ("from shop.checkout import due", _of_checkout),
    }
    for number in range(FILES - len(tests)):
        name = f"part_{number:02}"
        modules[name] = PART.format(number)
        tests[name] = f"from shop.{name} import scale", partial(_of_part, number)
    for name, text in modules.items():
        (folder / "shop").mkdir(exist_ok=True)
        (folder / f"shop/{name}.py").write_text(text)
    for name, (imports, body) in tests.items():
        functions = (f"def test_{name}_{n}():\n    {body(n)}" for n in range(TESTS_A_FILE))
        (folder / "tests").mkdir(exist_ok=True)
        (folder / f"tests/test_{name}.py").write_text("\n\n\n".join([imports, *functions]) + "\n")
    (folder / "pyproject.toml").write_text('[tool.pytest.ini_options]\npythonpath = ["."]\n')


class Peak:
    """The most megabytes that a process's descendants held together, by PSS."""

    def __init__(self) -> None:
        self.megabytes = 0.0
        self.stopped = threading.Event()

    def start(self, root: int) -> None:
        threading.Thread(target=self._watch, args=[root], daemon=True).start()

    def _watch(self, root: int) -> None:
        while not self.stopped.wait(SAMPLE_SECONDS):
            now = sum(map(self._kilobytes, [root, *descendants(root)])) / 1024
            self.megabytes = max(self.megabytes, now)

    def _kilobytes(self, pid: int) -> int:
        # A process may hide its maps, and then all that it has resident counts.
        for file, field in ("smaps_rollup", "Pss"), ("status", "VmRSS"):
            try:
                text = Path(f"/proc/{pid}/{file}").read_text()
            except OSError:
                continue
            if found := re.search(rf"(?m)^{field}:\s+(\d+)", text):
                return int(found[1])
        return 0


def large(bench: Bench, run: Path, seed: int) -> str:
    environments.ensure(bench, [existing.ENVIRONMENT])
    folder = empty_folder(run / "project")
    write_project(folder)
    command = [
        *(bench.covsearch, "shop.pricing", "--existing", "tests", "--report", "report.json"),
        *("--python", environments.python(bench, existing.ENVIRONMENT)),
        *("--seed", str(seed), *bench.extra),
    ]
    lines = []
    for name in "first", "second":
        peak, log = Peak(), run / f"{name}.log"
        done = bench.jail.run(folder, command, log=log, timeout=LARGE_SECONDS, on_start=peak.start)
        peak.stopped.set()
        module, score = reported(folder), "none"
        if (folder / "report.json").exists():
            (folder / "report.json").replace(run / f"{name}.json")
        if before := module.get("mutation_before"):
            score = (
                "{score}%: {killed} killed, {checked} checked of {mutants}, {0} survivors, "
                "{seconds} s"
            ).format(len(before["survivors"]), **before)
        status, covered = "killed" if done.killed else done.status, module.get("coverage_before")
        lines.append([name, status, f"{done.seconds:.1f}", covered, score, f"{peak.megabytes:.0f}"])
    return table(["Run", "Exit", "Seconds", "coverage_before", "mutation_before", "Peak MB"], lines)


def on_suites(bench: Bench, run: Path, args: argparse.Namespace, picked: list[Suite]) -> list[Row]:
    cores: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def job(suite: Suite) -> Row:
        core = cores.get()
        os.sched_setaffinity(0, {core})  # of this thread, and so of all that it starts
        try:
            row = (speed if args.part == SPEED else agreement)(bench, run, args, suite)
        except Failed as error:
            row = {"problem": str(error)}
        finally:
            cores.put(core)
        row["suite"] = title(suite)
        suites.append(run / "rows.jsonl", row)
        print(f"{row['suite']}: {row.get('problem', 'done')}", flush=True)
        return row

    rows = {row["suite"]: row for row in suites.load(run / "rows.jsonl") if "problem" not in row}
    jobs = [partial(job, suite) for suite in picked if title(suite) not in rows]
    rows |= {row["suite"]: row for row in runs.finishing(jobs, args.parallel)}
    return [rows[title(suite)] for suite in picked]


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("part", choices=[AGREEMENT, SPEED, LARGE])
    add("--only", help="a regular expression for the module and its version")
    add("--mutants", type=int, default=MUTANTS, help=f"to apply, over all the suites ({MUTANTS})")
    add("--mutmut-seconds", type=int, default=MUTMUT_SECONDS, help=f"a suite ({MUTMUT_SECONDS})")
    runs.add_options(options, budget=BUDGET)
    args, bench = parse(options)
    picked = [suite for suite in chosen() if re.search(args.only or "", suite.pair.name)]
    if not picked or args.mutants < len(ASSISTANTS + OWNERS):
        options.error("--only matches no suite, or --mutants is less than one a suite")
    if args.part == LARGE and args.budget != BUDGET:
        options.error("large has covsearch's default budget; give another after --")
    run, problems = runs.open_run(bench, args, "audit"), []
    if (run / "part").exists() and (run / "part").read_text() != args.part:
        raise SystemExit(f"{run.name} is a run of another part.")
    (run / "part").write_text(args.part)
    if args.part == LARGE:
        text = large(bench, run, args.seed)
    else:
        for suite in picked:
            suite.prepare(bench)
        if args.part == SPEED:
            environments._build(bench, MUTMUT, [MUTMUT_PINS])
        rows = on_suites(bench, run, args, picked)
        problems = [f"Left out: {r['suite']}: {r['problem']}" for r in rows if "problem" in r]
        rows = [row for row in rows if "problem" not in row]
        text = (render_speed if args.part == SPEED else render_agreement)(rows) if rows else ""
    (run / "summary.md").write_text(text + "\n")
    print(f"\n{text}")
    if problems:
        raise SystemExit("\n".join(problems))


if __name__ == "__main__":
    main()
