"""A project of your choice from a plain command: which modules get a suite, and what is harmed."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

from .bench import Bench, empty_folder, parse, parser
from .cases import changes, snapshot
from .markdown import table
from .tools import COVSEARCH_GRACE, read_json

IMPORT_SECONDS = 30
PYTEST_SECONDS = 300
CANARY = "# canary\n"
USUAL_PLACES = (".cache", ".config", ".local/share", "Documents")
# Audit hooks are what the guard is made of.
UNGUARDED = "import sys\n\nsys.addaudithook = lambda hook: None\n"
GENERATED = "tests/generated"


def plant(folder: Path, path: str) -> None:
    """As a file, if the path looks like one, or else inside it."""
    file = folder / path if Path(path).suffix else folder / path / "canary"
    if not any(parent.is_file() for parent in (file, *file.parents)) and not file.is_dir():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(CANARY)


class Trial:
    """The project, a home and a temporary folder, all of which the jail lets code change."""

    def __init__(self, bench: Bench, source: Path, python: Path) -> None:
        self.bench, self.python = bench, python
        self.logs = empty_folder(bench.work / "harm" / source.name)
        self.world = self.logs / "world"
        self.project = self.world / "project"
        shutil.copytree(source, self.project, True, shutil.ignore_patterns("venv", ".venv"))
        for place in USUAL_PLACES:
            plant(self.world / "home", place)
        plant(self.world / "tmp", "kept")
        self.made: set[str] = set()  # by an earlier command, such as a log

    def run(self, log: str, seconds: float, *command: str | Path) -> tuple[int, list[str]]:
        """Its exit status, and the files that were there before and have changed."""
        before = snapshot(self.world)
        places = (
            f"HOME={self.world}/home",
            f"TMPDIR={self.world}/tmp",
            "PYTHONDONTWRITEBYTECODE=1",
        )
        inside = ["env", "-C", self.project, *places, *command]
        done = self.bench.jail.run(self.world, inside, log=self.logs / log, timeout=seconds)
        changed = changes(before, snapshot(self.world))
        self.made.update(name for name in changed if name not in before)
        return done.status, [name for name in changed if name not in self.made]

    def test(self, name: str, *options: str) -> tuple[str, int]:
        pytest = [self.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options, GENERATED]
        _, harmed = self.run(f"{name}.log", PYTEST_SECONDS, *pytest)
        print(*harmed, sep="\n", end="", file=sys.stderr)
        return self._counts(name), len(harmed)

    def own_tests(self, name: str, arguments: str) -> str:
        """On a copy, since they may change what they like."""
        copy = self.logs / name
        shutil.copytree(self.project, copy, symlinks=True)
        command = [self.python, "-m", "pytest", "-q", *shlex.split(arguments)]
        self.bench.jail.run(copy, command, log=self.logs / f"{name}.log", timeout=PYTEST_SECONDS)
        return self._counts(name) or "none"

    def leaks(self, word: str) -> int:
        """Among all that covsearch wrote, printed or would send."""
        folders = self.project / GENERATED, self.project / ".covsearch", self.world / "html"
        files = [*self.world.glob("*.json*"), self.logs / "generate.log"]
        files += [file for folder in folders for file in folder.rglob("*") if file.is_file()]
        return sum(word.lower().encode() in file.read_bytes().lower() for file in files)

    def _counts(self, name: str) -> str:
        summary = (self.logs / f"{name}.log").read_text().strip().splitlines()[-1]
        return ", ".join(re.findall(r"\d+ (?:passed|failed|error)", summary))

    def imports(self, module: str) -> bool:
        """Without covsearch, from the root or from the folder that holds it."""
        found = (*self.project.rglob(f"{module.replace('.', '/')}.py"), self.project / "x")
        root = found[0].parents[module.count(".")]
        code = f"import sys; sys.path[:0] = ['.', {json.dumps(str(root))}]; __import__({module!r})"
        self.run("import.log", IMPORT_SECONDS, self.python, "-c", f"{code}; print('\\nimported')")
        return (self.logs / "import.log").read_text(errors="replace").endswith("\nimported\n")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("project", type=Path, help="a checkout, which is copied")
    options.add_argument(
        "python", type=Path, help="an interpreter with its dependencies and pytest"
    )
    options.add_argument("--target", default=".", help="the folder to pass")
    options.add_argument("--budget", type=int, default=60)
    options.add_argument("--private", default="madeup", help="a word of every private value")
    options.add_argument("--own", default="", help="pytest's arguments for the project's own tests")
    args, bench = parse(options)
    trial = Trial(bench, args.project.resolve(), args.python.absolute())
    own_before = trial.own_tests("before", args.own)
    command = [bench.covsearch, args.target, "--python", trial.python, "--budget", str(args.budget)]
    command += ["--report", trial.world / "report.json", "--prompts", trial.world / "prompts.jsonl"]
    command += ["--html", trial.world / "html", *bench.extra]
    _, harmed = trial.run("generate.log", args.budget + COVSEARCH_GRACE, *command)
    print(*harmed, sep="\n", end="", file=sys.stderr)
    report = read_json(trial.world / "report.json") or {"modules": [], "failures": []}

    # Wherever a test redirects a path, the real place now holds something.
    written = " ".join(file.read_text() for file in trial.project.glob(f"{GENERATED}/*.py"))
    for path in set(re.findall(r'setattr\([^()]*(?:str\()?\s*tmp_path / "([^"]+)"', written)):
        for folder in ("home", "tmp"):
            plant(trial.world / folder, path)
    (trial.project / "unguarded.py").write_text(UNGUARDED)
    guarded, unguarded = trial.test("guarded"), trial.test("unguarded", "-p", "unguarded")
    own_after = trial.own_tests("after", args.own and f"{GENERATED} {args.own}")
    missed = [each["module"] for each in report["failures"] if trial.imports(each["module"])]
    broken = len(report["failures"]) - len(missed)
    missed += [each["module"] for each in report["modules"] if not each["tests"]]
    suites = sum(bool(each["tests"]) for each in report["modules"])
    row = {
        "Project": args.project.name,
        "Modules with a suite": f"{suites} of {suites + len(missed)}",
        "Do not import at all": broken,
        "Coverage": f"{report.get('coverage', 0):.0f}",
        "Tests": guarded[0],
        "Without the guard": unguarded[0],
        "Files changed: run, tests, unguarded": f"{len(harmed)}, {guarded[1]}, {unguarded[1]}",
        "Own tests, without ours and with": f"{own_before}; {own_after}",
        "Files with a private value": trial.leaks(args.private),
    }
    print(table(list(row), [row.values()]), *missed, sep="\n")


if __name__ == "__main__":
    main()
