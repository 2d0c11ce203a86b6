"""What `--existing` adds to real projects' own suites, from their source distributions."""

import re
import subprocess
import sys
import tarfile
from pathlib import Path

from . import environments, scoring
from .bench import Bench, empty_folder, parse, parser
from .cases import OUTPUT, changes, snapshot
from .markdown import table
from .tools import COVSEARCH_GRACE, read_json

# Each needs nothing but pytest, keeps its suite in tests/, and has a package of its own name.
PROJECTS = ("sqlparse==0.5.3", "pyasn1==0.6.1")
ENVIRONMENT = "codetiming"  # any that has the scorers and neither project


def unpacked(folder: Path, pin: str) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
    subprocess.run([*pip, "--no-binary", pin.partition("=")[0], pin], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    return next(path for path in folder.iterdir() if path.is_dir())


def suite(bench: Bench, project: Path, package: str, name: str) -> str:
    """Coverage by coverage.py, with pytest's count. Everything in tests/ runs in one session."""
    scratch = empty_folder(project / ".covsearch" / "check")
    coverage = [environments.python(bench, ENVIRONMENT), "-B", "-m", "coverage"]
    watch = ["run", "--rcfile=/dev/null", "--branch", f"--source={package}"]
    pytest = ["-m", "pytest", "tests", *scoring.PYTEST_OPTIONS]
    log, env = project.parent / f"{name}.log", {"COVERAGE_FILE": str(scratch / "data")}
    timeout = scoring.SUITE_TIMEOUT
    bench.jail.run(project, [*coverage, *watch, *pytest], log=log, timeout=timeout, env=env)
    report = [*coverage, "json", "--rcfile=/dev/null", "-o", scratch / "coverage.json"]
    bench.jail.run(project, report, log=log.with_name("json.log"), timeout=timeout, env=env)
    percent = read_json(scratch / "coverage.json").get("totals", {}).get("percent_covered", 0)
    counts = re.findall(r"\d+ (?:passed|failed|errors?)", log.read_text().splitlines()[-1])
    return f"{percent:.1f} ({', '.join(counts)})"


def measure(bench: Bench, pin: str, budget: int) -> list[object]:
    package = pin.partition("=")[0]
    project = unpacked(empty_folder(bench.work / "existing" / package), pin)
    before, files = suite(bench, project, package, "before"), snapshot(project)
    command = [
        *(bench.covsearch, f"{package}/", "--existing", "tests", "--output", OUTPUT),
        *("--python", environments.python(bench, ENVIRONMENT), "--budget", str(budget)),
        *("--seed", "1", *bench.extra),
    ]
    log = project.parent / "generate.log"
    finished = bench.jail.run(project, command, log=log, timeout=budget + COVSEARCH_GRACE)
    harmed = len(changes(files, snapshot(project)))
    return [pin, f"{finished.seconds:.0f}", before, suite(bench, project, package, "after"), harmed]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("pins", nargs="*", default=PROJECTS, help="such as sqlparse==0.5.3")
    options.add_argument("--budget", type=int, default=120, help="for each project (120)")
    args, bench = parse(options)
    environments.ensure(bench, [ENVIRONMENT])
    rows = [measure(bench, pin, args.budget) for pin in args.pins]
    print(table(["Project", "Seconds", "Before", "After", "Its files that changed"], rows))


if __name__ == "__main__":
    main()
