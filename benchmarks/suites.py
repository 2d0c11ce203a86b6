"""Suites for a pair of releases: laying them out, and what they notice and kill."""

import ast
import hashlib
import json
import shutil
import threading
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import environments, existing, scoring
from .bench import Bench, empty_folder
from .changes import DISQUALIFYING, FIX, Pair
from .mutation import TIMEOUT
from .sample import functions_in
from .subjects import HERE
from .tools import read_json

SAVED = HERE / "results/alone.jsonl"
MUTANTS = 30
Row = dict[str, Any]
_cache_lock = threading.Lock()


@dataclass(frozen=True)
class Suite:
    """One file's text, or else the owner's old suite that the pair names, or else no tests."""

    pair: Pair
    text: str | None = None
    is_owners: bool = False

    @property
    def key(self) -> str:
        pair = self.pair
        facts = [*pair[:6], MUTANTS, pair.suite if self.is_owners else self.text]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

    @property
    def files(self) -> list[str]:
        if self.is_owners:
            return self.pair.suite["files"]
        return [f"tests/test_{self.pair.module.rpartition('.')[2]}_suite.py"]

    def environment(self, bench: Bench) -> str:
        """That of the release which tests are written for."""
        pair = self.pair
        if not (self.is_owners and pair.suite["needs"]):
            return pair.environment(bench, pair.new if pair.kind == FIX else pair.old)
        name = f"{pair.package}-{pair.new}-suite"
        pins = [f"{pair.package}=={pair.new}", *pair.requires, *pair.suite["needs"]]
        environments.ensure_release(bench, name, pins)
        return name

    def installed(self, bench: Bench) -> Path:
        return environments.site_packages(bench, self.environment(bench)) / self.pair.file(bench)

    def source(self, bench: Bench, folder: Path) -> Path:
        """The module's file, as tests in `folder` import it."""
        return folder / self.pair.file(bench) if self.is_owners else self.installed(bench)

    def prepare(self, bench: Bench) -> None:
        """Fetch all that is needed. Not for several threads at once."""
        self.pair.environment(bench, self.pair.old), self.pair.environment(bench, self.pair.new)
        self.environment(bench)
        if self.is_owners:
            _old_release(bench, self.pair)

    def lay_out(self, bench: Bench, folder: Path, failing: Sequence[str] = ()) -> None:
        """Make `folder` a project with these tests, less the files and functions that only fail."""
        if not self.is_owners:
            (folder / "tests").mkdir()
            (folder / self.files[0]).write_text(self.text, "utf-8")
        else:
            copy_package(bench, self.environment(bench), self.pair, folder)
            for name in self.pair.suite["copy"]:
                old = _old_release(bench, self.pair) / name
                # A wheel may hold the newer tests, which know the bug.
                shutil.rmtree(folder / name, ignore_errors=True)
                (shutil.copytree if old.is_dir() else shutil.copy)(old, folder / name)
        for file in self.files:
            if file in failing:
                (folder / file).unlink()
            elif names := {function_of(test) for test in failing if test.startswith(f"{file}::")}:
                (folder / file).write_text(without(read(folder / file), names), "utf-8")


def in_folder(folder: Path, pair: Pair) -> Suite:
    names = (folder / f"{pair.kind}-{pair.name}{ending}" for ending in (".py.txt", ".py"))
    return Suite(pair, next((read(path) for path in names if path.exists()), None))


