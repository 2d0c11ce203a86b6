"""A module's test file as it stands: its tests, and which of them nobody has edited."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from ..common import output
from ..testcase.nodes import COLLABORATORS
from ..testcase.tables import tables_of
from ..testcase.verbatim import first_line, names_bound
from ..testcase.write.guard import has_guard, is_protection
from ..testcase.write.testfile import COLLABORATOR_COMMENT, UNCLEAN_COMMENT
from ..verify.messages import Job, function_of, owner_of
from . import record
from .record import Entry

HEADINGS = ("", UNCLEAN_COMMENT, COLLABORATOR_COMMENT)
# Above an authored test, which stays where its author put it.
LEANING_COMMENT = "# This uses internals. No cleaner test does as much."
# Those whose lines each set one thing, so that a line can be added or taken out.
OWN_FIXTURES = ("isolated", "pristine_state", "set_clock", "set_seed")
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
# What gives each rung away in the text of a test or of a fixture that it names.
_SIGNS = {
    4: re.compile(r"\bpatch\b"),
    3: re.compile(r"Mock\(|SimpleNamespace\(|\bclass "),
    2: re.compile(r"\b(tmp_path|monkeypatch)\b"),
}
_BORROWED = re.compile(r"module_at\(__file__, |_\w+\.\w+$")  # from the owner's test files
_PATCHES = re.compile(r"\bpatch\b|\.setattr\(")


class Unit(NamedTuple):
    """A test, one row of a table of tests, or a helper."""

    name: str  # as pytest has it
    definition: Definition
    row: ast.Call | None = None
    given: Mapping[str, ast.expr] = {}  # in place of `row`, by an author's own tables

    @property
    def key(self) -> tuple[str, str]:
        whole = self.definition
        if not self.row:
            return record.name_key(self.name), record.body_key([whole])
        assert isinstance(whole, Function)
        parts = [self.row, *whole.decorator_list[1:], whole.args, *whole.body]
        return record.name_key(self.name), record.body_key(parts)

    @property
    def cells(self) -> dict[str, ast.expr]:
        """A row's value for each column."""
        if not self.row:
            return dict(self.given)
        names = self.definition.decorator_list[0].args[0]  # type: ignore[attr-defined]
        return dict(zip(re.findall(r"\w+", ast.unparse(names)), self.row.args, strict=False))


