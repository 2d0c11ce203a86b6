"""A module's failing tests, in a file of their own that pytest can run where it stands."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..campaign.campaign import Campaign
from ..common import output
from ..testcase.literals import quoted
from ..testcase.verbatim import names_bound
from ..testcase.write.formatting import Formatter, FormattingError
from ..testcase.write.guard import BORROWING_MODULE, protected
from ..upkeep.doubts import bare, claim_in
from ..upkeep.joining import clashes
from ..upkeep.merging import merged
from ..upkeep.pruning import Cut, pruned
from ..upkeep.suite_file import Function, SuiteFile, is_autouse
from ..verify.opening import opening_for

_BORROWING = re.compile(r"""(?<=module_at\()\s*__file__,\s*(["'])(.+?)\1""")
_LENDER = "_conftest_above"  # a conftest.py that the suite can see, and this file cannot


class FindingsFile:
    """It is also the only record of them: a test that has a claim is tried again by each run."""

    def __init__(self, campaign: Campaign, home: Path, formatter: Formatter) -> None:
        """`home` is the path of the module's suite, in which the tests were run."""
        options = self._options = campaign.options
        self._campaign, self._home, self._formatter = campaign, home.parent, formatter
        self._folder = options.project / options.state_folder.name / "findings"
        stem = f"{output.test_file_stem(campaign.target.label)}_findings"
        self._path = output.choose(
            options.state_folder / "findings", stem, set(), options.project
        ).path

    def read(self) -> str:
        """The tests that have a claim, if any, as they would stand in the suite."""
        text = output.read_test_file(self._path)
        file = SuiteFile(bare(text) if text else "")
        idle = [Cut(name) for name in file.functions if not claim_in(file, name)]
        if len(idle) == len(file.functions):
            return ""
        lent = (each for each in file.tree.body if _LENDER in file.source(each))
        spans = {n for each in lent for n in range(each.lineno, (each.end_lineno or 0) + 1)}
        file = SuiteFile("\n".join(x for n, x in enumerate(file.lines, 1) if n not in spans))
        return _moved(pruned(file, idle), self._folder, self._home)

    def write(self, texts: Sequence[str]) -> tuple[list[str], Path | None]:
        """Each text has one test. Returns their names in the file, and its path if it has any."""
        module = self._campaign.target.module
        file, names = SuiteFile(f'"""Tests that fail on {module}."""\n'), list[str]()
        for text in texts:
            before = file
            with suppress(FormattingError, SyntaxError):
                file = self._joined(file, SuiteFile(text))
            names.append("".join(file.functions.keys() - before.functions.keys()))
        if not file.functions:
            self._path.unlink(missing_ok=True)
            return names, None
        body = _moved(file.text.partition("\n")[2], self._home, self._folder)
        opening = opening_for(self._campaign.target, self._folder, str(self._options.project))
        lent = "".join(f"{line}\n" for line in self._lent(file))
        text = protected(f"{body}\n\n{lent}", module, opening, self._campaign.loaded.isolation)
        output.make_state_folder(self._options.state_folder)
        output.write_test_file(self._path, self._formatter.format(f"{file.lines[0]}\n\n{text}"))
        return names, self._path

    def _joined(self, file: SuiteFile, new: SuiteFile) -> SuiteFile:
        """Most come from one reply, and need none of the slow work of renaming."""
        known = set(map(file.source, file.tree.body))
        fresh = [each for each in new.tree.body if new.source(each) not in known]
        imports = [each for each in fresh if isinstance(each, ast.Import | ast.ImportFrom)]
        others = [each for each in fresh if each not in imports]
        if clashes(file, new) or any(
            names_bound(each) & file.definitions.keys() for each in others
        ):
            return merged(file, new, self._formatter, is_alone=True)
        rest = ("\n".join(new.lines[new.start_of(each) - 1 : each.end_lineno]) for each in others)
        return SuiteFile(
            "\n".join([file.lines[0], *map(new.source, imports), *file.lines[1:], *rest])
        )

    def _lent(self, file: SuiteFile) -> Iterator[str]:
        """The fixtures that the suite's folder has from above, if the tests need any."""
        folders = [
            each for each in (self._home, *self._home.parents) if each not in self._folder.parents
        ]
        for number, folder in enumerate(reversed(folders)):
            fixtures = _fixtures_in(folder / "conftest.py")
            names = [each.name for each in fixtures if each.name not in file.definitions]
            if any(map(is_autouse, fixtures)) or not file.names_read.isdisjoint(names):
                lender, path = f"{_LENDER}_{number}", folder / "conftest.py"
                yield f"from {BORROWING_MODULE} import module_at"
                way = quoted(os.path.relpath(path, self._folder))
                yield f"{lender} = module_at(__file__, {way})"
                yield from (f"{name} = {lender}.{name}" for name in names)


def _fixtures_in(path: Path) -> list[Function]:
    with suppress(OSError, SyntaxError, ValueError):
        functions = (
            each for each in ast.parse(path.read_bytes()).body if isinstance(each, Function)
        )
        return [f for f in functions if any("fixture" in ast.unparse(d) for d in f.decorator_list)]
    return []


def _moved(text: str, origin: Path, destination: Path) -> str:
    """What it borrows is named from where the file stands."""

    def renamed(found: re.Match[str]) -> str:
        return f"__file__, {quoted(os.path.relpath(origin / found[2], destination))}"

    return _BORROWING.sub(renamed, text)
