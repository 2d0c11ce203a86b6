"""The bug hunt: does a finding fail on a module with a known bug, and pass once that is fixed?

Each run also writes the prompts that would come next. Answer them, add the replies, and run again.
"""

import json
import re
import shutil
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from . import changes, environments, runs, suites
from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .relay import relayed
from .subjects import HERE
from .tools import COVSEARCH_GRACE, read_json

FINDINGS = ".covsearch/findings"


class Bug(NamedTuple):
    pair: changes.Pair
    edit: list[str] | None  # for a planted one: a text of the new release, and what replaces it
    what: str  # a user's report of it

    def lay_out(self, bench: Bench, folder: Path) -> Path:
        """Copies the new release there, with the bug in it. Returns the module's file."""
        changes.with_old_file(bench, self.pair, folder)
        file = folder / self.pair.file(bench)
        if self.edit:
            file.write_text(file.read_text("utf-8").replace(*self.edit, 1), "utf-8")
        return file


class Setting(NamedTuple):
    budget: int
    seed: int
    replies: Path | None  # a folder of PAIR.jsonl, which are recordings
    reports: (
        Path | None
    )  # a folder of PAIR.py: an assistant's own failing tests, to score as they are

    command: str | None  # of a model, to which `reproduce` gives only the report


def hunt(bench: Bench, run: Path, setting: Setting, bug: Bug) -> dict[str, Any]:
    pair, folder = bug.pair, empty_folder(run / bug.pair.name)
    file, name = bug.lay_out(bench, folder), pair.environment(bench, pair.new)
    python, findings = environments.python(bench, name), []
    if setting.reports:
        for report in setting.reports.glob(f"{pair.name}.py"):
            shutil.copy(report, empty_folder(folder / FINDINGS) / "test_reports.py")
    elif setting.command:
        (folder / "report.txt").write_text(bug.what, "utf-8")
        with relayed(setting.command, folder) as asking:
            options = ["--python", python, "--budget", str(setting.budget), "--output", FINDINGS]
            command = [bench.covsearch, "reproduce", "report.txt", "--model-command", asking]
            limit = setting.budget + COVSEARCH_GRACE
            bench.jail.run(folder, [*command, *options], log=folder / "hunt.log", timeout=limit)
    else:
        options = ["--python", python, "--budget", str(setting.budget), "--seed", str(setting.seed)]
        options += ["--jobs", "1", "--output", "out", "--report", "report.json"]
        for replies in setting.replies.glob(f"{pair.name}.jsonl") if setting.replies else ():
            options += ["--replay", Path(shutil.copy(replies, folder / "replies.jsonl")).name]
        command = [
            bench.covsearch,
            file.relative_to(folder),
            *options,
            "--prompts",
            "prompts.jsonl",
        ]
        limit = setting.budget + COVSEARCH_GRACE
        bench.jail.run(folder, [*command, *bench.extra], log=folder / "hunt.log", timeout=limit)
        modules = read_json(folder / "report.json").get("modules", ())
        findings = [each for module in modules for each in module["findings"]]
    failing = suites.outcomes(bench, folder, "with-bug", python, [FINDINGS])["failed"]
    failing = [test for test in failing if "::" in test]  # and not a file, or the scorer
    buggy = file.read_bytes()
    shutil.copy(environments.site_packages(bench, name) / pair.file(bench), file)
    passing = suites.outcomes(bench, folder, "fixed", python, [FINDINGS])["passed"]
    file.write_bytes(buggy)
    proofs = {suites.function_of(test).rpartition("::")[2] for test in {*failing} & {*passing}}
    proven = [each for each in findings if proofs & {t.rpartition("::")[2] for t in each["tests"]}]
    return {
        "pair": pair.name,
        "found": bool(proofs),
        "shown": any(each["likely"] for each in proven),
        "by the search alone": bool(proven) and all(each["kind"] != "test" for each in proven),
        "failing": len({*map(suites.function_of, failing)}),
        "findings shown": sum(each["likely"] for each in findings),
    }


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("--pairs", type=Path, default=HERE / "corpus/releases.jsonl")
    add("--only", help="a regular expression for the module and its new version")
    add("--replies", type=Path, help="a folder with a recording PAIR.jsonl for each")
    add("--reports", type=Path, help="score the tests in this folder's PAIR.py instead")
    add("--reproduce", metavar="CMD", help="measure `reproduce` instead, with this model command")
    runs.add_options(options, budget=25)
    args, bench = parse(options)
    given = map(json.loads, args.pairs.read_text().splitlines())
    bugs = [
        Bug(pair, row.get("edit"), row.get("what", ""))
        for pair, row in zip(changes.pairs(args.pairs), given, strict=True)
        if pair.kind == changes.FIX and re.search(args.only or "", pair.name)
    ]
    if not bugs:
        raise SystemExit("No fix matches.")
    for bug in bugs:
        bug.pair.file(bench), bug.pair.environment(bench, bug.pair.old)
    setting = Setting(args.budget, args.seed, args.replies, args.reports, args.reproduce)
    job = partial(hunt, bench, runs.open_run(bench, args, "hunt"), setting)
    rows = list(runs.finishing([partial(job, bug) for bug in bugs], args.parallel))
    rows.sort(key=lambda row: row["pair"])
    totals = [f"{len(rows)} bugs", *(sum(row[key] for row in rows) for key in list(rows[0])[1:])]
    print(table(list(rows[0]), [*(row.values() for row in rows), totals]))


if __name__ == "__main__":
    main()