class SuiteFile:
    def __init__(self, text: str) -> None:
        """Raises SyntaxError or ValueError unless the text is Python."""
        self.text, self.lines = text, text.split("\n")
        self.tree = ast.parse(text)
        self.definitions = {d.name: d for d in self.tree.body if isinstance(d, Definition)}
        self.units = {unit.name: unit for d in self.definitions.values() for unit in _units(d)}

    @cached_property
    def entries(self) -> list[Entry]:
        if output.is_stamped(self.text):  # by a release that kept no record, and not edited since
            return [Entry(*unit.key) for unit in self.units.values()]
        return [
            entry for entry in record.entries_in(self.text) if entry.name not in record.NOT_UNITS
        ]

    @cached_property
    def ours(self) -> dict[str, Entry]:
        """The units that are as covsearch wrote them, wherever they stand."""
        known = {entry[:2]: entry for entry in self.entries}
        keys = {name: unit.key for name, unit in self.units.items()}
        return {name: known[key] for name, key in keys.items() if key in known}

    @property
    def taken_over(self) -> set[Entry]:
        """Those of the tests that their owner has edited or deleted."""
        intact = {entry.name for entry in self.ours.values()}
        return {entry for entry in self.entries if entry.name not in intact}

    @property
    def tests(self) -> list[Definition]:
        return list(filter(is_test, self.definitions.values()))

    @cached_property
    def functions(self) -> dict[str, Function]:
        """Those that are tests, in classes too, by pytest's names for them."""
        return dict(_functions(self.tree.body, ""))

    @cached_property
    def constants(self) -> dict[str, ast.expr]:
        assigned = (each for each in self.tree.body if isinstance(each, ast.Assign))
        return {t.id: each.value for each in assigned if isinstance(t := each.targets[0], ast.Name)}

    @cached_property
    def authored(self) -> list[str]:
        """The test functions that a model wrote, or that were bred, and that nobody has edited."""
        marked = {owner_of(n) for n, entry in self.ours.items() if entry.mark == record.AUTHORED}
        return [name for name in self.functions if owner_of(name) in marked]

    @property
    def leaning(self) -> list[str]:
        above = {name: self.lines[first_line(f) - 2].strip() for name, f in self.functions.items()}
        return [name for name, line in above.items() if line == LEANING_COMMENT]

    @property
    def owners_names(self) -> set[str]:
        """Those that covsearch must not take out, even if nothing uses them."""
        borrowed = {n for n, value in self.constants.items() if _BORROWED.match(ast.unparse(value))}
        return names_bound(self.tree) - self.ours.keys() - borrowed

    @property
    def has_owners_tests(self) -> bool:
        return any(is_test(u.definition) and n not in self.ours for n, u in self.units.items())

    def is_wholly_ours(self, name: str) -> bool:
        """Of a definition: every row of it is as covsearch wrote it, with no comment added."""
        units = [unit for unit in self.units.values() if unit.definition.name == name]
        return all(unit.name in self.ours and not self.is_commented(unit) for unit in units)

    @property
    def is_guarded(self) -> bool:
        return has_guard(self.text)

    @cached_property
    def names_read(self) -> set[str]:
        return _names_asked_for(self.tree)

    def source(self, statement: ast.stmt) -> str:
        return "\n".join(self.lines[first_line(statement) - 1 : statement.end_lineno])

    def end_of(self, statement: ast.stmt) -> int:
        """Its last line, with the indented comments that follow it."""
        end = statement.end_lineno or 0
        below = takewhile(lambda line: re.match(r"\s+#|\s*$", line), self.lines[end:])
        return max((n for n, line in enumerate(below, end + 1) if line.strip()), default=end)

    def unit_of(self, test: str) -> str:
        """An owner's class, or table whose rows have no ids, is one unit of many tests."""
        is_whole = owner_of(test) in self.units and function_of(test) not in self.authored
        return owner_of(test) if is_whole else test

    def part_of(self, test: str, rows: Mapping[str, int]) -> Unit | None:
        """One method or row of an authored test, which has one code for them all."""
        if function_of(test) not in self.authored:
            return None
        function, given = self.functions[function_of(test)], dict[str, ast.expr]()
        for table in tables_of(function, self.constants):
            given |= table.cells(rows[table.columns[0]]) if table.columns[0] in rows else {}
        return Unit(test, function, None, given)

    def start_of(self, statement: ast.stmt) -> int:
        """Its first line, with the comments directly above it."""
        line = first_line(statement)
        while line - 1 in self.comments and self.lines[line - 2].lstrip().startswith("#"):
            line -= 1
        return line

    @cached_property
    def fence(self) -> int:
        """The line at which the generated tests end: that of our last fixtures, or the record."""
        lines = [first_line(d) for d in self.definitions.values() if is_protection(d)]
        lines += [n for n, line in enumerate(self.lines, 1) if record.is_record(line)]
        return min(lines, default=len(self.lines) + 1)

    def heading_of(self, test: Definition) -> str:
        """The comment that it stands under. What follows our last lines stands under none."""
        above = self.lines[: test.lineno] if test.lineno < self.fence else []
        return next((line for line in reversed(above) if line and line in HEADINGS), "")

    def is_commented(self, unit: Unit) -> bool:
        """Whether removing it would take or orphan a comment."""
        rows = [each for each in self.units.values() if each.definition is unit.definition]
        part = unit.row if unit.row and rows[1:] else unit.definition
        start = part.lineno if isinstance(part, ast.Call) else first_line(part)
        end = part.end_lineno or 0 if isinstance(part, ast.Call) else self.end_of(part)
        return any(start - 1 <= line <= end for line in self.comments)

    @cached_property
    def comments(self) -> dict[int, str]:
        """By line."""
        tokens = tokenize.generate_tokens(io.StringIO(self.text).readline)
        comments = (token for token in tokens if token.type == tokenize.COMMENT)
        return {each.start[0]: each.string for each in comments if each.string not in HEADINGS}

    def is_our_setting(self, statement: ast.stmt) -> bool:
        """Whether covsearch wrote this line of a fixture, and nobody has remarked on it."""
        if any(
            line in self.comments
            for line in range(statement.lineno - 1, self.end_of(statement) + 1)
        ):
            return False
        if known := {
            entry for entry in record.entries_in(self.text) if entry.name == record.SETTING
        }:
            return _entry_of(statement) in known
        # Release f709102 kept no codes of these, and never named a target by a dotted string.
        return not re.match(r"monkeypatch\.\w+attr\('", ast.unparse(statement))

    @property
    def settings(self) -> list[ast.stmt]:
        """The lines of our fixtures that each set one thing."""
        fixtures = (self.definitions[name] for name in OWN_FIXTURES if name in self.definitions)
        parts = (part for fixture in fixtures for part in ast.walk(fixture))
        statements = (part for part in parts if isinstance(part, ast.Expr | ast.For))
        return [
            s
            for s in statements
            if not isinstance(getattr(s, "value", 0), ast.Constant | ast.Yield)
        ]

    def job(self) -> Job:
        """To run it as it is."""
        headings = {test.name: self.heading_of(test) for test in self.tests}
        rungs = {
            test.name: COLLABORATORS
            if headings[test.name] == COLLABORATOR_COMMENT
            else self._rung(test)
            for test in self.tests
        }
        rungs |= {
            n: COLLABORATORS
            for n in self.leaning
            if _PATCHES.search(self.source(self.functions[n]))
        }
        bodies = {self.units[name].definition for name in self.ours}
        parts = (part for body in bodies if is_test(body) for part in ast.walk(body))
        checks = [part.lineno for part in parts if isinstance(part, ast.Assert | ast.With)]
        unclean = [name for name, heading in headings.items() if heading] + self.leaning
        job = Job(self.text, rungs, checks, unclean=unclean, others=list(headings), is_kept=True)
        return job._replace(has_authored=bool(self.authored))

    def _rung(self, test: Definition) -> int:
        names = (part.arg for part in ast.walk(test) if isinstance(part, ast.arg))
        used = [test, *filter(None, map(self.definitions.get, names))]
        source = "".join(map(self.source, used))
        return next((rung for rung, sign in _SIGNS.items() if sign.search(source)), 1)

    def is_audited(self, source: str, seconds: float) -> bool:
        """Whether it has had all that an audit of this source, in that time, would add."""
        now = record.audit_of(source, seconds)
        return any(e[:2] == now[:2] and e.mark >= now.mark for e in record.entries_in(self.text))

    def audited(self, source: str, seconds: float) -> SuiteFile:
        old = [entry for entry in record.entries_in(self.text) if entry.name == record.AUDIT]
        return SuiteFile(record.rewritten(self.text, old, [record.audit_of(source, seconds)]))

    def recorded(
        self,
        text: str,
        marks: Mapping[str, str] | None = None,
        renamed: Mapping[str, str] | None = None,
    ) -> SuiteFile:
        """The file that covsearch has made of this one, with its record brought up to date.

        `marks` are for the new tests, and `renamed` has the new names of old ones.
        """
        new, written = SuiteFile(text), set(record.entries_in(text))
        names = {name: (renamed or {}).get(name, name) for name in self.ours}
        now = {
            entry: Entry(*unit.key, entry.mark) if (unit := new.units.get(names[name])) else None
            for name, entry in self.ours.items()
        }
        # An updated test gets a further code, so that no line changes. Old ones go in batches.
        live = {entry.name for entry in now.values() if entry}
        settings = dict.fromkeys(map(_entry_of, new.settings))
        owners = {_entry_of(each) for each in self.settings if not self.is_our_setting(each)}
        written -= {entry for entry in written if entry.name == record.AUDIT}
        stale = written - self.taken_over - set(now.values()) - settings.keys()
        is_tidying = len(stale) > max(len(now), record.MAX_STALE)
        dropped = {entry for entry in stale if is_tidying or entry.name not in live}
        added = [entry for entry in now.values() if entry and entry not in written]
        added += sorted(self.taken_over - written)
        added += [entry for entry in settings if entry not in written | owners]
        added += [
            Entry(*unit.key, (marks or {}).get(name, record.NO_MARK))
            for name, unit in new.units.items()
            if name not in self.units and name not in names.values()
        ]
        return SuiteFile(output.with_suite_header(record.rewritten(text, dropped, added)))