def read(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def copy_package(bench: Bench, environment: str, pair: Pair, folder: Path) -> None:
    top = pair.module.partition(".")[0]
    shutil.copytree(environments.site_packages(bench, environment) / top, folder / top)


def _old_release(bench: Bench, pair: Pair) -> Path:
    folder = bench.work / "sources" / f"{pair.package}-{pair.old}"
    if not (folder / "fetched").exists():
        print(f"Fetching the source of {folder.name}", flush=True)
        existing.unpacked(empty_folder(folder), f"{pair.package}=={pair.old}")
        (folder / "fetched").touch()
    return next(path for path in folder.iterdir() if path.is_dir())


def function_of(test: str) -> str:
    """`Class::name` or `name`, from one of pytest's ids."""
    return test.partition("[")[0].partition("::")[2]


def without(text: str, names: set[str]) -> str:
    lines = text.split("\n")
    for name, first, node in reversed(list(functions_in(text))):
        if name in names:
            lines[first - 1 : node.end_lineno] = [" " * node.col_offset + "pass"] * ("::" in name)
    return "\n".join(lines)


def as_edit(text: str, mutant: str) -> Row:
    """A mutant in a few bytes: where it differs, and how."""
    start = _alike(text, mutant)
    end = _alike(text[start:][::-1], mutant[start:][::-1])
    edit = {"line": text.count("\n", 0, start) + 1, "at": start}
    edit |= {"was": text[start : len(text) - end], "now": mutant[start : len(mutant) - end]}
    return edit | {"in_annotation": _unannotated(text) == _unannotated(mutant)}


def _alike(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def applied(text: str, edit: Row) -> str:
    return text[: edit["at"]] + edit["now"] + text[edit["at"] + len(edit["was"]) :]


def _unannotated(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        for field in {"annotation", "returns"}.intersection(node._fields):
            setattr(node, field, None)
    return ast.dump(tree)


def sampled(bench: Bench, suite: Suite) -> list[Row]:
    """The fixed sample of the module's mutants."""
    folder = bench.work / "mutants" / f"{suite.pair.kind}-{suite.pair.name}-{MUTANTS}"
    if not (folder / "edits.json").exists():
        source, maker = suite.installed(bench), HERE / "inside/make_mutants.py"
        python = environments.python(bench, environments.COSMIC_RAY)
        command = [python, maker, source, str(MUTANTS), "whole.json"]
        bench.jail.run(empty_folder(folder), command, log=folder / "log", timeout=TIMEOUT)
        mutants, text = json.loads((folder / "whole.json").read_text()), read(source)
        (folder / "edits.json").write_text(json.dumps([as_edit(text, each) for each in mutants]))
    return json.loads((folder / "edits.json").read_text())


def outcomes(bench: Bench, folder: Path, name: str, python: Path, files: list[str], **plan) -> Row:
    """What inside/try_suite.py says of `files`. Its log is `name`.log."""
    arguments = [*files, *scoring.ISOLATED, *scoring.PYTEST_OPTIONS]
    env = {"PYTHONHASHSEED": "0", "PYTHONPATH": plan.pop("pythonpath", "")}
    plan = {"source": "", "first": [], "old": None, "mutants": [], "arguments": arguments} | plan
    (folder / "plan.json").write_text(json.dumps(plan))
    command = [python, HERE / "inside/try_suite.py", "plan.json", f"{name}.json"]
    bench.jail.run(folder, command, log=folder / f"{name}.log", timeout=TIMEOUT, env=env)
    (folder / "plan.json").unlink()
    return read_json(folder / f"{name}.json") or {"passed": [], "failed": ["the scorer"]}


def judged(
    bench: Bench, judge: Path, suite: Suite, folder: Path, files: list[str], edits: list[Row]
) -> Row:
    """The `passed` and `failed` tests of `files`, those `flagging` the change, and `killed`."""
    pair, text = suite.pair, read(suite.installed(bench))
    source = suite.source(bench, folder)
    plan = {"source": str(source), "mutants": [applied(text, edit) for edit in edits]}
    if pair.kind == FIX:
        old = environments.site_packages(bench, pair.environment(bench, pair.old)) / pair.file(
            bench
        )
        first = ["-p", "smells", "--project", pair.module.partition(".")[0]]
        plan |= {"old": read(old), "first": first, "pythonpath": str(judge)}
    python = environments.python(bench, suite.environment(bench))
    seen = outcomes(bench, folder, "score", python, files, **plan)
    if pair.kind == FIX:
        smells = read_json(folder / "smells.json")
        clean = {test for test, found in smells.items() if DISQUALIFYING.isdisjoint(found)}
        flagging = clean.intersection(seen.get("old", ()))
    else:
        python = environments.python(bench, pair.environment(bench, pair.new))
        flagging = set(outcomes(bench, folder, "changed", python, files)["failed"])
    flagging -= set(seen["failed"])
    return {"killed": [False] * len(edits), **seen, "flagging": sorted(flagging)}


def load(file: Path) -> list[Row]:
    """The rows of a file that a killed run may have left half-written."""
    rows = []
    for line in file.read_text().splitlines() if file.exists() else ():
        try:
            rows.append(json.loads(line))
        except ValueError:
            continue
    return rows


def append(file: Path, row: Row) -> None:
    is_cut = file.exists() and file.read_bytes()[-1:] not in (b"", b"\n")
    with file.open("a") as output:
        output.write("\n" * is_cut + json.dumps(row) + "\n")


def known(bench: Bench, suite: Suite) -> Row | None:
    rows = [*load(SAVED), *load(bench.work / SAVED.name)]
    return {row["key"]: row for row in rows}.get(suite.key)


def alone(bench: Bench, judge: Path, suite: Suite, *, again: bool = False) -> Row:
    """The suite's own figures, which are measured once."""
    if not again and (row := known(bench, suite)):
        return row
    folder = empty_folder(bench.work / "alone" / f"{suite.pair.name}-{suite.key}")
    suite.lay_out(bench, folder)
    edits = sampled(bench, suite)
    seen = judged(bench, judge, suite, folder, suite.files, edits)
    passing = {function_of(test) for test in seen["passed"]}
    row = {
        "key": suite.key,
        "pair": suite.pair.name,
        "owners": suite.is_owners,
        "flagged": bool(seen["flagging"]),
        "lines": sum(len(read(folder / file).splitlines()) for file in suite.files),
        "functions": len(passing),
        "cases": len(seen["passed"]),
        "failing": sorted({test for test in seen["failed"] if function_of(test) not in passing}),
        "mutants": len(edits),
        "survivors": [edit for edit, dead in zip(edits, seen["killed"], strict=True) if not dead],
    }
    if seen["passed"]:  # else the fault is likelier the machine's than the suite's
        with _cache_lock:
            append(bench.work / SAVED.name, row)
    return row


def save(rows: list[Row]) -> None:
    latest = {(row["owners"], row["pair"]): row for row in [*load(SAVED), *rows]}
    SAVED.write_text("".join(json.dumps(latest[key]) + "\n" for key in sorted(latest)))
