"""Scores answers.json for the program in record.json by TestEval's rules, into score.json.

Coverage is coverage.py's, and paths are read from the log of the data set's own instrumented copy.
"""

import json
import random
import signal
from pathlib import Path
from statistics import mean

import coverage

SECONDS = 5
KS = (1, 2, 5)


def passes(test, function, namespace):
    """Any exception but AssertionError voids a test."""
    if f"solution.{function}" not in test:
        return False
    signal.alarm(SECONDS)
    try:
        exec(f"{test}\ntest_{function}()", {"Solution": namespace["Solution"]})
    except AssertionError:
        return True
    except BaseException:
        return False
    finally:
        signal.alarm(0)
    return True


def analyse(tests, function):
    """Lines and branches that the tests cover together, or None for a single void test."""
    meter = coverage.Coverage(data_file=None, branch=True, config_file=False, include="program.py")
    path, namespace = str(Path("program.py").resolve()), {}
    meter.start()
    exec(compile(Path(path).read_text(), path, "exec"), namespace)
    valid = all(passes(test, function, namespace) for test in tests)
    meter.stop()
    return meter._analyze(path) if valid and tests else None


def shares(tests, function):
    analysis = analyse(tests, function)
    if analysis is None:
        return 0.0, 0.0
    numbers = analysis.numbers
    branches = numbers.n_executed_branches / numbers.n_branches if numbers.n_branches else 1
    return 100 * numbers.n_executed / numbers.n_statements, 100 * branches


def at_k(tests, function, k):
    """The mean over disjoint groups of k tests, or all of them if there are fewer."""
    tests = random.Random(0).sample(tests, len(tests))
    groups = [tests[start : start + k] for start in range(0, max(len(tests) - k + 1, 1), k)]
    return [mean(each) for each in zip(*(shares(g, function) for g in groups), strict=True)]


def runs_a_line(test, function, lines):
    analysis = analyse([test], function)
    return analysis is not None and not analysis.executed.isdisjoint(lines)


def follows(test, function, record, path):
    namespace, log = {}, []
    exec(record["python_solution_instrumented"], namespace)
    namespace["log_function"] = log.append
    return passes(test, function, namespace) and "".join(path) in "".join(log)


def too_slow(number, frame):
    raise TimeoutError


def main():
    signal.signal(signal.SIGALRM, too_slow)
    record, answers = (json.loads(Path(f"{n}.json").read_text()) for n in ("record", "answers"))
    function = record["func_name"]
    valid = [test for test in answers["overall"] if analyse([test], function)]
    score = {
        "overall": shares(valid, function),
        **{f"cov@{k}": at_k(valid, function, k) for k in KS},
        "line": [runs_a_line(test, function, [int(n)]) for n, test in answers["line"].items()],
        "branch": [
            runs_a_line(each["test"], function, range(each["start"] + 1, each["end"] + 1))
            for each in answers["branch"]
        ],
        "path": [
            follows(test, function, record, path)
            for test, path in zip(answers["path"], record["sampled_paths"], strict=True)
        ],
    }
    Path("score.json").write_text(json.dumps(score))


if __name__ == "__main__":
    main()
