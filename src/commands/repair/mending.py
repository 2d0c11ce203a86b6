"""The search for a patch: small edits first, since they are free, then a model."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Iterator, Sequence
from contextlib import closing
from time import monotonic
from typing import NamedTuple

import numpy as np

from ...common.events import Observer
from ...llm_client.asking import Model
from ...llm_client.faults import Fault
from ...llm_client.options import ModelOptions
from ...subject.evidence import definitions
from ...subject.syntax import parsed
from .conversation import Conversation, failures_text, stages
from .edits import KINDS, Edit, body_lines, edits_at, lines_in
from .oracle import Oracle, Result, all_pass
from .splicing import spliced
from .watching import TIME_LIMIT, limit_after

TEST_SECONDS = 5.0  # for each test of the file as it is
FIRST_HANG_SHARE = 0.2  # of the time; with a short budget, a test gets less than that
SCREENING_TESTS = 8  # the failing ones first; an edit that passes them gets the whole suite
BATCH = 100  # edits for each start of pytest
EDITS_SHARE = 0.5  # of the time, when a model is waiting for its turn
KIND_COST = 0.08  # of suspicion: how far down the lines an edit of the next kind is put
RAISING_BONUS = 0.2  # of suspicion, for a line at which a failing test crashed
MAX_PATCHES = 3  # the best, and rivals to tell it from
MODEL = "model"


class Patch(NamedTuple):
    source: str
    kind: str
    size: int  # lines taken out or put in
    suspicion: float = 0.0


class Help(NamedTuple):
    model: ModelOptions
    hint: str = ""
    spec: str = ""
    attempts: int = 3


def diff_lines(old: str, new: str, name: str = "") -> Iterator[str]:
    for line in difflib.unified_diff(lines_in(old), lines_in(new), f"a/{name}", f"b/{name}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def suspicious_lines(results: Sequence[Result]) -> dict[int, float]:
    """Each line that a failing test runs, the most suspicious first (by Ochiai's measure)."""
    lines = sorted({line for result in results if not result.passed for line in result.lines})
    ran = np.array([np.isin(lines, result.lines) for result in results], dtype=float)
    failed = np.array([not result.passed for result in results], dtype=float)
    scores = failed @ ran / np.sqrt(failed.sum() * ran.sum(axis=0)) if lines else np.zeros(0)
    return {lines[index]: float(scores[index]) for index in np.argsort(-scores, kind="stable")}


def _rank(change: Edit | Patch) -> int:
    return KINDS.index(change.kind)


class Mending:
    """Making one runs the tests as they are."""

    def __init__(self, source: str, oracle: Oracle, observer: Observer, deadline: float) -> None:
        self._source = source
        self._oracle = oracle
        self._observer = observer
        self._deadline = deadline
        seconds = min(TEST_SECONDS, FIRST_HANG_SHARE * (deadline - monotonic()))
        seconds = seconds if oracle.swaps_code else TEST_SECONDS  # which a record's outcome means
        self.results = oracle.run(source, seconds, deadline, watched=True)
        self.suspects = suspicious_lines(self.results)
        finished = [each.seconds for each in self.results if each.outcome != TIME_LIMIT]
        self._seconds = min(TEST_SECONDS, limit_after(max(finished, default=0)))
        self.tried = 0

    def patches(self, helped: Help) -> list[Patch]:
        """Each passes every test. The best comes first."""
        share = EDITS_SHARE if helped.model.model else 1
        found = self.by_edits(monotonic() + share * (self._deadline - monotonic()))
        return found or (self.by_model(helped) if helped.model.model else [])

    def by_edits(self, deadline: float) -> list[Patch]:
        if not (tree := parsed(self._source, self._oracle.python)):
            return []
        found: list[Patch] = []
        inside = {line for _, function in definitions(tree) for line in body_lines(function)}
        lines = dict.fromkeys(self._constants(tree, inside), min(self.suspects.values(), default=0))
        raising = {each.raised_at for each in self.results if not each.passed}
        lines |= {n: score + RAISING_BONUS * (n in raising) for n, score in self.suspects.items()}
        edits = edits_at(self._source, lines, self._oracle.python)
        edits.sort(key=lambda edit: KIND_COST * _rank(edit) - lines.get(edit.line, 0))
        ordered = sorted(self.results, key=lambda each: (each.passed, each.seconds))
        tests = [each.name for each in ordered[:SCREENING_TESTS]]
        likeliest = len(KINDS)  # the rank of the likeliest kind that has passed
        while edits and monotonic() < deadline:
            batch, edits = edits[:BATCH], edits[BATCH:]
            self.tried += len(batch)
            quick = [e for e in batch if e.line in inside or not self._oracle.swaps_code]
            hopeful = self._oracle.screen(self._source, quick, tests, self._seconds, deadline)
            hopeful += [edit for edit in batch if edit not in quick]
            for edit in sorted(hopeful, key=_rank):
                is_wanted = _rank(edit) < likeliest or len(found) < MAX_PATCHES
                if is_wanted and self._passes(source := edit.applied(self._source), deadline):
                    found.append(self._patch(source, edit.kind, lines.get(edit.line, 0)))
                    likeliest = min(likeliest, _rank(edit))
            edits = [edit for edit in edits if _rank(edit) < likeliest]
        found.sort(key=lambda patch: (patch.size, _rank(patch), -patch.suspicion))
        return found[:MAX_PATCHES]

    def by_model(self, helped: Help) -> list[Patch]:
        is_program, results = not self._oracle.swaps_code, self.results
        with closing(Model(helped.model, self._deadline - TEST_SECONDS / 2)) as model:
            talk = Conversation(self._source, list(self.suspects), is_program, model)
            for news in stages(helped.hint, helped.spec, helped.attempts):
                try:
                    reply = talk.reply_to(news or failures_text(results))
                except Fault as fault:
                    self._observer.warning(f"The model gave no patch: {fault}.")
                    break
                source = spliced(self._source, reply, self._oracle.python, is_program=is_program)
                if source is not None and source != self._source:
                    self.tried += 1
                    results = self._oracle.run(source, TEST_SECONDS, self._deadline, watched=True)
                    if self._is_whole(results):
                        return [self._patch(source, MODEL)]
                    failing = sum(not each.passed for each in results)
                    self._observer.notice(f"The model's patch fails {failing} of the tests.")
                else:
                    self._observer.notice("The model's reply changes no function of the file.")
        return []

    def _passes(self, source: str, deadline: float) -> bool:
        return monotonic() < deadline and self._is_whole(
            self._oracle.run(source, self._seconds, self._deadline, until_failure=True)
        )

    def _is_whole(self, results: Sequence[Result]) -> bool:
        """A patch must not pass by making tests disappear."""
        return all_pass(results) and len(results) >= len(self.results)

    def _patch(self, source: str, kind: str, suspicion: float = 0.0) -> Patch:
        size = sum(line[0] in "+-" for line in list(diff_lines(self._source, source))[2:])
        return Patch(source, kind, size, suspicion)

    def _constants(self, tree: ast.Module, inside: set[int]) -> Iterator[int]:
        """Lines that run at import, which no test's coverage shows, and that suspects rely on."""
        lines = lines_in(self._source)
        text = "".join(lines[line - 1] for line in self.suspects if 0 < line <= len(lines))
        for node in ast.walk(tree):
            targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
            is_named = isinstance(targets[0], ast.Name) and targets[0].id in text
            if isinstance(node, ast.stmt) and is_named and node.lineno not in inside:
                yield from range(node.lineno, (node.end_lineno or 0) + 1)
