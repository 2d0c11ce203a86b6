"""run_pynguin.py PINS ARGUMENTS...: Pynguin's command line, noting the search in search.json.

Pynguin's own `Executed` statistic also counts executions after the search.
"""

import json
import pkgutil
import sys
import time
from pathlib import Path
from typing import Any

import pynguin.cli
import pynguin.configuration
import pynguin.generator
import pytest  # noqa: F401  (Pynguin needs its own release, so load it before the project's)
from pynguin.ga.stoppingcondition import MaxTestExecutionsStoppingCondition

# Found among the pins, but Pynguin's copies must stay.
TOOLING = {"pytest", "_pytest", "pluggy", "iniconfig", "setuptools", "_distutils_hack"}
# Never reached: a limit is given only because that makes Pynguin count.
NO_LIMIT = 10**12


def yield_to_pins(pins: str) -> None:
    """Forget libraries that the project pins too, so that it imports its own releases.

    Pynguin keeps the references it holds. Some, like docstring_parser, are subjects themselves.
    """
    pinned = {module.name for module in pkgutil.iter_modules([pins])} - TOOLING
    for name in [name for name in sys.modules if name.partition(".")[0] in pinned]:
        del sys.modules[name]


def record_search(destination: Path) -> None:
    instantiate = pynguin.generator._instantiate_test_generation_strategy

    def instantiate_recorded(*args: Any) -> Any:
        algorithm = instantiate(*args)
        generate = algorithm.generate_tests

        def generate_recorded() -> Any:
            started = time.monotonic()
            suite = generate()
            conditions = algorithm.stopping_conditions
            counter = next(
                c for c in conditions if isinstance(c, MaxTestExecutionsStoppingCondition)
            )
            search = {
                "search_seconds": time.monotonic() - started,
                "executions": counter.current_value(),
                "forked": pynguin.configuration.configuration.subprocess,
                "stop_reason": "covered" if algorithm.resources_left() else "budget",
            }
            destination.write_text(json.dumps(search))
            return suite

        algorithm.generate_tests = generate_recorded
        return algorithm

    pynguin.generator._instantiate_test_generation_strategy = instantiate_recorded


if __name__ == "__main__":
    pins, *arguments = sys.argv[1:]
    yield_to_pins(pins)
    record_search(Path("search.json").resolve())
    sys.argv = ["pynguin", "--project-path", pins, "--maximum-test-executions", str(NO_LIMIT)]
    sys.argv += arguments
    sys.exit(pynguin.cli.main(sys.argv))