def is_test(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ClassDef):
        return any(map(is_test, statement.body))
    is_named = isinstance(statement, Function) and statement.name.startswith("test")
    return is_named and not is_fixture(statement)


def is_fixture(statement: ast.stmt) -> bool:
    callees = (getattr(each, "func", each) for each in getattr(statement, "decorator_list", ()))
    return any(ast.unparse(each).rpartition(".")[2] == "fixture" for each in callees)


def is_autouse(definition: Definition) -> bool:
    return any("autouse=True" in ast.unparse(each) for each in definition.decorator_list)


def _functions(body: list[ast.stmt], owner: str) -> Iterator[tuple[str, Function]]:
    for each in filter(is_test, body):
        if isinstance(each, ast.ClassDef):
            yield from _functions(each.body, f"{owner}{each.name}::")
        elif isinstance(each, Function):
            yield owner + each.name, each


def _entry_of(setting: ast.stmt) -> Entry:
    return Entry(record.SETTING, record.body_key([setting]))


def _label(row: ast.expr) -> str:
    match row:
        case ast.Call(keywords=[ast.keyword("id", ast.Constant(str(label))), *_]):
            return label
    return ""


def _units(definition: Definition) -> Iterator[Unit]:
    if is_protection(definition) or is_autouse(definition):
        return
    match definition:
        case ast.FunctionDef(
            decorator_list=[
                ast.Call(ast.Attribute(attr="parametrize"), [_, ast.List(rows) | ast.Tuple(rows)]),
                *_,
            ]
        ) if any(map(_label, rows)):
            for index, row in enumerate(rows):
                if label := _label(row):
                    assert isinstance(row, ast.Call)
                    yield Unit(f"{definition.name}[{label}]", definition, row)
                else:
                    yield Unit(f"{definition.name}[{index}]", definition)
        case _:
            yield Unit(definition.name, definition)


def needs_of(file: SuiteFile, function: ast.stmt) -> list[ast.stmt]:
    """The function, and the fixtures, helpers and constants that it uses."""
    holders = (c for c in ast.walk(file.tree) if isinstance(c, ast.ClassDef) and function in c.body)
    members = [each for cls in holders for each in cls.body]
    support = [each for each in (*file.tree.body, *members) if each not in file.functions.values()]
    support = [each for each in support if getattr(each, "name", "") not in OWN_FIXTURES]
    found: list[ast.stmt] = [function]
    for statement in found:
        used = {getattr(part, "attr", "") for part in ast.walk(statement)}
        used |= _names_asked_for(statement)
        found += [each for each in support if each not in found and names_bound(each) & used]
    return [each for each in found if not isinstance(each, ast.Import | ast.ImportFrom)]


def _names_asked_for(tree: ast.AST) -> set[str]:
    """A fixture is asked for by a parameter or a string."""
    words: set[str] = set()
    for part in ast.walk(tree):
        match part:
            case ast.Name(word) | ast.arg(word):
                words.add(word)
            case ast.Call(ast.Attribute(attr="usefixtures" | "getfixturevalue")):
                words.update(re.findall(r"\w+", ast.unparse(part)))
    return words
