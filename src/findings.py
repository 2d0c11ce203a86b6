"""Keep the crashes that the search met, as failing tests outside the output folder."""

from __future__ import annotations

import re
from pathlib import Path

from .options import RunOptions
from .report import Crash
from .search.link import Finding
from .suite import output
from .suite.verify import Verification
from .testcase.draft import Draft
from .testcase.printer import case_source
from .testcase.testfile import render_file


def keep_findings(
    module: str, findings: list[Finding], verification: Verification, options: RunOptions
) -> tuple[list[Crash], Path | None]:
    """Those that real pytest reproduces, and the file that holds them."""
    drafts = [Draft(_name(finding), finding.case, uses_files=True) for finding in findings]
    reproduced = verification.failing(drafts)
    if not reproduced:
        return [], None
    output.make_state_folder(options.state_folder)
    stem = f"{output.test_file_stem(module)}_findings"
    path = output.choose(options.state_folder / "findings", stem, set(), options.project).path
    file = render_file(module, [drafts[index] for index in reproduced], parametrize=False)
    output.write_test_file(path, file.text)
    kept = [findings[index] for index in reproduced]
    return [Crash(*finding[1:], case_source(finding.case)) for finding in kept], path


def _name(finding: Finding) -> str:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", finding.exception.rpartition(".")[2])
    return f"test_line_{finding.line}_does_not_raise_{'_'.join(words).lower() or 'an_error'}"
