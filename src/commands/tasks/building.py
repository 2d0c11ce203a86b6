"""One function to one task: cut out, mended if need be, tested, masked and described."""

from __future__ import annotations

import ast
import builtins
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from random import Random
from time import monotonic
from typing import NamedTuple

from ... import api
from ...api_types import Error
from ...campaign.pool import Pool
from ...common.events import Observer
from ...instrument.goals import BRANCH, Goals
from ...instrument.rewrite import goals_of
from ...llm_client.asking import Model
from ...llm_client.faults import Fault
from ...llm_client.options import ModelOptions
from ...subject.locate import Target
from ...subject.syntax import parsed
from ...testcase.read.recovery import code_blocks
from ...testcase.verbatim import names_bound, names_read
from ...testcase.write.removal import standing_alone
from ..repair.edits import body_lines, edits_at
from ..repair.oracle import Result, all_pass
from .checking import EMPTY_BODY, MODULE, SUITE_SECONDS, checker, with_body
from .finding import Candidate
from .slicing import Unusable, cut, function_in, parse

VERSION = 1
TASK_SECONDS = (5.0, 30.0)  # the least in which a task can be built, and the most that one needs
REPLY_TOKENS = 900
MAX_BUG_TRIES = 6  # of one kind
CHECKING_SECONDS = 1.5  # of a task's time, kept back from the search
_NETWORK = re.compile(
    r"\b(socket|ssl|requests|httpx|aiohttp|urllib3|smtplib|ftplib|imaplib|poplib|telnetlib|"
    r"xmlrpc|http\.client|urllib\.request|urlopen)\b"
)
# DebugBench's major kind for each of ours.
_CATEGORIES = {
    "operator": "logic",
    "condition": "logic",
    "off-by-one": "logic",
    "name": "reference",
}
_MEND = """\
This Python file must run by itself, with no other file of its project, but {problem}

```python
{source}```

Add what it lacks and change nothing in `{name}`. Reply with the whole file in one code block."""
_DESCRIBE = """\
```python
{source}```

In two or three sentences, tell a programmer what `{name}` must do. Give no code."""


class Settings(NamedTuple):
    python: str
    model: ModelOptions
    banned: Sequence[str]
    plant_bugs: bool
    seed: int
    max_executions: int | None


def build_each(
    candidates: Sequence[Candidate],
    settings: Settings,
    threads: Executor,
    jobs: int,
    deadline: float,
) -> Iterator[dict[str, object] | Unusable]:
    """In order. Each gets an even share of the time that is left when it begins."""
    begun = count()

    def built(candidate: Candidate) -> dict[str, object] | Unusable:
        left, waiting = deadline - monotonic(), len(candidates) - next(begun)
        if left < TASK_SECONDS[0] and waiting < len(candidates):
            return Unusable("the budget was spent")
        share = left * min(1, jobs / waiting)
        try:
            return build(candidate, settings, min(max(share, TASK_SECONDS[0]), TASK_SECONDS[1]))
        except Unusable as reason:
            return reason

    return threads.map(built, candidates)


def build(candidate: Candidate, settings: Settings, seconds: float) -> dict[str, object]:
    """Raises Unusable."""
    deadline, name = monotonic() + seconds, candidate.name
    source = cut(candidate.module._replace(python=settings.python), name)
    with closing(Model(settings.model, deadline)) as model:
        source, tests, coverage = _tested(candidate, source, settings, model, deadline)
        instruction = ast.get_docstring(function_in(source, name, settings.python))
        if not instruction and settings.model.model:
            instruction = _ask(model, _DESCRIBE.format(source=source, name=name))
    masked = with_body(source, name, EMPTY_BODY, settings.python)
    with checker(tests, settings.python) as check:
        if not all_pass(check(source)):
            raise Unusable("its tests do not pass steadily")
        if all_pass(check(masked)):
            raise Unusable("an empty body passes its tests")
        bugs = list(_bugs(source, name, check, settings)) if settings.plant_bugs else []
    return {
        "version": VERSION,
        "task_id": candidate.id,
        "func_name": name,
        "instruction": instruction or f"Write the body of `{name}`.",
        "prompt": masked,
        "reference": source,
        "tests": tests,
        **coverage,
        "bugs": bugs,
    }


def _ask(model: Model, prompt: str) -> str:
    with suppress(Fault):
        if answer := model.answer(prompt, REPLY_TOKENS):
            return answer
    raise Unusable(f"the model failed: {model.fault}")


