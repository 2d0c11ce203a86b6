"""The options that all benchmarks share, and the places they imply."""

import argparse
import compileall
import importlib.util
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .confine import Jail
from .subjects import ROOT


@dataclass(frozen=True)
class Bench:
    work: Path
    jail: Jail
    covsearch: Path
    python: str  # the interpreter that environments are made from
    extra: tuple[str, ...]  # further arguments for covsearch


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        description=description, epilog="Arguments after -- go to covsearch."
    )
    add = result.add_argument
    add("--work", type=Path, default=ROOT / ".bench", help="for environments and runs (.bench)")
    add("--jail", type=_program, help="confine with `JAIL DIR COMMAND...`, not with bubblewrap")
    add("--covsearch", type=_program, help="the executable to measure (this environment's)")
    add("--base-python", help="a Python 3.11 to build environments from")
    return result


def parse(options: argparse.ArgumentParser) -> tuple[argparse.Namespace, Bench]:
    argv = sys.argv[1:]
    split = argv.index("--") if "--" in argv else len(argv)
    args = options.parse_args(argv[:split])
    bench = Bench(
        work=args.work.resolve(),
        jail=Jail(args.jail),
        covsearch=args.covsearch or _own_covsearch(),
        python=args.base_python
        or (sys.executable if sys.version_info[:2] == (3, 11) else "python3.11"),
        extra=tuple(argv[split + 1 :]),
    )
    bench.work.mkdir(parents=True, exist_ok=True)
    bench.jail.check(bench.work)
    return args, bench


def empty_folder(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


def _program(name: str) -> Path:
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return Path(found).absolute()


def _own_covsearch() -> Path:
    # An editable install cannot cache bytecode on a read-only disk, and would pay for
    # compiling itself out of every budget.
    spec = importlib.util.find_spec("covsearch")
    for folder in (spec and spec.submodule_search_locations) or ():
        compileall.compile_dir(folder, quiet=2)
    return Path(sys.executable).with_name("covsearch")
