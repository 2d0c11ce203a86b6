"""Differences as tests, each of which has passed on the old version and failed on the new."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from time import monotonic

from ...breeding.messages import Variant
from ...campaign.options import RunOptions
from ...common import output
from ...common.events import Observer
from ...subject.locate import LoadError, Target
from ...testcase.draft import Draft
from ...testcase.literals import snake_case
from ...testcase.write.formatting import FormattingError
from ...testcase.write.testfile import Beside
from ...upkeep.merging import laid_out_variants, with_variants
from ...upkeep.pruning import Cut, pruned
from ...upkeep.suite_file import SuiteFile
from ...verify.messages import Job, function_of
from ...verify.verification import Verification, VerificationError
from ..aim.aiming import AimedCampaign
from .results import Difference

STARTING_SECONDS = 30.0  # a limit for each version's import, and no part of the budget


def write_proofs(
    target: Target,
    differences: Sequence[Difference],
    folder: Path,
    options: RunOptions,
    observer: Observer,
    interrupt: Event,
) -> list[str]:
    """Returns the file that it wrote, if any."""
    assert target.rival is not None
    options, stem = (
        replace(options, output=folder),
        f"{output.test_file_stem(target.label)}_as_before",
    )
    path = output.choose(options.output_folder, stem, set(), options.project).path
    proven: set[str] = set()
    with suppress(LoadError, VerificationError, FormattingError):
        deadline = monotonic() + STARTING_SECONDS
        with AimedCampaign(
            options, target._replace(rival=None), observer, interrupt, deadline
        ) as new:
            verification = new.verification(path)
            file = _file_of(differences, verification, path)
            proven = file.functions.keys() - _passing(verification, file)
        with AimedCampaign(options, target.other, observer, interrupt, deadline) as old:
            proven &= _passing(old.verification(path), file)
    if proven:
        output.write_test_file(
            path, pruned(file, (Cut(n) for n in file.functions if n not in proven))
        )
    if left := len(differences) - len(proven):
        observer.notice(f"Differences in {target.module} that no written test shows: {left}.")
    return [output.shown(path)] * bool(proven)


def _file_of(
    differences: Sequence[Difference], verification: Verification, path: Path
) -> SuiteFile:
    drafts, variants = [], []
    for difference in differences:
        if isinstance(test := difference.test, Draft):
            words = (
                snake_case(word).strip("_") for word in "".join(difference.causes[:1]).split(".")
            )
            name = "_".join(["test", *filter(None, words), "is_as_before"])
            drafts.append(test._replace(name=name))
        elif isinstance(test, Variant) and test.file:
            variants.append(test)
    file = SuiteFile(
        verification.render(drafts, parametrize=False, beside=Beside(has_untraced=True)).text
    )
    formatter = verification.formatter
    return (
        with_variants(file, laid_out_variants(variants, formatter), formatter, path)
        if variants
        else file
    )


def _passing(verification: Verification, file: SuiteFile) -> set[str]:
    run = verification.trial(
        Job(file.text, {}, is_kept=True, has_authored=True), lambda: None, False
    )
    return {function_of(test) for test, failures in run.results.items() if not failures}
