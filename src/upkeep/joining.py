"""Puts the tests of a newly printed file into an older one, with whatever they need."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from textwrap import dedent, indent

from ..testcase.verbatim import first_line, names_bound, names_read
from ..testcase.write.formatting import Formatter
from ..testcase.write.guard import UNGUARDED, is_guard_call, is_protection
from .editing import Edit, applied, inserting, replacing, subject_of
from .record import is_record, outline
from .suite_file import HEADINGS, OWN_FIXTURES, Definition, SuiteFile, Unit, is_autouse, is_test

Import = ast.Import | ast.ImportFrom
MAX_RENAMINGS = 4  # a helper that gets a new name may make its users clash in turn
_DIRECTIVE = re.compile(r"^# (?:ruff|mypy): .*", re.MULTILINE)


def clashes(old: SuiteFile, new: SuiteFile) -> set[str]:
    """The names that mean one thing in the old file and another in the new."""
    before = _meanings(old)
    return {
        name
        for name, meaning in _meanings(new).items()
        if before.get(name, meaning) != meaning
        and not _is_same_fixture(old.definitions.get(name), new.definitions.get(name))
    }


def joined(old: SuiteFile, new: SuiteFile, formatter: Formatter) -> str:
    """No name may clash. Of the old text, only imports and covsearch's own fixtures can change."""
    # Tests that were freed of the guard must not get its settings either.
    is_delicate = UNGUARDED in old.names_read
    by_request = [
        name
        for name, fixture in new.definitions.items()
        if is_autouse(fixture)
        and (not is_autouse(old.definitions[name]) if name in old.definitions else is_delicate)
    ]
    new = SuiteFile(with_fixtures_by_request(new, by_request))
    text = applied(old.text, _Join(old, new).edits())
    was_sorted = formatter.sort_imports(old.text) == old.text
    return formatter.sort_imports(text) if was_sorted else text


def with_fixtures_by_request(file: SuiteFile, names: Sequence[str]) -> str:
    """Those autouse fixtures are instead named by each of its tests."""
    quote = "'" if file.text.count("'") > file.text.count('"') else '"'
    listed = ", ".join(f"{quote}{name}{quote}" for name in sorted(names))
    edits = [inserting(t.lineno, f"@pytest.mark.usefixtures({listed})\n") for t in file.tests]
    for decorator in (each for name in names for each in file.definitions[name].decorator_list):
        source = ast.get_source_segment(file.text, decorator) or ""
        plain = re.sub(r"\(autouse=True\)|, autouse=True|autouse=True,? ?", "", source, count=1)
        edits.append(replacing(decorator, plain))
    return applied(file.text, edits) if names else file.text


