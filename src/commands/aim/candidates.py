"""A failing test from a bug report in prose, by rounds: ask, run, and tell what came of it."""

from __future__ import annotations

import ast
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import NamedTuple

from ...campaign.options import RunOptions
from ...common import output
from ...common.errors import UsageError
from ...common.events import Observer
from ...common.output import shown
from ...llm_client.asking import Model
from ...llm_client.tokens import CHARACTERS_PER_TOKEN
from ...llm_seed.account import BUG, MISTAKE, verdicts_in
from ...llm_seed.prompts import fenced
from ...subject.evidence import definitions
from ...subject.locate import parse_target
from ...testcase import verbatim
from ...testcase.read.recovery import code_blocks, statements
from ...testcase.write.guard import protected
from ...testcase.write.removal import without_protection
from ...upkeep.doubts import is_broken
from ...verify.messages import Job
from ...verify.opening import opening_for
from ...verify.verification import Verification
from .aiming import AimedCampaign
from .frames import Sources

ASKING_SHARE = 0.75  # of the budget; the rest is for running the candidates
SHORT_REPLY_TOKENS, REPLY_TOKENS = 400, 2500  # with a small window, and with a large one
SAMPLES = 10  # of a model with a small window, whose best guess is seldom right
SURE_SCORE = 4  # of a file: the report names one of its definitions as code
INDEX_SHARE = 0.5  # of a prompt, for the list of the project's files
REPORT_SHARE, FEEDBACK_SHARE = 0.25, 0.25  # likewise
_ENDINGS = {"passing": "It passes.", "failing": "It fails: ", "broken": "It cannot run: "}
_LIBRARY = sys.stdlib_module_names
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_WHERE = """\
These are the files of a Python project, with what each defines:
{index}

A user has reported this bug:
{report}

Which one file most likely has the fault? Reply with its path alone."""
_NEXT = """\
If a test fails for the reported bug and for nothing else, reply with the line `BUG test_name`, \
for the best one. Otherwise say `MISTAKE test_name` of each that fails, think again about what the \
bug needs in order to show, and write other tests in one Python code block."""


class Candidate(NamedTuple):
    name: str
    text: str
    failure: str
    alike: int = 1  # candidates that fail the same way


class Sampling(NamedTuple):
    file: Path | None
    ranked: list[Candidate]
    counts: Counter[str]  # of tests: "written", "passing", "broken" and "failing"
    unverified: str


def suspect(
    report: str, sources: Sources, ask: Callable[[str], str], tokens: int
) -> tuple[str, list[str]]:
    """The file that the report is about, and the definitions there that it names."""
    words = set(re.findall(r"\w+", report))
    as_code = set(re.findall(r"\w+(?=[(`])|(?<=[`.])\w+|\w+_\w+", report))
    scored: list[tuple[int, str, list[str]]] = []
    for path in sources.files:
        scopes = [scope for scope, _ in definitions(sources.read(path)[1]) if "<" not in scope]
        weights = {
            scope: sum(1 + 3 * (part in as_code) for part in scope.split(".") if part in words)
            for scope in scopes
        }
        named = sorted(filter(weights.get, scopes), key=lambda scope: -weights[scope])
        score = sum(weights[scope] for scope in named[:2]) + 3 * (Path(path).stem in words)
        scored.append((score, path, named + [each for each in scopes if each not in named]))
    scored.sort(key=lambda each: -each[0])
    is_clear = not scored[1:] or scored[0][0] >= max(SURE_SCORE, scored[1][0] + 1)
    if not is_clear:
        room = INDEX_SHARE * tokens * CHARACTERS_PER_TOKEN
        lines = (f"{shown(Path(p))}: {' '.join(scopes)}" for _, p, scopes in scored if scopes)
        index = "\n".join(line[: max(int(room / len(scored)), 120)] for line in lines)[: int(room)]
        said = ask(_WHERE.format(index=index, report=report))
        for _, path, scopes in sorted(scored, key=lambda each: -len(each[1])):
            if shown(Path(path)) in said:
                return path, scopes
    if not scored or (scored[1:] and not scored[0][0]):
        raise UsageError(
            "The report names no function, class or module of this project.\n"
            "Run covsearch from the project's root, or name the code with --source."
        )
    return scored[0][1:]


