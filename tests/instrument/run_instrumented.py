"""A script for any Python from 3.10: checks that probes leave behaviour alone.

    run_instrumented.py awkward      the same observations with and without probes
    run_instrumented.py textwrap     a standard-library module passes its own tests with probes

It loads the package under another name and with nothing installed, as a worker may have to.
"""

import importlib
import importlib.util
import io
import sys
import types
import unittest
from pathlib import Path

HERE = Path(__file__).parent
PLENTY = 10**12
NO_TESTS = 77  # the exit status when Python was installed without its `test` package

GENERICS = """
def observe[T: list[int]](x: T = [1]):
    type Pair[K] = tuple[K, K]
    class Box[V](list[V]):
        if x[0] > 0:
            size = len(x)
    return str(Pair.__value__), str(T.__bound__), Box.size, f"{x[0] == 1 and f"{x[0]}"}"
"""

package = types.ModuleType("borrowed")
package.__path__ = [str(HERE.parents[1] / "src")]
sys.modules["borrowed"] = package
instrument = importlib.import_module("borrowed.instrument.rewrite").instrument


def modes(goals, recorder):
    """Put the probes in each of their states in turn."""
    recorder.begin(PLENTY)
    yield "live"
    recorder.begin(PLENTY, tracing=True)
    yield "tracing"
    for goal in range(len(goals.items)):
        recorder.retire(goal)
    recorder.begin(PLENTY)
    yield "retired"


def compare(source):
    plain, probed = {"__name__": "sample"}, {"__name__": "sample"}
    exec(compile(source, "sample.py", "exec"), plain)
    code, goals, recorder = instrument(source, "sample.py")
    exec(code, probed)
    expected = plain["observe"]()
    for mode in modes(goals, recorder):
        seen = probed["observe"]()
        assert seen == expected, f"{mode}:\n{seen}\n{expected}"


def run_own_tests(name):
    try:
        tests = importlib.util.find_spec(f"test.test_{name}")
    except ImportError:
        tests = None
    if tests is None:
        sys.exit(NO_TESTS)
    spec = importlib.util.find_spec(name)
    code, goals, recorder = instrument(Path(spec.origin).read_text("utf-8"), spec.origin)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    exec(code, vars(module))
    for mode in modes(goals, recorder):
        suite = unittest.defaultTestLoader.loadTestsFromName(tests.name)
        output = io.StringIO()
        result = unittest.TextTestRunner(output).run(suite)
        assert result.testsRun and result.wasSuccessful(), f"{mode}:\n{output.getvalue()}"
        assert recorder.trail, "the tests did not reach the instrumented module"


if sys.argv[1] == "awkward":
    compare((HERE / "awkward.py").read_text("utf-8"))
    if sys.version_info >= (3, 12):
        compare(GENERICS)
else:
    run_own_tests(sys.argv[1])
