"""Keep the faults that the search met, as failing tests outside the output folder."""

from __future__ import annotations

from pathlib import Path

from ..campaign.options import RunOptions
from ..common import output
from ..search.link import DOCTEST, HANG, LAW, Finding
from ..testcase.draft import Draft
from ..testcase.literals import snake_case
from ..testcase.write.removal import standing_alone
from ..verify.verification import Verification
from .report import Crash


def keep_findings(
    module: str, findings: list[Finding], verification: Verification, options: RunOptions
) -> tuple[list[Crash], Path | None]:
    """Hangs and whatever real pytest reproduces, and the file that holds them."""
    failing = [finding for finding in findings if finding.kind != HANG]
    kept = [failing[index] for index in verification.failing(list(map(_draft, failing)))]
    kept += [finding for finding in findings if finding.kind == HANG]
    kept.sort(key=lambda finding: (not finding.is_likely, finding.line))
    stem = f"{output.test_file_stem(module)}_findings"
    path = output.choose(options.state_folder / "findings", stem, set(), options.project).path
    if not kept:
        return [], None
    output.make_state_folder(options.state_folder)
    output.write_test_file(path, _source(verification, kept))
    return [
        Crash(*f[1:4], standing_alone(_source(verification, [f])), f.kind, f.traceback, f.is_likely)
        for f in kept
    ], path


def _source(verification: Verification, findings: list[Finding]) -> str:
    return verification.render(list(map(_draft, findings)), parametrize=False).text


def _draft(finding: Finding) -> Draft:
    raises = f"does_not_raise_{snake_case(finding.exception)}"
    law = f"{snake_case(finding.exception)}_is_right"
    claim = {HANG: "loop_ends", DOCTEST: "docstring_is_right", LAW: law}.get(finding.kind, raises)
    return Draft(
        f"test_line_{finding.line}_{claim}",
        finding.case,
        (finding.check,) if finding.check else (),
        skipped="it never ends" if finding.kind == HANG else "",
    )
