"""Builds an environment for each corpus project, and checks that every module imports."""

import fcntl
import json
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import subjects
from .bench import Bench, empty_folder, parse, parser
from .confine import Command
from .subjects import Subject

# Pinned, because SlipCover's releases differ in which lines they count.
SCORERS = ["pytest==9.2.0", "slipcover==1.1.0", "coverage==7.18.0"]
# One environment serves all projects: inside/run_pynguin.py puts a project's pins first.
PYNGUIN = "pynguin"
PYNGUIN_PINS = ["pynguin==0.48.0"]
# For `hypothesis write`, and for running both tools' `@given` tests.
HYPOTHESIS = "hypothesis"
HYPOTHESIS_PINS = ["hypothesis[cli]==6.177.3", "coverage==7.18.0"]
COSMIC_RAY = "cosmic-ray"
COSMIC_RAY_PINS = ["cosmic-ray==8.9.0"]
# The slowest module imports in about a second; this only ends a hang.
IMPORT_TIMEOUT = 60


def python(bench: Bench, name: str) -> Path:
    return bench.work / "envs" / name / "bin" / "python"


def site_packages(bench: Bench, name: str) -> Path:
    return bench.work / "envs" / name / "lib" / "python3.11" / "site-packages"


def source(bench: Bench, subject: Subject) -> Path:
    return module_file(bench, subject.project, subject.module)


def module_file(bench: Bench, name: str, module: str) -> Path:
    stem = site_packages(bench, name).joinpath(*module.split("."))
    return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")


def target(module: str, file: Path) -> str:
    """What to tell covsearch, for which a package's name means every module inside."""
    return str(file) if file.name == "__init__.py" else module


def ensure(bench: Bench, names: Iterable[str]) -> None:
    """Build those environments that are missing, unfinished or made from other pins."""
    pins = subjects.pins()
    (bench.work / "envs").mkdir(exist_ok=True)
    # Two benchmarks started together must not build over each other.
    with (bench.work / "envs" / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in sorted(set(names)):
            if name == HYPOTHESIS:
                _build(bench, name, [HYPOTHESIS_PINS])
            elif name == COSMIC_RAY:
                _build(bench, name, [COSMIC_RAY_PINS])
            elif name == PYNGUIN:
                _build(bench, name, [PYNGUIN_PINS])
            else:
                _build(bench, name, [["--no-deps", *pins[name]], SCORERS])


def ensure_release(bench: Bench, name: str, pins: list[str]) -> None:
    """An environment for one release of a package, which borrows pytest and the meters."""
    _build(bench, "scorers", [SCORERS])
    _build(bench, name, [["--no-deps", *pins]])
    (site_packages(bench, name) / "scorers.pth").write_text(f"{site_packages(bench, 'scorers')}\n")


def _build(bench: Bench, name: str, installs: list[list[str]]) -> None:
    folder = bench.work / "envs" / name
    stamp, recipe = folder / "built.json", json.dumps(installs)
    if stamp.exists() and stamp.read_text() == recipe:
        return
    print(f"Building the environment for {name}", flush=True)
    _call([bench.python, "-m", "venv", "--clear", "--without-pip", folder])
    if not site_packages(bench, name).is_dir():
        raise SystemExit(f"{bench.python} is not Python 3.11; name one with --base-python.")
    pip = [sys.executable, "-m", "pip", "--python", str(python(bench, name))]
    for arguments in installs:
        # Compiled now, since nothing can be cached later on the read-only disk.
        _call([*pip, "install", "--compile", *arguments])
    stamp.write_text(recipe)


def _call(command: Command) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError:
        raise SystemExit(f"No {command[0]}; name a Python 3.11 with --base-python.") from None
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")


def _import_problem(bench: Bench, subject: Subject) -> str | None:
    folder = empty_folder(bench.work / "imports" / subject.module)
    log = folder / "import.log"
    # Not an import statement: one module's name is a keyword.
    command = [python(bench, subject.project), "-c", f"__import__({subject.module!r})"]
    if bench.jail.run(folder, command, log=log, timeout=IMPORT_TIMEOUT).status:
        return f"{subject.module} does not import: see {log}"
    if not source(bench, subject).is_file():
        return f"{subject.module} is not at {source(bench, subject)}"
    return None


def main() -> int:
    options = parser(__doc__)
    options.add_argument("--parallel", type=int, default=2)
    args, bench = parse(options)
    corpus = subjects.corpus()
    ensure(bench, [*subjects.pins(), PYNGUIN])
    with ThreadPoolExecutor(args.parallel) as pool:
        problems = list(filter(None, pool.map(lambda s: _import_problem(bench, s), corpus)))
    print(*problems, f"{len(corpus) - len(problems)} of {len(corpus)} modules import.", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
