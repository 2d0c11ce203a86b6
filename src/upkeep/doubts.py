"""An authored test that fails, cut down to what fails. Either it or the code is wrong."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..testcase.tables import tables_of
from ..testcase.verbatim import first_line, names_bound
from ..testcase.write.formatting import without_unused_imports
from ..testcase.write.guard import REFUSAL, is_protection
from ..verify.messages import Failure, owner_of
from . import record
from .editing import Edit, applied, inserting
from .pruning import Cut, cut_of, pruned
from .suite_file import HEADINGS, LEANING_COMMENT, Function, SuiteFile, is_autouse, needs_of

CLAIM = "# BUG:"  # the comment by which an author says that the code is wrong, and why
MOST_DOUBTS = 40  # of one run of a file; a weak model's wrong guesses are without number
_SPEAKS_OF_A_BUG = re.compile(r"(?i)\bbug\b\W*")
_UNDEFINED = ("NameError", "ImportError", "ModuleNotFoundError", "SyntaxError", "UnboundLocalError")
_MISUSE = re.compile(r"(positional|keyword) argument|^AttributeError: (module|type object) ")


class Doubt(NamedTuple):
    test: str
    text: str  # a file with that test and its support, and with no protection
    check: str  # the statement that fails
    row: str  # of its table, for which it fails
    failure: Failure
    claim: str  # its author's reason to blame the code, if any

    @property
    def exception(self) -> str:
        return re.split(r"\W", self.failure.reason)[0] or "AssertionError"

    @property
    def is_mismatch(self) -> bool:
        """Whether it fails on its own check, and not by an error."""
        return self.exception in ("AssertionError", "Failed") and not self.failure.is_deeper

    @property
    def came(self) -> str:
        said = self.failure.reason.partition("\n")[0].removesuffix(": ")
        if "DID NOT RAISE" in said:
            return "no error" + f", and {self.failure.shown}" * bool(self.failure.shown)
        return (self.failure.shown or said) if self.is_mismatch else said


def doubts_in(
    file: SuiteFile, failing: Mapping[str, Mapping[str, Sequence[Failure]]]
) -> list[Doubt]:
    """`failing` has, for some of its functions, the failures of each row. Broken tests are none."""
    found: dict[str, dict[str, Failure]] = {}
    claims = {name: claim_in(file, name) for name in failing if name in file.functions}
    for name in sorted(claims, key=lambda name: not claims[name]):
        firsts = {row: each[0] for row, each in failing[name].items() if each}
        firsts = {row: f for row, f in firsts.items() if not is_broken(f, bool(claims[name]))}
        if firsts and len(found) < MOST_DOUBTS:
            found[name] = firsts
    if not found:
        return []
    short = SuiteFile(applied(file.text, (e for n in found for e in _ending(file, n, found[n]))))
    cuts = [Cut(name) for name in short.functions if name not in found]
    cuts += (cut for name in found for cut in _other_rows(short, found[name]))
    rest = SuiteFile(bare(pruned(short, cuts)))
    return [
        Doubt(name, _alone(rest, name), *_place(file, *next(iter(firsts.items()))), claims[name])
        for name, firsts in found.items()
        if name in rest.functions
    ]


def is_broken(failure: Failure, is_claimed: bool = False) -> bool:
    """Whether the fault is plainly the test's: it cannot start, or names what is not there."""
    if failure.stage not in ("check", "call", "match") or REFUSAL in failure.reason:
        return True
    is_misuse = bool(_MISUSE.search(failure.reason)) and not is_claimed
    return not failure.is_deeper and (failure.reason.startswith(_UNDEFINED) or is_misuse)


def claim_in(file: SuiteFile, test: str) -> str:
    """What a comment or the docstring says of a bug."""
    function = file.functions[test]
    for line in range(file.start_of(function), file.end_of(function) + 1):
        if found := _SPEAKS_OF_A_BUG.search(file.comments.get(line, "")):
            words = " ".join(file.comments[each].lstrip("# ") for each in _block(file, line))
            return words.partition(":")[2].strip() if ":" in found[0] else words
    text = " ".join((ast.get_docstring(function) or "").split())
    return text if _SPEAKS_OF_A_BUG.search(text) else ""