def _tested(
    candidate: Candidate, source: str, settings: Settings, model: Model, deadline: float
) -> tuple[str, str, dict[str, object]]:
    rounds = settings.model.max_rounds if settings.model.model else 0
    name = candidate.name
    original = ast.dump(function_in(source, name, settings.python))
    for left in reversed(range(rounds + 1)):
        _refuse_banned(source, settings)
        try:
            _require_alone(source, candidate.module.name, settings.python)
            seconds = deadline - monotonic() - CHECKING_SECONDS
            return source, *_suite(source, name, settings, seconds)
        except Unusable as problem:
            if not left:
                raise
            reply = _ask(model, _MEND.format(problem=problem, source=source, name=name))
            mended = code_blocks(reply)[0] + "\n"
            tree = parsed(mended, settings.python)
            if tree and original in map(ast.dump, ast.walk(tree)):
                source = mended
    raise AssertionError("the last round returns or raises")


def _refuse_banned(source: str, settings: Settings) -> None:
    parts = ast.walk(parse(source, settings.python))
    imports = " ".join(ast.unparse(p) for p in parts if isinstance(p, ast.Import | ast.ImportFrom))
    if found := _NETWORK.search(imports):
        raise Unusable(f"it needs the network ({found[0]})")
    if word := next((word for word in settings.banned if word.lower() in source.lower()), None):
        raise Unusable(f"it holds the banned word {word}")


def _require_alone(source: str, module: str, python: str) -> None:
    tree, package = parse(source, python), module.partition(".")[0]
    for part in ast.walk(tree):
        if isinstance(part, ast.Import | ast.ImportFrom):
            imported = [alias.name for alias in part.names]
            homes = imported if isinstance(part, ast.Import) else [part.module or ""]
            if getattr(part, "level", 0) or package in (home.partition(".")[0] for home in homes):
                raise Unusable(f"it imports from its project: {ast.unparse(part)}")
    known = names_bound(tree, nested=True) | set(vars(builtins)) | {"__file__"}
    if (lacking := names_read(tree) - known) and "import *" not in source:
        raise Unusable(f"it lacks {', '.join(sorted(lacking))}")


def _suite(
    source: str, name: str, settings: Settings, seconds: float
) -> tuple[str, dict[str, object]]:
    """With real values only: a solution need not call what the original calls."""
    with tempfile.TemporaryDirectory(prefix="covsearch-") as folder:
        Path(folder, f"{MODULE}.py").write_text(source, encoding="utf-8")
        try:
            result = api.generate(
                f"{MODULE}.py:{name}",
                budget=max(seconds, 1),
                project=folder,
                output=".",  # beside the module, so that the tests need not look for it
                python=settings.python,
                mocks="never",
                seed=settings.seed,
                max_executions=settings.max_executions,
                jobs=1,
            )
        except Error as error:
            raise Unusable(f"it does not run: {str(error).splitlines()[0]}") from None
        file, report = result.suites[0].file, result.report["modules"][0]
        if not file:
            raise Unusable("it gives nothing that a test could check")
        tests = standing_alone(file.read_text(encoding="utf-8").partition("\n")[2])
        goals = _goals(source, folder, settings.python)
    inside = body_lines(function_in(source, name, settings.python))
    branches = sum(g.kind == BRANCH and g.counted and g.line in inside for g in goals.items)
    missed = sum(start in inside for start, _ in report["missing_branches"])
    score = report["mutation"] and report["mutation"]["score"]
    share = 100 * max(branches - missed, 0) / branches if branches else 100.0
    return tests, {
        "branches": branches,
        "branch_coverage": round(share, 1),
        "mutation_score": score,
    }


def _goals(source: str, folder: str, python: str) -> Goals:
    with suppress(SyntaxError):
        return goals_of(source)
    # Only the project's own Python can compile it.
    with closing(Pool(python, folder, Target(MODULE, (folder,)), Observer())) as pool:
        pool.start()
        loaded = pool.load(SUITE_SECONDS, lambda: None)
    assert not isinstance(loaded, list)
    return loaded.goals


def _bugs(
    source: str, name: str, check: Callable[[str], list[Result]], settings: Settings
) -> Iterator[dict[str, object]]:
    """At most one of each kind, and only those that the tests catch."""
    inside = body_lines(function_in(source, name, settings.python))
    edits = edits_at(source, inside, settings.python)
    Random(settings.seed).shuffle(edits)
    for kind, category in _CATEGORIES.items():
        for edit in [each for each in edits if each.kind == kind][:MAX_BUG_TRIES]:
            if parsed(code := edit.applied(source), settings.python) and not all_pass(check(code)):
                yield {"category": category, "kind": kind, "line": edit.line, "code": code}
                break
