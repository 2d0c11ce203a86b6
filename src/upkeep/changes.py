"""Why a test of an earlier run fails now, and the smallest edit that accepts it."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import NamedTuple

from ..testcase.literals import quoted, snake_case
from ..testcase.verbatim import first_line
from ..testcase.write.function import pattern
from ..testcase.write.guard import REFUSAL
from ..verify.messages import Failure, function_of
from .editing import Edit, called_by, replacing, subject_of
from .suite_file import SuiteFile, Unit

RESULT, MESSAGE, OUTCOME, GONE, SET_UP = "result", "message", "outcome", "gone", "set-up"
MAX_MESSAGE_CHARACTERS = 70  # of a new `match=`; the start of a message is enough to know it by
MAX_NAME_WORDS = 3  # of a new value that takes the old one's place in a test's name
_SINGLETONS = ("None", "True", "False")
_MISSING = re.compile(r"(?:NameError: name|AttributeError: .* has no attribute) '(\w+)'")
# What follows is likely to be an address or a path, which differs between runs.
_UNSTEADY = re.compile(r"\n|0x[0-9a-f]{6}|(?<![\w/])/\w+/")


class Change(NamedTuple):
    test: str
    cause: str  # one of the five above
    subject: str  # the function that it calls, or the name that is gone
    call: str
    before: str
    now: str
    is_owners: bool
    edits: tuple[Edit, ...] = ()  # with none, only removing the test accepts the change
    renamed: str = ""  # if its name tells the old result
    is_refusal: bool = False  # by the sandbox or the guard
    rows: Mapping[str, int] = {}  # for each column of its tables


def changes_in(
    file: SuiteFile, failures: Mapping[str, Sequence[Failure]], source: str
) -> Iterator[Change]:
    """`source` is the module's."""
    for test, found in failures.items():
        unit = file.units[test] if test in file.ours else file.part_of(test, found[0].rows)
        for failure in _telling(found) if unit else found[:1]:
            if edit := _set_up_edit(file, failure):
                line = file.lines[edit.start[0] - 1].strip()
                yield Change(test, SET_UP, line, "", "", failure.reason, False, (edit,))
            elif unit and not _is_in_fixture(file, failure):
                yield _Diagnosis(unit, failure, source).change()._replace(rows=failure.rows)
            else:
                line = file.lines[failure.at - 1].strip() if failure.at else ""
                yield Change(test, OUTCOME, "", line, "", _first_line(failure.reason), True)


def unloaded(file: SuiteFile, failure: Failure) -> dict[str, list[Failure]]:
    """By test, for a statement of the file itself that has failed, such as a table or an import."""
    line = failure.at or 0
    for test in file.tests:
        if first_line(test) <= line <= file.end_of(test):
            return {name: [failure] for name, unit in file.units.items() if unit.definition is test}
    # The tests that use a missing name fail by themselves.
    return {} if failure.shown in file.names_read else {f"line {line}": [failure]}


def conflicting(file: SuiteFile, changes: Sequence[Change]) -> Iterator[str]:
    """Tests whose new name is taken, or whose edit would not suit their table's other rows."""
    wanted: dict[Edit, set[str]] = {}
    names = Counter({change.test: change.renamed for change in changes if change.renamed}.values())
    for change in changes:
        for edit in change.edits:
            wanted.setdefault(edit, set()).add(change.test)
        if change.renamed in file.units or names[change.renamed] > 1:
            yield change.test
    for edit, tests in wanted.items():
        first = min(tests)
        whole = file.functions[function_of(first)]
        rows = {name for name, unit in file.units.items() if unit.definition is whole}
        if "[" in first and edit.start[0] >= whole.lineno and rows != tests:
            yield from tests


def _telling(failures: Sequence[Failure]) -> list[Failure]:
    """Every failed check, unless the test did not get through: the rest only follows from that."""
    fatal = [each for each in failures if each.stage != "check"]
    return fatal[:1] or list(failures)


def _is_in_fixture(file: SuiteFile, failure: Failure) -> bool:
    """In another file's, or at a line that the owner has added, so that no test is to blame."""
    lost = re.match(r"FixtureLookupError: \('(\w+)'", failure.reason)
    if lost and lost[1] in file.constants.keys() - file.owners_names:  # it was borrowed
        return False
    if failure.stage in ("setup", "teardown") and not (failure.at or REFUSAL in failure.reason):
        return True
    theirs = (each for each in file.settings if not file.is_our_setting(each))
    return any(each.lineno <= (failure.at or 0) <= (each.end_lineno or 0) for each in theirs)


def _set_up_edit(file: SuiteFile, failure: Failure) -> Edit | None:
    """Takes out the line of one of our fixtures that sets a name which is gone."""
    line = failure.at or 0
    if not (_MISSING.match(failure.reason) or failure.reason.startswith("KeyError")):
        return None
    for part in file.settings:
        if part.lineno <= line <= (part.end_lineno or 0) and file.is_our_setting(part):
            return Edit((first_line(part), 0), ((part.end_lineno or 0) + 1, 0))
    return None


