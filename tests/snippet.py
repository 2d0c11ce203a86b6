"""Generates tests for a snippet of source inside pytest's own process, and checks the result.

Only for harmless snippets. The audit hook refuses what it does in a worker, but the kernel does
not, and the clock is not pinned. The text is printed and never run: whatever is about confinement,
clocks or pytest belongs in a test that uses the `project` fixture.
"""

from __future__ import annotations

import gc
import os
import random
import signal
import sys
import tempfile
import textwrap
import threading
import time
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from unittest.mock import patch

from covsearch.campaign.archive import Archive
from covsearch.execution.executor import Executor
from covsearch.execution.interception import prepare_process
from covsearch.instrument.dependence import controllers
from covsearch.instrument.goals import ids_of
from covsearch.sandbox.audit import Auditor
from covsearch.sandbox.confinement import Confinement
from covsearch.sandbox.secrets import Secrets
from covsearch.sandbox.shared_memory import StandIns
from covsearch.sandbox.warden import Ledger
from covsearch.search.adapters.fixtures import on_offer
from covsearch.search.adapters.frameworks import frameworks
from covsearch.search.island import Island
from covsearch.search.link import HIGHEST_RUNG, Inbox, SearchSettings
from covsearch.subject.catalogue import Catalogue
from covsearch.subject.conftests import conftests_for
from covsearch.subject.load import load
from covsearch.subject.locate import Target
from covsearch.subject.neighbours import load_neighbours
from covsearch.suite.finish import Finish
from covsearch.suite.score import Score
from covsearch.testcase.nodes import STAND_INS
from covsearch.testcase.read.parser import parse_tests
from covsearch.testcase.write.testfile import render_file

MODULE = "subject"
HUNTING_TURNS = 4000
PATIENCE = 120  # seconds; executions bound the work, and only a hang takes this long


@dataclass
class Written:
    text: str
    coverage: float  # of lines and branches, by the tests that the text holds
    score: Score | None
    drafts: list
    findings: list
    hindrances: list


def expect(
    source,
    *,
    covered=None,
    has=(),
    lacks=(),
    within=1500,
    start=None,
    mocks="any",
    without=(),
    mutate=False,
    authored=False,
    normal_use=False,
    files=None,
    module=MODULE,
    objects=(),
    examples=(),
) -> Written:
    """Search for `within` executions, then draft. `covered` says whether that covers all of the
    snippet, and its text `has` and `lacks` those strings.

    With `start`, cases or their source, there is no search: those tests are what is shrunk,
    checked and named, as if the search had made them unless `authored`, and `normal_use` adds
    the tests of that. `files` are the rest of the project, by path, in which the snippet is
    `module`. `objects` and `examples` come from other modules' tests.
    """
    without = (*without, "search") if start else tuple(without)
    settings = SearchSettings(1, HIGHEST_RUNG[mocks], within, without=without, wants_clean=True)
    normal_use = normal_use or {"search", "harvest"}.isdisjoint(without)
    with loaded(source, files, module) as (catalogue, executor):
        options = start, mutate, authored, normal_use, Inbox(objects=objects, examples=examples)
        written = _generate(catalogue, executor, settings, *options)
    if covered is not None:
        assert (written.coverage == 100) == covered, f"{written.coverage}%\n{written.text}"
    for part in has:
        assert part in written.text, written.text
    for part in lacks:
        assert part not in written.text, written.text
    return written