def with_claim(text: str, claim: str) -> str:
    """The text of one test, with this claim in the place of its own. With none, that is a doubt."""
    file = SuiteFile(text)
    ((test, function),) = list(file.functions.items())[:1]
    own = claim_in(file, test)
    if claim == own or function.body[0].lineno == function.lineno:
        return text
    file = SuiteFile(without_claims(file, [test]))
    first, comment = (
        file.functions[test].body[0],
        f"{CLAIM} {claim}" if claim else f"# Perhaps: {own}",
    )
    return applied(
        file.text, [inserting(file.start_of(first), f"{' ' * first.col_offset}{comment}\n")]
    )


def without_claims(file: SuiteFile, tests: Collection[str]) -> str:
    """For tests that pass, of which such a comment is false."""
    functions = (file.functions[name] for name in tests if name in file.functions)
    lines = {n for f in functions for n in range(file.start_of(f), file.end_of(f) + 1)}
    starts = (n for n in lines if file.lines[n - 1].lstrip().startswith(CLAIM))
    edits = {Edit((n, 0), (n + 1, 0)) for start in starts for n in _block(file, start)}
    return applied(file.text, edits) if edits else file.text


def bare(text: str) -> str:
    """Only the imports and definitions of one of our files, which can then stand anywhere."""
    file = SuiteFile(text)
    ours = [each for each in file.tree.body if is_protection(each) or not names_bound(each)]
    doomed = {n for each in ours for n in range(first_line(each), (each.end_lineno or 0) + 1)}
    remarks = ("# Written by covsearch", "# ruff:", "# mypy:", LEANING_COMMENT, *HEADINGS[1:])
    lines = (
        line
        for number, line in enumerate(file.lines, 1)
        if not (number in doomed or record.is_record(line) or line.lstrip().startswith(remarks))
    )
    return without_unused_imports("\n".join(lines)).strip() + "\n"


def _block(file: SuiteFile, first: int) -> list[int]:
    """A comment's line, and those that only go on with it."""
    rest = range(first + 1, len(file.lines) + 1)
    return [first, *takewhile(lambda n: file.lines[n - 1].lstrip().startswith("#"), rest)]


def _ending(file: SuiteFile, test: str, failures: Mapping[str, Failure]) -> Iterator[Edit]:
    """What follows the failure is no part of the question."""
    function = file.functions[test]
    last = max(_statement(function, each).end_lineno or 0 for each in failures.values())
    if last < (function.end_lineno or 0):
        yield Edit((last + 1, 0), ((function.end_lineno or 0) + 1, 0))


def _statement(function: Function, failure: Failure) -> ast.stmt:
    for statement in function.body:
        if any(statement.lineno <= n <= (statement.end_lineno or 0) for n in failure.lines):
            return statement
    return function.body[-1]


def _other_rows(file: SuiteFile, failures: Mapping[str, Failure]) -> Iterator[Cut]:
    needed = [cut_of(file, row, failure.rows) for row, failure in failures.items()]
    if all(cut.part for cut in needed):
        for table in tables_of(file.functions[needed[0].test], file.constants)[-1:]:
            spare = (row for row in table.rows if all(row is not cut.part for cut in needed))
            yield from (Cut(needed[0].test, row) for row in spare)


def _place(file: SuiteFile, row: str, failure: Failure) -> tuple[str, str, Failure]:
    cut = cut_of(file, row, failure.rows)
    check = " ".join(ast.unparse(_statement(file.functions[cut.test], failure)).split())
    return check.removeprefix("assert "), cut.shown, failure


def _alone(file: SuiteFile, test: str) -> str:
    """With only what it needs, since anything else might fail as the file is imported."""
    if "::" in test:
        file = SuiteFile(pruned(file, (Cut(name) for name in file.functions if name != test)))
    holder = file.definitions[owner_of(test)]
    functions = [part for part in ast.walk(holder) if isinstance(part, Function)]
    functions += (d for d in file.definitions.values() if isinstance(d, Function) and is_autouse(d))
    roots = [holder, *functions]  # a class has bases and marks of its own
    needed = {each for root in roots for each in needs_of(file, root)}
    kept = (
        each
        for each in file.tree.body
        if each in needed or isinstance(each, ast.Import | ast.ImportFrom)
    )
    spans = ((file.start_of(s) if s is holder else first_line(s), s.end_lineno) for s in kept)
    return without_unused_imports(
        "".join("\n".join(file.lines[a - 1 : b]) + "\n" for a, b in spans)
    )