class _Join:
    def __init__(self, old: SuiteFile, new: SuiteFile) -> None:
        self._old, self._new = old, new
        self._known = _meanings(old)

    def edits(self) -> Iterator[Edit]:
        old, new = self._old, self._new
        opening, imports, rest = _parts(new)
        yield from self._head(opening, imports)
        last = old.end_of(old.tree.body[-1]) + 1 if old.tree.body else 2
        marks = [*old.tests, *filter(is_protection, _parts(old)[2])]
        above = self._top_of(marks[0]) if marks else 0
        below = []
        for statement in rest:
            name, source = getattr(statement, "name", ""), new.source(statement)
            is_new = names_bound(statement) - self._known.keys()
            if is_test(statement):
                continue
            if name in old.definitions:
                yield from self._grafts(old.definitions[name], new.definitions[name])
            elif is_new and above and not is_protection(statement):
                yield inserting(above, f"{source}\n\n\n")
            elif is_new and is_protection(statement):
                below.append(inserting(last, f"\n\n{source}\n"))
            elif is_new:
                yield inserting(last, f"\n\n{source}\n")
        yield from self._tests()
        yield from below

    def _head(self, opening: list[ast.stmt], imports: list[ast.stmt]) -> Iterator[Edit]:
        old, new = self._old, self._new
        own_opening, own_imports, _ = _parts(old)
        first = [*own_opening, *own_imports][:1]
        top = self._top_of(first[0]) if first else self._after_imports()
        had = set(re.findall(r"[\w-]+", " ".join(_DIRECTIVE.findall(old.text))))
        lines = [d for d in _DIRECTIVE.findall(new.text) if set(re.findall(r"[\w-]+", d)) - had]
        present = list(map(outline, old.tree.body))
        missing = [s for s in opening if not isinstance(s, Import) and outline(s) not in present]
        missing = [s for s in missing if getattr(s, "name", None) not in old.definitions]
        needed = {name for statement in missing for name in names_read(statement)}
        early = [s for s in opening if isinstance(s, Import) and names_bound(s) & needed]
        if lines:
            yield inserting(top, "\n".join(lines) + "\n\n")
        if missing:
            blocks = ["\n".join(map(new.source, early)), *map(new.source, missing)]
            yield inserting(top, "\n\n".join(filter(None, blocks)) + "\n\n")
        gap = "\n" * bool(own_opening and not own_imports)
        for statement in (*opening, *imports):
            if isinstance(statement, Import) and statement not in early:
                if aliases := [a for a in statement.names if self._lacks(statement, a)]:
                    part = type(statement)(**{**vars(statement), "names": aliases})
                    yield inserting(self._after_imports(), f"{gap}{ast.unparse(part)}\n")
                    gap = ""

    def _lacks(self, statement: Import, alias: ast.alias) -> bool:
        """`import os.path` and `import *` do more than bind the name that they show."""
        if alias.name == "*" or ("." in alias.name and not alias.asname):
            line = ast.unparse(type(statement)(**{**vars(statement), "names": [alias]}))
            return line not in map(ast.unparse, self._old.tree.body)
        return bool(names_bound(alias) - self._known.keys())

    def _after_imports(self) -> int:
        body = self._old.tree.body
        opening, imports, _ = _parts(self._old)
        head = imports or opening or body[: _preface(body)]
        return (head[-1].end_lineno or 0) + 1 if head else 2  # after the header

    def _top_of(self, statement: ast.stmt) -> int:
        """With the comments that lead up to it, but for those of the file as a whole."""
        lines, line = self._old.lines, first_line(statement)
        earlier = (self._old.end_of(s) for s in self._old.tree.body if s.lineno < statement.lineno)
        above = range(max(earlier, default=1) + 1, line)
        comments = (n for n in above if lines[n - 1].startswith("#"))
        own = (
            n for n in comments if not (_DIRECTIVE.match(lines[n - 1]) or is_record(lines[n - 1]))
        )
        return next(own, line)

    def _tests(self) -> Iterator[Edit]:
        """Each goes after the last of its function's under the same heading, or after them all."""
        old, new = self._old, self._new
        level = {test: HEADINGS.index(old.heading_of(test)) for test in old.tests}
        guards = [s for s in _parts(old)[2] if is_protection(s)]
        fence = old.fence
        written = {HEADINGS[each] for each in level.values()}
        for test in new.tests:
            heading, subject = new.heading_of(test), subject_of(Unit("", test))
            rank, source = HEADINGS.index(heading), new.source(test)
            if heading and heading not in written:
                written.add(heading)
                source = f"{heading}\n\n\n{source}"
            kin = [t for t in old.tests if level[t] == rank and subject_of(Unit("", t)) == subject]
            earlier = [t for t in old.tests if level[t] <= rank and t.lineno < fence]
            later = [t for t in old.tests if t.lineno < fence] + guards
            if anchors := [t for t in kin if t.lineno < fence] or earlier:
                yield inserting(old.end_of(anchors[-1]) + 1, f"\n\n{source}\n")
            elif later:
                yield inserting(self._top_of(later[0]), f"{source}\n\n\n")
            else:
                end = old.end_of(old.tree.body[-1]) if old.tree.body else 1
                yield inserting(end + 1, f"\n\n{source}\n")

    def _grafts(self, old: Definition, new: Definition) -> Iterator[Edit]:
        """A fixture of ours is a list of things to set, and new tests may need more of them."""
        if not (isinstance(old, ast.FunctionDef) and isinstance(new, ast.FunctionDef)):
            return
        if not new.decorator_list or outline(old) == outline(new):
            return
        had = [each.arg for each in old.args.args]
        if more := ", ".join(each.arg for each in new.args.args if each.arg not in had):
            if had:
                end = replacing(old.args.args[-1], "").end
            else:
                end = old.lineno, self._old.lines[old.lineno - 1].encode().index(b"(") + 1
            yield Edit(end, end, ", " * bool(had) + more)
        yield from self._statements(old.body, new.body)

    def _statements(self, old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> Iterator[Edit]:
        twins = [next((each for each in old if _is_twin(each, s)), None) for s in new]
        ending = [s for s in old[-1:] if _ends_set_up(s)]
        margin = re.findall(r"^\s*", self._old.lines[old[0].lineno - 1])[0]
        for index, (statement, twin) in enumerate(zip(new, twins, strict=True)):
            if twin is None:
                following = [*filter(None, twins[index:]), *ending]
                line = first_line(following[0]) if following else (old[-1].end_lineno or 0) + 1
                yield inserting(line, indent(dedent(self._new.source(statement)), margin) + "\n")
            elif isinstance(twin, ast.With | ast.FunctionDef):
                yield from self._statements(twin.body, statement.body)  # type: ignore[attr-defined]


def _is_twin(one: ast.stmt, other: ast.stmt) -> bool:
    if isinstance(one, ast.With) and isinstance(other, ast.With):
        return outline(one.items[0]) == outline(other.items[0])
    if isinstance(one, ast.FunctionDef) and isinstance(other, ast.FunctionDef):
        return one.name == other.name
    return outline(one) == outline(other)


def _ends_set_up(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Return) or any(
        isinstance(part, ast.Yield) for part in ast.walk(statement)
    )


def _is_same_fixture(old: Definition | None, new: Definition | None) -> bool:
    if not (old and new and (new.name in OWN_FIXTURES or is_protection(new))):
        return False
    return ast.get_docstring(old) == ast.get_docstring(new) is not None


def _preface(body: list[ast.stmt]) -> int:
    """How many statements must stay first: the docstring, and imports from `__future__`."""
    count = int(bool(body) and ast.get_docstring(ast.Module(body, [])) is not None)
    return count + sum(getattr(each, "module", "") == "__future__" for each in body)


def _parts(file: SuiteFile) -> tuple[list[ast.stmt], list[ast.stmt], list[ast.stmt]]:
    """What must come before the last run of imports above the tests, that run, and the rest."""
    body = file.tree.body[_preface(file.tree.body) :]
    first_test = next((n for n, each in enumerate(body) if is_test(each)), len(body))
    end = max((n + 1 for n in range(first_test) if isinstance(body[n], Import)), default=0)
    if any(map(is_guard_call, body[end:first_test])):  # so there is none after the opening yet
        end = max(n + 1 for n in range(first_test) if not isinstance(body[n], Definition))
    elif 0 < end < len(body) and _is_set_up(*body[end - 1 : end + 1]):
        end += 1
    start = max((n + 1 for n in range(end) if not isinstance(body[n], Import)), default=0)
    return body[:start], body[start:end], body[end:]


def _is_set_up(statement: ast.stmt, following: ast.stmt) -> bool:
    """As in `import django`, then `django.setup()`, which the other imports must wait for."""
    match statement, following:
        case ast.Import([alias]), ast.Expr(ast.Call(ast.Attribute(module), [], [])):
            return ast.unparse(module) == alias.name
    return False


def _meanings(file: SuiteFile) -> dict[str, object]:
    meanings: dict[str, object] = {}
    for statement in file.tree.body:
        if isinstance(statement, Import):
            origin = getattr(statement, "module", None)
            for alias in (each for each in statement.names if each.name != "*"):
                is_package = origin is None and not alias.asname  # `import os.path` binds `os`
                meant = alias.name.partition(".")[0] if is_package else alias.name
                meanings |= dict.fromkeys(names_bound(alias), (origin, meant))
        elif not is_test(statement):
            meanings |= dict.fromkeys(names_bound(statement), outline(statement))
    return meanings