def _generate(catalogue, executor, settings, start, mutate, authored, normal_use, inbox):
    subject = catalogue.subject
    cases = start or ()
    if isinstance(start, str):
        cases = parse_tests(textwrap.dedent(start), MODULE, vars(subject.module)).cases
    link = _Link(executor, inbox._replace(starts=tuple(cases)))
    Island(catalogue, executor, settings, controllers(subject.goals), link).run()
    may_stub = settings.highest_rung >= STAND_INS
    finish, deadline = (
        Finish(catalogue, executor, link, cases if authored else (), may_stub),
        time.monotonic() + PATIENCE,
    )
    choices = finish.choose(link.archive.discoveries(), (), False, PATIENCE * normal_use)
    list(finish.draft(choices, deadline, False))
    findings = list(finish.findings(link.archive.findings(), deadline))
    scores = list(finish.strengthen(None, (), deadline, HUNTING_TURNS)) if mutate else []
    drafts = finish.suite()
    assert len({repr((draft.case, draft.checks)) for draft in drafts}) == len(drafts), "twin tests"
    reached = {goal for draft in drafts for goal in ids_of(executor.covered_by(draft.case))}
    coverage = Archive(subject.goals, subject.covered_at_import).coverage_with(reached)
    text = render_file(subject.name, drafts).text
    return Written(
        text, coverage, scores[-1] if scores else None, drafts, findings, link.hindrances
    )


class _Link:
    """All the run that there is around the island and the finisher."""

    def __init__(self, executor, inbox):
        self.archive = Archive(executor.subject.goals, executor.subject.covered_at_import)
        self.found, self.confirm = self.archive.add, executor.covered_by
        self.crashed = self.archive.add_finding
        self.hindrances = []
        self.hindered = self.hindrances.append
        self._inboxes = [inbox]

    def exchange(self, progress):
        return self._inboxes.pop() if self._inboxes else Inbox()

    def _ignore(self, *news):
        pass

    beat = starting = tried = frontier = plateau = _ignore


@contextmanager
def loaded(source, files=None, module=MODULE):
    """What a worker does as it starts, and then all of that undone."""
    with tempfile.TemporaryDirectory() as folder, _process_restored():
        root, scratch = Path(folder).resolve() / "project", Path(folder).resolve() / "scratch"
        for made in (root, scratch / "tmp"):
            made.mkdir(parents=True)
        for path, text in {f"{module.replace('.', '/')}.py": source, **(files or {})}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(textwrap.dedent(text).lstrip("\n"))
        os.chdir(root)
        os.environ.clear()
        os.environ.update(PATH=os.defpath, HOME=str(scratch), TMPDIR=str(scratch / "tmp"))
        sys.path.insert(0, str(root))
        prepare_process()
        conftests = conftests_for(module, root, root / "tests")
        try:
            with _audited(str(scratch), str(root)) as confinement:
                subject = load(Target(module, (str(root),), conftests=conftests))
                load_neighbours(subject)
                on_offer(catalogue := Catalogue(subject))
                frameworks(catalogue)
                executor = Executor(subject, confinement, str(scratch))
                executor.enter()
                yield catalogue, executor
        finally:
            for name in [n for n in sys.modules if n.partition(".")[0] == module.partition(".")[0]]:
                del sys.modules[name]


@contextmanager
def _process_restored():
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(patch.dict(os.environ))
        for owner, names in (
            (sys, "argv unraisablehook dont_write_bytecode"),
            (threading, "excepthook"),
            (tempfile, "tempdir"),
            (time, "sleep"),
            (SourceFileLoader, "exec_module"),
            (os, " ".join(name for name, value in vars(os).items() if callable(value))),
        ):
            for name in names.split():
                stack.callback(setattr, owner, name, getattr(owner, name))
        stack.enter_context(patch.object(sys, "path", sys.path[:]))
        stack.callback(os.chdir, os.getcwd())
        stack.callback(random.setstate, random.getstate())
        stack.callback(gc.set_threshold, *gc.get_threshold())
        stack.callback(gc.unfreeze)
        stack.callback(signal.signal, signal.SIGALRM, signal.getsignal(signal.SIGALRM))
        stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        sys.dont_write_bytecode = True
        yield


_hooks = []


def _audit(event, arguments):
    """An audit hook can never be removed, so this one passes events to those that are on."""
    for hook in _hooks:
        hook(event, arguments)


sys.addaudithook(_audit)


@contextmanager
def _audited(scratch, project):
    auditor = Auditor(scratch, Secrets(scratch, project), warden=False, metadata=True)
    with patch.object(sys, "addaudithook", _hooks.append):
        auditor.install()
    try:
        yield Confinement(("audit",), auditor, Ledger(), None, StandIns(scratch))
    finally:
        _hooks.clear()
