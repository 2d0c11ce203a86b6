"""Write Hypothesis strategies and property tests, generalised from inputs that worked."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from ..commands.strategies.results import StrategiesResult
from ..commands.strategies.run import write_strategies
from ..common.errors import INTERRUPTED, MISSED
from ..common.output import as_json, write_file
from . import generate
from .terminal import terminal
from .text import counted

REPORT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    generate.add_target_arguments(parser)
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="also write the results as JSON"
    )
    # A strategy draws arguments, and cannot patch anything.
    parser.set_defaults(mocks="never")


def run(namespace: argparse.Namespace, began: float) -> int:
    options = generate.target_options(namespace)
    results, status = [], 0
    with terminal() as (display, interrupt):
        for result in write_strategies(options, display, interrupt, began):
            results.append(result)
            display.say_each(_summary(result))
            status |= display.verdict(result.unverified, options)
        if namespace.report and results:
            report = {"version": REPORT_VERSION, "modules": list(map(asdict, results))}
            write_file(namespace.report, as_json(report))
    if interrupt.is_set():
        return INTERRUPTED
    return status if any(result.strategies_file for result in results) else MISSED


def _summary(result: StrategiesResult) -> Iterator[tuple[str, str]]:
    from ..common.output import shown

    done = [each for each in result.callables if each.strategies]
    total = counted(len(result.callables), "callable")
    if result.callables:
        yield (
            f"{result.module}: strategies for {len(done)} of {total}, in {result.seconds:.1f} s",
            "bold",
        )
    else:
        yield f"{result.module} has no public callable that takes an argument.", "yellow"
    width = max((len(each.name) for each in result.callables), default=0)
    for each in result.callables:
        if each.accepted is None:
            yield f"  {each.name:{width}}  no strategy: {each.note}", "dim"
        else:
            tests = counted(len(each.tests), "test") if each.tests else f"no test: {each.note}"
            yield f"  {each.name:{width}}  {each.accepted:.0%} of draws accepted, {tests}", ""
    if result.strategies_file:
        yield f"Strategies: {shown(result.strategies_file)}", "green"
    if result.tests_file:
        seeds = counted(result.seeds, "Hypothesis seed")
        how = "not verified" if result.unverified else f"passed on {seeds}"
        yield f"Tests: {shown(result.tests_file)}, {how}", "green"
    if result.laws_file:
        yield f"The model's laws that stood: {shown(result.laws_file)}", "green"
    for finding in result.findings:
        yield (
            f"Finding: the model expects `{finding.property}` of {finding.callable}, "
            f"which is false for {finding.arguments}",
            "yellow",
        )
    if result.findings_file:
        yield f"Findings, as failing tests: {shown(result.findings_file)}", "yellow"