def sample(
    report: str,
    sources: Sources,
    count: int | None,
    options: RunOptions,
    observer: Observer,
    interrupt: Event,
    began: float,
) -> Sampling:
    """`count` is the number of first replies."""
    deadline, is_large = began + options.budget, bool(options.model.whole_tokens)
    tokens = options.model.whole_tokens or options.model.context_tokens
    digest = zlib.crc32(report.encode(errors="replace"))  # so each report keeps its own file
    report = report[: int(REPORT_SHARE * tokens * CHARACTERS_PER_TOKEN)]
    with closing(Model(options.model, began + ASKING_SHARE * options.budget)) as model:

        def ask(prompt: str, count: int = 1) -> list[str]:
            return model.answers([prompt] * count, REPLY_TOKENS if is_large else SHORT_REPLY_TOKENS)

        path, scopes = suspect(report, sources, lambda prompt: "".join(ask(prompt)), tokens)
        (target,) = parse_target(path, str(options.project))
        with AimedCampaign(options, target, observer, interrupt, deadline) as campaign:
            stem = f"{output.test_file_stem(campaign.target.label)}_report_{digest:08x}"
            file = output.choose(options.output_folder, stem, set(), options.project).path
            trials, briefing = _Trials(campaign, file), campaign.briefing()
            opening = briefing.for_report(report, scopes, int((1 - FEEDBACK_SHARE) * tokens))
            replies = ask(opening, count or (1 if is_large else SAMPLES))
            for _ in range(options.model.max_rounds):
                if trials.take(replies) or not replies or campaign.is_interrupted():
                    break
                told = [*trials.account, *briefing.asked_for("\n".join(replies))]
                latest = "\n\n".join(told)[-int(FEEDBACK_SHARE * tokens * CHARACTERS_PER_TOKEN) :]
                replies = ask(f"{opening}\n\nYour tests so far:\n\n{latest}\n\n{_NEXT}")
            else:
                trials.take(replies)
        if model.fault:
            observer.warning(f"Some replies did not come: {model.fault}.")
    ranked = _ranked(trials.failing, report)
    if ranked:
        output.write_test_file(file, ranked[0].text)
    return Sampling(file if ranked else None, ranked, trials.counts, trials.unverified)


class _Trials:
    """Runs each test that a model writes, once, as a file of its own."""

    def __init__(self, campaign: AimedCampaign, file: Path) -> None:
        self.counts: Counter[str] = Counter()
        self.failing: list[Candidate] = []  # less those that their author has withdrawn
        self.account: list[str] = []  # each test, and what came of it
        self._campaign, self._verification = campaign, campaign.verification(file)
        self._opening = opening_for(campaign.target, file.parent, str(campaign.options.project))
        self._seen: set[str] = set()

    @property
    def unverified(self) -> str:
        return self._verification.bare_because

    def take(self, replies: Sequence[str]) -> bool:
        """Returns whether they uphold a failing test."""
        campaign, module = self._campaign, self._campaign.target.module
        for name, verdict, _ in (each for reply in replies for each in verdicts_in(reply)):
            if verdict == MISTAKE:
                self.failing = [each for each in self.failing if each.name != name]
            elif verdict == BUG and (same := [each for each in self.failing if each.name == name]):
                self.failing = same[-1:]
                return True
        tests = Counter(
            t for reply in replies for t in _tests_in(reply, module, campaign.loaded.names)
        )
        for (name, source), copies in tests.most_common():
            is_late = campaign.budget.left < 0 or campaign.is_interrupted()
            if source in self._seen or (self.failing and is_late):
                continue
            self._seen.add(source)
            whole = protected(source, module, self._opening, campaign.loaded.isolation)
            text = self._verification.formatter.format(whole)
            kind, failure = _run(self._verification, text)
            self.counts.update({"written": copies, kind: copies})
            self.failing += [Candidate(name, text, failure, copies)] * (kind == "failing")
            self.account.append(f"{fenced(source)}\n{_ENDINGS[kind]}{failure}")
        return False


