"""Search for a small patch that makes failing tests pass, and print it as a unified diff."""

from __future__ import annotations

import argparse
import io
import os
import re
import sys
import tokenize
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..campaign.options import RunOptions, find_python, survey_privacy
from ..commands.compare.reporting import sides
from ..commands.repair.batch import program_of, repair_each, scores
from ..commands.repair.edits import lines_in
from ..commands.repair.effects import Effect, effects
from ..commands.repair.mending import Help, Mending, diff_lines
from ..commands.repair.oracle import Oracle, all_pass
from ..common.errors import MISSED, UsageError
from ..common.output import as_json, write_atomically, write_file
from ..common.records import read_records, read_text
from ..llm_client.options import add_model_arguments, model_options
from ..subject.locate import parse_target
from .arguments import add_common_arguments, existing_path, positive
from .text import Remarks, counted, say

REPORT_VERSION = 1
MENDING_SHARE = 0.75  # of the budget; the rest is for showing what else the patch changes
SUSPECTS_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=existing_path, metavar="FILE", help="a module, or CodeScope records as .jsonl")
    add("--tests", type=existing_path, action="append", metavar="PATH", help="its pytest tests")
    add("--apply", action="store_true", help="also change the file")
    add("--hint", default="", metavar="TEXT", help="for the model: what you suspect")
    add("--spec", default="", metavar="TEXT|FILE", help="for the model: the intended solution")
    add("--attempts", type=positive, default=3, metavar="N", help="turns of the model (default: 3)")
    add("-k", type=positive, default=1, metavar="K", help="tries for each record (default: 1)")
    add("--report", type=Path, metavar="FILE", help="write each record's outcomes as JSON")
    add_common_arguments(parser)
    add_model_arguments(parser, searches=False)


def run(namespace: argparse.Namespace, began: float) -> int:
    model = model_options(namespace)
    if (namespace.hint or namespace.spec) and not model.model:
        raise UsageError(
            "--hint and --spec are for a model.\nAdd --model NAME or --model-command CMD."
        )
    spec = read_text(Path(namespace.spec)) if os.path.isfile(namespace.spec) else namespace.spec
    helped = Help(model, namespace.hint, spec, namespace.attempts)
    options = RunOptions((), budget=namespace.budget, python=namespace.python)
    if namespace.file.endswith(".jsonl"):
        return _batch(namespace, options, helped, began)
    if not namespace.tests:
        raise UsageError("repair needs tests to go by.\nAdd --tests PATH.")
    return _one_file(Path(namespace.file), namespace, options, helped, began)


def _one_file(
    path: Path, namespace: argparse.Namespace, options: RunOptions, helped: Help, began: float
) -> int:
    remarks, project = Remarks(), str(options.project)
    survey_privacy(replace(options, targets=(str(path),), existing=tuple(namespace.tests)))
    (target,) = parse_target(os.path.abspath(path), project)
    content = path.read_bytes()
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        source = content.decode(encoding)
    except (SyntaxError, UnicodeError) as error:
        raise UsageError(f"{path} is not Python source: {error}.") from None
    python = find_python(options.python, options.project)
    roots, tests = (*target.roots, *target.members), list(map(os.path.abspath, namespace.tests))
    with closing(Oracle(python, project, path=str(path), roots=roots, tests=tests)) as oracle:
        mending = Mending(source, oracle, remarks, began + MENDING_SHARE * options.budget)
        if not mending.results:
            said = (oracle.output.strip().splitlines() or ["they took too long"])[-1]
            raise UsageError(f"No test ran: {said}.\nCheck --tests, --python and --budget.")
        if all_pass(mending.results):
            remarks.notice(f"{counted(len(mending.results), 'test')} pass already.")
            return 0
        patches = mending.patches(helped)
    if not patches:
        remarks.notice(f"None of {counted(mending.tried, 'candidate')} passes every test.")
        for line in _suspects(mending, source, path):
            remarks.notice(line)
        return MISSED
    best, *rivals = patches
    diff = "".join(diff_lines(source, best.source, os.path.relpath(path)))
    sys.stdout.buffer.write(diff.encode(encoding.removesuffix("-sig"), "replace"))
    sys.stdout.flush()
    remarks.notice(f"This patch ({best.kind}) passes all {counted(len(mending.results), 'test')}.")
    _show_effects(effects(source, best, rivals, target, options, began + options.budget), source)
    if namespace.apply:
        if path.read_bytes() != content:
            raise UsageError(f"{path} has changed meanwhile, so the patch is not applied.")
        real, mode = path.resolve(), path.stat().st_mode
        write_atomically(real, best.source.encode(encoding))
        real.chmod(mode)
        remarks.notice(f"Applied to {path}.")
    return 0


def _suspects(mending: Mending, source: str, path: Path) -> list[str]:
    if not mending.suspects:
        failed = next(result for result in mending.results if not result.passed)
        return [f"The failing tests run no line of {path}:", failed.detail.strip()]
    lines = lines_in(source)
    shown = islice(mending.suspects.items(), SUSPECTS_SHOWN)
    rows = [f"  {score:.2f}  {path}:{n}  {lines[n - 1].strip()}" for n, score in shown]
    return ["The most suspicious lines:", *rows]


def _show_effects(found: Iterable[Effect], source: str) -> None:
    notice = Remarks().notice
    for rival, differences in found:
        if rival:
            added = (x for x in diff_lines(source, rival.source) if re.match(r"\+[^+]", x))
            notice(f"Another patch passes too: {' '.join(line[1:].strip() for line in added)}")
        which = "that patch" if rival else "the present code"
        for difference in (differences or [])[: 1 if rival else None]:
            notice("\n".join([f"Against {which} (old):", sides(difference)]))
        if rival and differences == []:
            notice("No input was found that tells the two apart.")


def _batch(namespace: argparse.Namespace, options: RunOptions, helped: Help, began: float) -> int:
    remarks, python = Remarks(), find_python(options.python, options.project)
    records = list(read_records(Path(namespace.file), program_of, remarks.warning))
    for language, count in Counter(r.language for r in records if not r.is_python).items():
        remarks.notice(
            f"Skipped {counted(count, 'record')} in {language}: only Python is repaired."
        )
    records = [record for record in records if record.is_python]
    if not records:
        raise UsageError(f"{namespace.file} holds no Python record.")
    results = []
    deadline = began + options.budget
    for result in repair_each(records, python, helped, namespace.k, remarks, deadline):
        results.append(result)
        outcomes = ", ".join(f"{n} {what}" for what, n in Counter(result["outcomes"]).items())
        fixed = f"fixed in {sum(result['fixed'])} of {namespace.k}"
        verdict = "needs no repair" if result["already_passes"] else fixed
        say(f"{result['src_uid']}: {outcomes}; {verdict}")
    rows, k = list(scores(results)), namespace.k
    say(f"\n{'Difficulty':12}{'Programs':>9}{f'TOP-{k}':>9}{f'AVG-{k}':>9}{'Lines changed':>15}")
    for row in rows:
        size = "-" if row["patch_size"] is None else f"{row['patch_size']:.1f}"
        say(
            f"{row['difficulty']:12}{row['programs']:9}{row['top_k']:8.1f}%{row['avg_k']:8.1f}%{size:>15}"
        )
    if namespace.report:
        data = {"version": REPORT_VERSION, "k": k, "records": results, "scores": rows}
        write_file(namespace.report, as_json(data))
    return 0 if not rows or rows[-1]["top_k"] else MISSED
