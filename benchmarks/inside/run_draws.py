"""Runs one tool's `@given` tests of one function, and records what their draws did.

Usage: run_draws.py ours|peer COVSEARCH_SOURCE SITE_PACKAGES MODULE FUNCTION FIRST_LINE LAST_LINE
"""

import contextlib
import functools
import importlib
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import coverage
import hypothesis
from hypothesis.errors import FailedHealthCheck
from hypothesis.extra import ghostwriter

DRAWS = 100
SEEDS = range(100, 110)  # none of those on which covsearch verified its tests
DRAW_SECONDS = 2  # a draw that hangs is not accepted, and the rest still count
_UNSHRUNK = (hypothesis.Phase.explicit, hypothesis.Phase.generate)


def confine(source: str) -> None:
    """The corpus runs in covsearch's sandbox as well as in the jail."""
    package = sys.modules["_covsearch"] = ModuleType("_covsearch")
    package.__path__ = [source]
    confinement = importlib.import_module("_covsearch.sandbox.confinement")
    confinement.confine(os.getcwd(), project=os.getcwd())


def load_tests(path: Path) -> tuple[dict[str, Any], list[Any]]:
    names: dict[str, Any] = {"__name__": path.stem, "__file__": str(path.absolute())}
    exec(compile(path.read_text(encoding="utf-8"), path, "exec"), names)
    return names, [value for value in names.values() if hasattr(value, "is_hypothesis_test")]


def configure(test: Any, seed: int, **settings: Any) -> None:
    own = test._hypothesis_internal_use_settings
    changed = hypothesis.settings(own, database=None, phases=_UNSHRUNK, **settings)
    test._hypothesis_internal_use_settings = changed
    hypothesis.seed(seed)(test)


def seeds(path: Path) -> dict[str, int]:
    """The file as it was written, on each seed."""
    green = unhealthy = 0
    for seed in SEEDS:
        failures = []
        for test in load_tests(path)[1]:
            configure(test, seed)
            signal.alarm(DRAW_SECONDS * 5)
            try:
                test()
            except BaseException as error:
                print(
                    f"{test.__name__} on seed {seed}: {error!r} {getattr(error, '__notes__', '')}"
                )
                failures.append(error)
            signal.alarm(0)
        green += not failures
        unhealthy += any(isinstance(error, FailedHealthCheck) for error in failures)
    return {"green": green, "unhealthy": unhealthy}


def forgiving(inner: Callable[..., None]) -> Callable[..., None]:
    """A failure would end the draws early, which would count against the peer."""

    @functools.wraps(inner)
    def test(*arguments: Any, **options: Any) -> None:
        signal.alarm(DRAW_SECONDS)
        with contextlib.suppress(BaseException):
            inner(*arguments, **options)
        signal.alarm(0)

    return test


def draws(path: Path, module: ModuleType, name: str, lines: range) -> dict[str, Any]:
    function, inputs, accepted, depth = getattr(module, name), [], 0, 0

    def counted(*arguments: Any, **options: Any) -> Any:
        nonlocal accepted, depth
        if depth:  # it calls itself
            return function(*arguments, **options)
        inputs.append(repr((arguments, options)))
        depth += 1
        try:
            result = function(*arguments, **options)
        finally:
            depth -= 1
        accepted += 1
        return result

    # The peer may import it from a package that exports it.
    homes = [
        each for each in sys.modules.values() if getattr(each, "__dict__", {}).get(name) is function
    ]
    for home in homes:
        setattr(home, name, counted)
    names, tests = load_tests(path)
    tables = [each for each in names.values() if hasattr(each, "pytestmark") and each not in tests]
    meter = coverage.Coverage(data_file=None, branch=True, include=[str(module.__file__)])
    meter.start()
    for table in tables:
        for row in table.pytestmark[0].args[1]:
            forgiving(table)(*row)
    for test in tests[:1]:
        test.hypothesis_explicit_examples = []
        test.hypothesis.inner_test = forgiving(test.hypothesis.inner_test)
        configure(test, SEEDS[0], max_examples=DRAWS, deadline=None)
        with contextlib.suppress(Exception):  # st.nothing(), where the peer cannot guess a type
            test()
    meter.stop()
    for home in homes:
        setattr(home, name, function)
    stats = [each for line, each in meter.branch_stats(module).items() if line in lines]
    return {
        "coverage": 100 * sum(taken for _, taken in stats) / sum(total for total, _ in stats),
        "draws": len(inputs),
        "accepted": accepted,
        "distinct": len(set(inputs)),
    }


def _on_alarm(number: int, frame: object) -> None:
    raise TimeoutError


def main() -> None:
    tool, source, site_packages, module_name, name, first, last = sys.argv[1:]
    confine(source)
    signal.signal(signal.SIGALRM, _on_alarm)
    os.environ["HOME"] = os.getcwd()  # some subjects write there as they are imported
    # One of the subjects is an old black, so the ghostwriter does without formatting.
    ghostwriter.black = SimpleNamespace(format_str=lambda text, mode: text, Mode=dict)
    for loaded in list(sys.modules):
        if loaded.partition(".")[0] in ("black", "blib2to3", "click"):
            del sys.modules[loaded]
    sys.path[:0] = [site_packages, os.path.abspath("out")]
    module = importlib.import_module(module_name)
    if tool == "peer":  # what `hypothesis write MODULE.FUNCTION` prints
        path = Path("test_peer.py")
        path.write_text(ghostwriter.magic(getattr(module, name)), encoding="utf-8")
    else:
        (path,) = Path("out").glob("test_*.py")
    figures = draws(path, module, name, range(int(first), int(last) + 1))
    Path(f"{tool}.json").write_text(json.dumps(figures))
    Path(f"{tool}.json").write_text(json.dumps({**figures, **seeds(path)}))


if __name__ == "__main__":
    main()
