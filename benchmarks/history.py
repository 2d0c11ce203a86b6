"""A project's real commits, replayed as a team would: rerun, read the changes, accept them."""

import ast
import difflib
import subprocess
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ruff import find_ruff_bin

from .bench import Bench, empty_folder, parse, parser
from .markdown import table
from .tools import COVSEARCH_GRACE, read_json

OUTPUT = "tests/generated"
EDIT_AT, FORMAT_AT = 5, 10  # after so many commits
OWN_TEST = "def test_written_by_hand():\n    assert sum([1, 2]) == 3  # kept\n"
OTHER_STYLE = ("--isolated", "--line-length=120", "--config=format.quote-style='single'")
PYTEST_SECONDS = 120


class Step(NamedTuple):
    source_lines: int
    test_lines: int
    changes: list[dict]
    seconds: float
    is_idle: bool  # the file changed, though no test failed and nothing more is covered
    is_green: bool


class Replay:
    def __init__(self, bench: Bench, repository: Path, source: str, python: Path, budget: int):
        self.bench, self.source, self.python, self.budget = bench, source, python, budget
        self.logs = empty_folder(bench.work / "history" / Path(source).stem)
        self.project = self.logs / "project"
        subprocess.run(["git", "clone", "--quiet", repository, self.project], check=True)

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.project, text=True)

    def files(self) -> dict[str, str]:
        return {file.name: file.read_text() for file in self.project.glob(f"{OUTPUT}/*.py")}

    def generate(self, name: str, budget: int, *flags: str) -> tuple[dict, float]:
        report = self.project / ".report.json"
        report.unlink(missing_ok=True)
        command = [self.bench.covsearch, self.source, "--python", self.python, "--jobs", "1"]
        command += ["--budget", str(budget), "--report", report, *flags, *self.bench.extra]
        log = self.logs / f"{name}.log"
        done = self.bench.jail.run(self.project, command, log=log, timeout=budget + COVSEARCH_GRACE)
        return read_json(report), done.seconds

    def passes(self, name: str) -> bool:
        command = [self.python, "-B", "-m", "pytest", "-q", "-o", "addopts=", OUTPUT]
        log = self.logs / f"{name}.pytest.log"
        return not self.bench.jail.run(
            self.project, command, log=log, timeout=PYTEST_SECONDS
        ).status

    def step(self, commit: str) -> Step:
        counts = self.git("diff", "--numstat", "HEAD", commit, "--", f"{self.source}/*.py")
        source_lines = sum(int(n) for line in counts.splitlines() for n in line.split()[:2])
        self.git("checkout", "--quiet", "--force", commit)
        before = self.files()
        report, seconds = self.generate(commit, self.budget)
        modules = report.get("modules", [])
        changes = [each for module in modules for each in module["behaviour_changes"]]
        if any(each["reason"].startswith("Behaviour") for each in report.get("failures", [])):
            seconds += self.generate(f"{commit}.update", self.budget, "--update")[1]
        after = self.files()
        lines = sum(_changed(before.get(n, ""), after.get(n, "")) for n in before | after)
        is_idle = bool(lines) and not changes and not any(module["added"] for module in modules)
        return Step(source_lines, lines, changes, seconds, is_idle, self.passes(commit))

    def edit(self) -> tuple[Path, str]:
        """Adds a test to the longest file, and deletes its first. Returns that one's name."""
        files = self.files()
        file = self.project / OUTPUT / max(files, key=lambda name: len(files[name]))
        lines = files[file.name].split("\n")
        functions = (f for f in ast.parse(files[file.name]).body if isinstance(f, ast.FunctionDef))
        doomed = next(f for f in functions if f.name.startswith("test") and not f.decorator_list)
        lines[doomed.lineno - 1 : doomed.end_lineno] = OWN_TEST.splitlines()
        file.write_text("\n".join(lines))
        return file, doomed.name


def _changed(old: str, new: str) -> int:
    diff = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0)
    return sum(line.startswith(("+", "-")) for line in list(diff)[2:])


def main() -> None:
    options = parser(__doc__)
    add = options.add_argument
    add("repository", type=Path)
    add("source", help="the package's folder, from the root")
    add("python", type=Path, help="an interpreter with its dependencies and pytest")
    add("--until", default="HEAD", help="the last commit")
    add("--commits", type=int, default=20)
    add("--budget", type=int, default=10, help="for each rerun")
    add("--first-budget", type=int, default=40)
    args, bench = parse(options)
    replay = Replay(bench, args.repository, args.source, args.python.absolute(), args.budget)
    listing = ("rev-list", "--first-parent", "--abbrev-commit", f"-{args.commits + 1}", args.until)
    first, *commits = reversed(replay.git(*listing, "--", f"{args.source}/*.py").split())
    replay.git("checkout", "--quiet", first)
    replay.generate("first", args.first_budget)
    steps = []
    for number, commit in enumerate(commits):
        if number == EDIT_AT:
            edited, deleted = replay.edit()
        if number == FORMAT_AT:
            formatting = [find_ruff_bin(), "format", "--quiet", "--no-cache", *OTHER_STYLE, OUTPUT]
            subprocess.run(formatting, cwd=replay.project, check=True)
        steps.append(step := replay.step(commit))
        print(commit, *step._replace(changes=len(step.changes), seconds=round(step.seconds)))
        for each in step.changes:
            print(
                "   ",
                *(each[field][:70] for field in ("cause", "call", "before", "now")),
                sep=" | ",
            )
    source, tests = (sum(step[column] for step in steps) for column in (0, 1))
    row = {
        "Commits": f"{first}..{commits[-1]}",
        "Test lines for each source line": f"{tests / source:.2f} ({tests} for {source})",
        "Commits with no diff": sum(not step.test_lines for step in steps),
        "Needless diffs": sum(step.is_idle for step in steps),
        "Changes reported": sum(len(step.changes) for step in steps),
        "Green afterwards": sum(step.is_green for step in steps),
        "Median seconds": f"{median(step.seconds for step in steps):.1f}",
        "Edits kept": OWN_TEST in edited.read_text()
        and f"def {deleted}(" not in edited.read_text(),
        "Second files": sum("_generated" in name for name in replay.files()),
    }
    print(table(list(row), [row.values()]))


if __name__ == "__main__":
    main()
