"""Runs all the written files in one pytest, and takes out the tests that another file upsets."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from time import monotonic

from ..campaign.options import RunOptions
from ..common import output
from ..common.errors import UsageError
from ..common.events import Observer
from ..subject.locate import Target
from ..testcase.verbatim import first_line, names_read
from ..testcase.write.layout import format_statements
from . import gaps
from .existing import PytestRun, run_pytest
from .report import ModuleResult
from .shared import Shared

MAX_ROUNDS = 3
LEAST_SECONDS = 3.0  # even a spent budget gets one try


def check_together(
    results: Sequence[tuple[Target, ModuleResult]],
    options: RunOptions,
    python: str,
    shared: Shared,
    observer: Observer,
    deadline: float,
) -> None:
    """Changes the files and their results in place."""
    written = {str(result.file): (target, result) for target, result in results if result.file}
    targets = [target for target, _ in written.values()]

    def run(paths: Collection[str], measured: Sequence[Target], seconds: float) -> PytestRun:
        return run_pytest(options, python, targets, sorted(paths), seconds, 1.0, measured=measured)

    altered: set[str] = set()
    try:
        for attempt in range(MAX_ROUNDS):
            ran = run(written, (), max(deadline - monotonic(), LEAST_SECONDS * (not attempt)))
            for path, tests in ran.failed.items():
                if path in written and _remove(written[path][1], tests, observer):
                    altered.add(path)
            if ran.outcomes.get("not run"):
                observer.warning("The budget ended before all the files had been run together.")
            if not ran.failed or monotonic() > deadline:
                break
        for path in altered:
            target, result = written[path]
            _measure_again(result, run([path], [target], LEAST_SECONDS), shared)
    except UsageError as error:
        observer.warning(f"The files could not be run together: {str(error).splitlines()[0]}")


def _remove(result: ModuleResult, tests: list[str], observer: Observer) -> bool:
    assert result.file is not None
    names = {test.partition("[")[0] for test in tests}
    if "" in names or not output.is_ours(result.file):
        observer.warning(f"{result.file.name} passes alone, but not beside the other files.")
        return False
    text = without_functions(result.suite.text, names)
    output.write_test_file(result.file, text)
    dropped = result.suite.dropped_tests + len(names)
    result.suite, result.changed = result.suite._replace(text=text, dropped_tests=dropped), True
    observer.debug(f"dropped from {result.file.name}, beside the other files: {', '.join(names)}")
    return True


def _measure_again(result: ModuleResult, ran: PytestRun, shared: Shared) -> None:
    for path, figures in ran.figures.items():
        before = shared.existing and shared.existing.figures.get(path)
        figures = gaps.combined(figures, before) if before else figures
        old = result.suite.figures
        by_rung = {rung: min(share, figures["percent"]) for rung, share in old["by_rung"].items()}
        figures = {**old, **figures, "by_rung": by_rung}
        result.suite = result.suite._replace(figures=figures, tests=ran.outcomes.get("passed", 0))


def without_functions(text: str, names: Collection[str]) -> str:
    """And without the imports that only they needed."""
    lines = text.split("\n")
    for function in reversed(ast.parse(text).body):
        if isinstance(function, ast.FunctionDef) and function.name in names:
            first = first_line(function)
            del lines[first - 3 : function.end_lineno]  # with the two blank lines above
    tree = ast.parse("\n".join(lines))
    used = names_read(tree)
    for statement in reversed(tree.body):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            kept = [a for a in statement.names if (a.asname or a.name).partition(".")[0] in used]
            if kept != statement.names:
                statement.names = kept
                new = format_statements(ast.unparse(statement)) if kept else []
                lines[statement.lineno - 1 : statement.end_lineno] = new
    head, _, rest = "\n".join(lines).partition("\n\n\n\n")
    return head + "\n\n\n" + rest.lstrip("\n") if rest else head
