"""What people and models have written: their tests' inputs, and a model's laws."""

from __future__ import annotations

import tokenize
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from ...campaign.campaign import Campaign
from ...common import output
from ...generation.nurseries import attacked, brood_of, order_for
from ...generation.owners_files import test_files
from ...testcase.nodes import Node
from ...testcase.read.parser import parse_tests
from ...testcase.write.formatting import FormattingError
from ...testcase.write.guard import protected
from ...upkeep.laws import as_tables, laws_in, only_laws, without_deadlines
from ...upkeep.pruning import Cut, pruned
from ...upkeep.reply_file import ReplyFile
from ...upkeep.suite_file import SuiteFile
from ...verify.messages import Job
from ...verify.opening import opening_for
from ...verify.verification import Verification
from .results import FalseProperty

READING_SHARE, SCORING_SHARE = 0.05, 0.25  # of the module's time
TEST_FOLDERS = ("tests", "test")


def authored_cases(campaign: Campaign) -> Iterator[Node]:
    """Of the module's written suite, and of the project's tests that name the module."""
    options, module = campaign.options, campaign.target.module
    suite = output.choose_for(module, options.output_folder, {}, options.project).path
    deadline = monotonic() + READING_SHARE * campaign.budget.share
    for path in (*test_files(options, options.existing or TEST_FOLDERS), suite):
        with suppress(OSError, SyntaxError, UnicodeError), tokenize.open(path) as file:
            if monotonic() < deadline and module.rpartition(".")[2] in (text := file.read()):
                yield from parse_tests(text, module, campaign.loaded.names, deadline=deadline).cases


class Laws(NamedTuple):
    text: str = ""  # of the file of those that stand
    broken: tuple[FalseProperty, ...] = ()
    counterexamples: str = ""  # a file of failing tests, for the findings' folder


def tried_laws(
    campaign: Campaign, verification: Verification, reply: str, home: Path, tick: Callable[[], None]
) -> Laws:
    """A law stands if the attack did not break it, a mutant does, and real pytest passes it."""
    module, project = campaign.target.module, campaign.options.project

    def file_of(file: SuiteFile, tests: list[str], folder: Path) -> str:
        rest = pruned(file, (Cut(name) for name in file.functions if name not in tests))
        whole = ReplyFile(rest, module).completed(campaign.loaded.names, ()).text
        opening = opening_for(campaign.target, folder, str(project))
        text = protected(whole, module, opening, campaign.loaded.isolation)
        return verification.formatter.format(f'"""Laws of {module}."""\n\n{text}') if tests else ""

    with suppress(FormattingError, SyntaxError):
        file = ReplyFile(reply, module).completed(campaign.loaded.names, ())
        if not laws_in(file):
            return Laws()
        file = SuiteFile(only_laws(file))
        attacks = attacked(campaign, home, file.text)
        held = [each.test for each in attacks if each.rows and not each.breaking]
        tables = file_of(as_tables(file, attacks), held, home.parent)
        order = order_for(campaign, home, tables, SCORING_SHARE * campaign.budget.share)
        killing = brood_of(campaign, order._replace(leaning=held, breeds=False)).credited
        standing, drawn = [name for name in held if name in killing], without_deadlines(file)
        if text := file_of(drawn, standing, home.parent):
            results = verification.trial(Job(text, {}), tick).results
            text = file_of(
                drawn, [name for name in standing if results.get(name) == []], home.parent
            )
        broken = [each._replace(rows=()) for each in attacks if each.breaking]
        said = (", ".join(map("{}={}".format, each.columns, each.breaking)) for each in broken)
        names = [each.test for each in broken]
        failing = file_of(
            as_tables(file, broken), names, campaign.options.state_folder / "findings"
        )
        return Laws(text, tuple(map(FalseProperty, [module] * len(names), names, said)), failing)
    return Laws()