class _Diagnosis:
    def __init__(self, unit: Unit, failure: Failure, source: str) -> None:
        self._unit, self._failure, self._source = unit, failure, source
        self._parts = list(ast.walk(unit.definition))

    def change(self) -> Change:
        unit, failure = self._unit, self._failure
        act, reason = called_by(unit), _first_line(failure.reason)
        call = self._shown(act) if act else ""
        now = reason if failure.stage in ("process", "refusal") else f"raises {reason}"
        known = Change(unit.name, OUTCOME, subject_of(unit), call, "", now, False)
        known = known._replace(is_refusal=failure.stage == "refusal" or REFUSAL in reason)
        checks = [part for part in self._parts if isinstance(part, ast.Assert)]
        missing = _MISSING.match(failure.reason)
        if missing and not failure.is_deeper:
            is_unknown = not re.search(rf"\b{missing[1]}\b", self._source)
            is_lost = is_unknown or (failure.stage == "check" and "'NoneType'" not in reason)
            if is_lost or failure.reason.startswith("NameError"):
                # Only that check goes, unless it is the one that the test is about.
                lesser = (each for each in checks[1:] if each.lineno == failure.line)
                edits = tuple(Edit((c.lineno, 0), ((c.end_lineno or 0) + 1, 0)) for c in lesser)
                return known._replace(cause=GONE, subject=missing[1], now="", edits=edits)
        if failure.stage == "check":
            check = next((each for each in checks if each.lineno == failure.line), None)
            return self._of_check(known, check) if check else known
        for part in self._parts:
            match part:
                case ast.Call(ast.Attribute(attr="raises"), [_, *_]):
                    return self._of_raises(known, part)
        return known._replace(before=self._shown(checks[0].test) if checks else "")

    def _of_check(self, known: Change, check: ast.Assert) -> Change:
        failure = self._failure
        now = failure.shown or known.now
        match check.test:
            case ast.Compare(place, [ast.Eq() | ast.Is() as test], [expected]):
                pass
            case _:
                return known._replace(cause=RESULT, before=self._shown(check.test), now=now)
        what = "" if ast.unparse(place) == "result" else f"{self._shown(place)} = "
        known = known._replace(
            cause=RESULT, before=what + self._shown(expected), now=what * bool(failure.shown) + now
        )
        if not failure.spelled:
            return known
        value, target = failure.spelled, self._cell(expected)
        match target:
            case ast.Call(ast.Attribute(attr="approx"), [inner]) if re.search(r"\d\.\d", value):
                target = self._cell(inner)
        edits = [replacing(target, value)]
        is_member = isinstance(test, ast.Is) and bool(re.fullmatch(r"[A-Z]\w*\.\w+", value))
        is_singleton = is_member or value in _SINGLETONS
        if isinstance(test, ast.Is) != is_singleton and (target is expected or not is_singleton):
            operator = " is " if is_singleton else " == "
            edits.append(Edit(replacing(place, "").end, replacing(expected, "").start, operator))
        return self._accepted(known, edits, ast.unparse(target), value)

    def _of_raises(self, known: Change, raises: ast.Call) -> Change:
        failure, error = self._failure, self._cell(raises.args[0])
        matches = [self._cell(each.value) for each in raises.keywords if each.arg == "match"]
        said = "".join(f": {ast.literal_eval(m)}" for m in matches if isinstance(m, ast.Constant))
        known = known._replace(
            before=f"raises {ast.unparse(error)}" + re.sub(r"\\(.)", r"\1", said)
        )
        if "DID NOT RAISE" in failure.reason:
            return known._replace(now=failure.shown or "raises nothing")
        message = _UNSTEADY.split(failure.shown)[0][:MAX_MESSAGE_CHARACTERS].strip()
        text = pattern(message)
        edits = [replacing(each, quoted(text, raw="\\" in text)) for each in matches]
        if failure.stage == "match":
            now = f"raises {ast.unparse(error)}: {_first_line(failure.shown)}"
            return known._replace(cause=MESSAGE, now=now, edits=tuple(edits) if message else ())
        told, named = (
            set(re.findall(r"[a-z]{4,}", each.lower())) for each in (said, self._unit.name)
        )
        is_misnamed = len(told & named) > 1 and not told & named <= set(
            re.findall(r"[a-z]+", message.lower())
        )
        if not failure.spelled or (matches and not message) or is_misnamed:
            return known
        edits.append(replacing(error, failure.spelled))
        return self._accepted(known, edits, ast.unparse(error), failure.spelled)

    def _accepted(self, known: Change, edits: list[Edit], old: str, new: str) -> Change:
        """A name must not go on telling the old result."""
        unit, told = self._unit, _told(old)
        outcome = re.compile(rf"(?<![^\W_])(returns|raises|is|gives)_{told}(?![^\W_])")
        head = re.split(r"(?<![^\W_])(?:when|with)_", unit.name)[0]
        if not (told and outcome.search(head)) or _told(new) == told:
            return known._replace(edits=tuple(edits))
        if unit.given or "::" in unit.name:  # only a unit of the record can be renamed
            return known
        if not (words := _told(new)) or words.count("_") >= MAX_NAME_WORDS:
            return known
        name, _, label = outcome.sub(rf"\1_{words}", unit.name, 1).removesuffix("]").partition("[")
        if name != unit.definition.name:
            start = unit.definition.lineno, len("def ")
            end = start[0], start[1] + len(unit.definition.name.encode())
            edits.append(Edit(start, end, name))
        elif unit.row:
            edits.append(replacing(unit.row.keywords[0].value, quoted(label)))
        return known._replace(edits=tuple(edits), renamed=f"{name}[{label}]" if label else name)

    def _cell(self, part: ast.expr) -> ast.expr:
        return self._unit.cells.get(part.id, part) if isinstance(part, ast.Name) else part

    def _shown(self, part: ast.expr) -> str:
        cell = self._cell

        class Filling(ast.NodeTransformer):
            def visit_Name(self, name: ast.Name) -> ast.expr:
                return cell(name)

        return ast.unparse(Filling().visit(deepcopy(part)))


def _told(value: str) -> str:
    """How a name would say it."""
    if value in ("''", "[]", "{}", "()"):
        return "empty"
    words = re.findall(r"[a-z0-9]+", snake_case(re.sub(r"^[A-Za-z]\w*\.", "", value)))
    return "_".join(["minus"] * value.startswith("-") + words)


def _first_line(text: str) -> str:
    return text.partition("\n")[0]