def _tests_in(reply: str, module: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """The name and a file for each test of the reply, with the imports that the model left out."""
    body = [each for block in code_blocks(reply) for each in statements(block)]
    tests = [each for each in body if isinstance(each, _FUNCTIONS) and each.name.startswith("test")]
    kinds = (ast.Import, ast.ImportFrom, ast.ClassDef, *_FUNCTIONS)
    # A copy of the module's own code would hide the bug, or plant another.
    own = [each for each in body if isinstance(each, kinds) and getattr(each, "name", "") in names]
    rest = [each for each in body if each not in tests and each not in own]
    loose = [each for each in rest if not isinstance(each, kinds)]
    if not tests and loose:
        wrapper = ast.parse("def test_reported_bug(): pass").body[0]
        vars(wrapper)["body"] = loose
        tests, loose = [wrapper], []  # type: ignore[list-item]
    setup = [s for s in rest if isinstance(s, kinds) or (s in loose and isinstance(s, ast.Assign))]
    setup = [s for s in setup if not _is_misimport(s, module, names)]
    for test in tests:
        tree = ast.Module([*setup, test], [])
        free = sorted(verbatim.names_read(tree) - verbatim.names_bound(tree, nested=True))
        top = module.partition(".")[0]
        lines = [f"import {name}" for name in free if name == "pytest" or name in _LIBRARY]
        lines += [f"import {module}"] * (top in free and top not in names)
        lines += [f"from {module} import {n}" for n in free if n in names and n not in _LIBRARY]
        imports = [s for s in setup if isinstance(s, ast.Import | ast.ImportFrom)]
        others = [each for each in (*setup, test) if each not in imports]
        yield test.name, "\n".join([*lines, *map(ast.unparse, imports + others)]) + "\n"


def _is_misimport(statement: ast.stmt, module: str, names: Collection[str]) -> bool:
    """Models often guess the module's name. Without the import, the right one is added."""
    if not isinstance(statement, ast.ImportFrom):
        return False
    home = (statement.module or "").partition(".")[0]
    is_known = home in (*_LIBRARY, "pytest", module.partition(".")[0])
    return not is_known and all(alias.name in names for alias in statement.names)


def _run(verification: Verification, text: str) -> tuple[str, str]:
    """Whether it is passing, failing or broken, and how."""
    run = verification.trial(Job(text, {}, is_kept=True, has_authored=True), lambda: None, False)
    failures = [*run.unloaded, *(each for found in run.results.values() for each in found)]
    if run.broken or not (run.results or failures):
        return "broken", run.broken or "pytest finds no test"
    if not failures:
        return "passing", ""
    first, said = failures[0], failures[0].reason
    if first.at and said.startswith("AssertionError"):
        said = f"{said.removesuffix(': ')}, at `{text.splitlines()[first.at - 1].strip()}`"
    return "broken" if any(map(is_broken, failures)) else "failing", " ".join(said.split())


def _ranked(candidates: list[Candidate], report: str) -> list[Candidate]:
    """The best of each cluster: by agreement with the report, then its size, then brevity."""
    words = set(re.findall(r"\w+", report))

    def agreement(candidate: Candidate) -> tuple[bool, float]:
        exception = candidate.failure.partition(":")[0]
        parts = ast.walk(ast.parse(without_protection(candidate.text)))
        values = [str(p.value) for p in parts if isinstance(p, ast.Constant)]
        quoted = sum(value in words or (len(value) > 1 and value in report) for value in values)
        return exception in words, round(quoted / len(values), 1) if values else 0.0

    clusters: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        key = re.sub(r"""\d+|(['"]).*?\1""", "", candidate.failure)
        clusters.setdefault(key, []).append(candidate)
    best = [
        max(members, key=lambda c: (agreement(c), -len(c.text)))._replace(
            alike=sum(member.alike for member in members)
        )
        for members in clusters.values()
    ]
    return sorted(best, key=lambda c: (agreement(c), c.alike, -len(c.text)), reverse=True)
