"""Runs one module's replies as they were parsed, with no repair and no mutation.

    run_replies.py COVSEARCH_FOLDER MODULE, with replies.json in the working folder

It runs under the project's interpreter, confines itself as a worker does, and prints one
verdict for each reply.
"""

import json
import os
import sys
import tempfile
import types
from functools import partial
from random import Random
from typing import NamedTuple

# Loaded as a worker loads it, since the project's environment has no covsearch.
package = sys.modules["covsearch"] = types.ModuleType("covsearch")
package.__path__ = [sys.argv[1]]

from covsearch.execution.executor import MAX_FUEL, Executor  # noqa: E402
from covsearch.execution.interception import prepare_process  # noqa: E402
from covsearch.instrument.goals import ids_of  # noqa: E402
from covsearch.sandbox.confinement import confine  # noqa: E402
from covsearch.sandbox.forks import Fork  # noqa: E402
from covsearch.search.inputs.values import Values  # noqa: E402
from covsearch.search.seeds.fitting import attempts  # noqa: E402
from covsearch.subject.catalogue import Catalogue  # noqa: E402
from covsearch.subject.load import load  # noqa: E402
from covsearch.subject.locate import Target, make_importable  # noqa: E402
from covsearch.testcase.read.parser import parse_tests  # noqa: E402

HANG_SECONDS = 10  # the executor ends a slow case itself, so this is for hangs in C code


class Verdict(NamedTuple):
    reason: str
    details: str


def judge(executor, values, entry):
    """("", "") if a case of the reply runs a function of the module; else a reason and details."""
    subject = executor.subject
    try:
        names = list(vars(subject.module))
        parsed = parse_tests(entry["reply"], subject.name, names, header=entry.get("continues", ""))
    except Exception as error:
        return "the parser crashed", repr(error)
    loss = "no test case was parsed", str(parsed.error)
    for case in parsed.cases:
        subject.recorder.revive_all()
        runs = [run for _, run in attempts(case, values, partial(executor.run, fuel=MAX_FUEL))]
        if any(subject.goals.items[goal].scope for run in runs for goal in ids_of(run.mask)):
            return "", ""
        run = runs[0]
        if run.refusals:
            loss = "the sandbox refused it first", run.refusals[0].kind
        elif run.error is not None:
            loss = f"{type(run.error).__name__} before reaching the module", str(run.error)[:200]
        else:
            loss = "it ran, but called no function of the module", ""
    return loss


def judge_all(executor, entries, channel):
    executor.enter()
    values = Values(Catalogue(executor.subject), Random(0))
    for entry in entries:
        channel.send(Verdict(*judge(executor, values, entry)))


def main():
    with open("replies.json", encoding="utf-8") as file:
        entries = json.load(file)
    output = os.fdopen(os.dup(1), "w")
    scratch = tempfile.mkdtemp()
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = scratch
    guard = confine(scratch, project=os.getcwd())
    target = Target(sys.argv[2], ())
    prepare_process()
    make_importable(target)
    executor = Executor(load(target), guard, scratch)
    verdicts = []
    while len(verdicts) < len(entries):
        fork = Fork(guard).run(partial(judge_all, executor, entries[len(verdicts) :]))
        while len(verdicts) < len(entries):
            message = fork.hear(Verdict, HANG_SECONDS)
            if not isinstance(message, Verdict):
                verdicts.append(["it ended its worker", getattr(message, "traceback", "")[-400:]])
                break
            verdicts.append(message)
        fork.end()
    print(f"\nVERDICTS {json.dumps(verdicts)}", file=output, flush=True)
    os._exit(0)  # the subject's threads and exit handlers must not keep us alive


if __name__ == "__main__":
    main()
