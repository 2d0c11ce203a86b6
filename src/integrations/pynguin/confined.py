"""The confined process: Pynguin's own command line, with the plug-in in its algorithm."""

from __future__ import annotations

import faulthandler
import os
import sys
import traceback
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ...sandbox.channel import Channel
from ...sandbox.confinement import Confinement
from . import release
from .mailbox import Mailbox

if TYPE_CHECKING:
    from pynguin.configuration import Configuration
    from pynguin.ga.algorithms.generationalgorithm import GenerationAlgorithm

# Of --budget, for Pynguin's search and its mutation analysis. It cannot be told to hurry the rest.
SEARCH_SHARE, MUTATION_SHARE = 0.6, 0.15
_ALGORITHMS = ("DYNAMOSA", "MOSA")


class Order(NamedTuple):
    arguments: list[str]
    budget: float | None
    streams: list[str]  # the files for standard output and standard error
    lent: list[str]  # the folder of covsearch's own Pynguin
    lent_to: str  # the tag of the interpreters that it works in


class Configured(NamedTuple):
    module: str
    root: str
    places: dict[str, str]
    layers: tuple[str, ...]
    kernel_enforced: bool


class Exited(NamedTuple):
    status: int
    problem: str = ""  # with how it was asked to run


class _Unusable(Exception):
    """The message names the cause, then the remedy."""


def serve(supervisor: Channel, confinement: Confinement, scratch: str, order: Order) -> None:
    for descriptor, path in enumerate(order.streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    faulthandler.enable()  # Pynguin says only that its worker has died
    status: object = 1
    problem = ""
    try:
        status = _run(supervisor, confinement, scratch, order)
    except _Unusable as error:
        problem = str(error)
    except SystemExit as stop:  # from argparse
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
    for stream in (sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError):
            if stream:
                stream.flush()
    supervisor.send(Exited(status if isinstance(status, int) else 1, problem))


def _run(supervisor: Channel, confinement: Confinement, scratch: str, order: Order) -> int:
    # An interpreter without Pynguin borrows covsearch's, if the compiled parts can work there.
    if release.is_absent() and order.lent_to == sys.implementation.cache_tag:
        sys.path.extend(order.lent)
    if problem := release.problem():
        raise _Unusable(problem)
    from pynguin import cli

    from . import containment, probes

    create_parser = cli._create_argument_parser

    def parser_with_our_settings() -> ArgumentParser:
        parser: ArgumentParser = create_parser()
        parse = parser.parse_args

        def parse_and_adapt(arguments: list[str]) -> Namespace:
            parsed = parse(arguments)
            config = parsed.config
            _check(config)
            _fit_budget(config, order.budget)
            places = containment.relocate(parsed, scratch)
            containment.contain(confinement, config, scratch)
            sandbox = confinement.layers, confinement.kernel_enforced
            supervisor.send(Configured(config.module_name, config.project_path, places, *sandbox))
            return parsed

        vars(parser)["parse_args"] = parse_and_adapt
        return parser

    cli._create_argument_parser = parser_with_our_settings
    probes.place_at_jumps()
    _plug_in(Mailbox(scratch))
    os.environ["PYNGUIN_DANGER_AWARE"] = "1"  # the danger is what confinement removes
    sys.argv = ["pynguin", *order.arguments]
    return int(cli.main(sys.argv))


def _check(config: Configuration) -> None:
    if config.algorithm.name not in _ALGORITHMS:
        raise _Unusable(
            f"The plug-in cannot seed --algorithm {config.algorithm.name}.\n"
            f"Choose {' or '.join(_ALGORITHMS)}."
        )
    if config.island.num_islands > 1:
        raise _Unusable("The plug-in cannot seed Pynguin's islands.\nLeave out --num-islands.")
    if not os.path.isdir(config.project_path):
        raise _Unusable(
            f"--project-path {config.project_path} is not a folder.\n"
            "Give the folder from which the module is imported."
        )


def _fit_budget(config: Configuration, budget: float | None) -> None:
    if budget is None:
        return
    config.stopping.maximum_search_time = max(1, int(SEARCH_SHARE * budget))
    if config.test_case_output.maximum_mutation_time < 0:
        config.test_case_output.maximum_mutation_time = max(1, int(MUTATION_SHARE * budget))


def _plug_in(mailbox: Mailbox) -> None:
    """Pynguin has no plug-in discovery. This patch survives the fork of its worker."""
    from pynguin import generator

    from .plugin import Plugin

    instantiate = generator._instantiate_test_generation_strategy

    def instantiate_with_plugin(*arguments: object) -> GenerationAlgorithm:
        algorithm = instantiate(*arguments)
        algorithm.add_search_observer(Plugin(algorithm, mailbox))
        resources_left = algorithm.resources_left
        algorithm.resources_left = lambda: resources_left() and not mailbox.is_stopped()
        return algorithm

    generator._instantiate_test_generation_strategy = instantiate_with_plugin
