"""Puts an author's tests into a file, in the author's order and with no helper twice."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import indent

from ..breeding.messages import Variant
from ..testcase.literals import unused
from ..testcase.tables import tables_of
from ..testcase.verbatim import first_line, names_bound, names_read
from ..testcase.write.formatting import Formatter
from ..verify.messages import owner_of
from .borrowing import Borrower
from .editing import Edit, applied, inserting, replacing, span_of
from .joining import MAX_RENAMINGS, clashes, joined, with_fixtures_by_request
from .record import outline
from .suite_file import HEADINGS, Definition, SuiteFile, is_autouse, is_test

MAX_PURPOSE = 110  # characters
_NAMING = ("usefixtures", "getfixturevalue", "parametrize")  # whose strings are names
_FUTURE = "from __future__ import annotations"


def merged(old: SuiteFile, new: SuiteFile, formatter: Formatter, is_alone: bool) -> SuiteFile:
    """Unless it `is_alone` in the file, its autouse fixtures are kept to its own tests."""
    same = _shared_classes(old, new)
    names = {test.name for test in new.tests} & old.definitions.keys() - same
    for _ in range(MAX_RENAMINGS):
        if names := names | clashes(old, new):
            new = SuiteFile(with_other_names(new.text, names, old.definitions))
            names = same - _shared_classes(old, new)
            same -= names
    if not is_alone:
        own = [n for n, d in new.definitions.items() if is_autouse(d)]
        theirs = [n for n in own if not (n in old.definitions and is_autouse(old.definitions[n]))]
        new = SuiteFile(with_fixtures_by_request(new, theirs))
        same = {name for name in same if not theirs}
        names = {test.name for test in new.tests} & old.definitions.keys() - same
        new = SuiteFile(with_other_names(new.text, names, old.definitions))
    imports = [each for each in new.tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    head = "\n".join(line for line in map(ast.unparse, imports) if "__future__" not in line)
    directives = [line for line in new.lines if line.startswith(("# ruff:", "# mypy:"))]
    old = SuiteFile(joined(old, SuiteFile("\n".join([*directives, head])), formatter))
    edits = [*_new_methods(old, new, same), _after_clean_tests(old, _new_blocks(old, new, same))]
    if _FUTURE in new.lines and _FUTURE not in old.lines:
        first = old.tree.body[ast.get_docstring(old.tree) is not None]
        edits.append(inserting(first_line(first), f"{_FUTURE}\n\n"))
    text = applied(old.text, edits)
    return SuiteFile(
        formatter.sort_imports(text) if formatter.sort_imports(old.text) == old.text else text
    )


def with_variants(
    file: SuiteFile, variants: Sequence[Variant], formatter: Formatter, home: Path
) -> SuiteFile:
    """Each is a row of its parent's table if it can be, and otherwise stands after its parent.

    Those of an owner's tests come after all the others. `home` is the file's path.
    """
    variants = _with_own_names(variants, file)
    for source in dict.fromkeys(each.file for each in variants if each.file):
        new = Borrower(Path(source), home).file_of([v for v in variants if v.file == source])
        file = merged(file, SuiteFile(formatter.format(new.text)), formatter, is_alone=True)
    variants = [each for each in variants if not each.file]
    imports = ["import pytest"] * any("pytest." in each.source for each in variants)
    imports += [line for each in variants for line in each.needs]
    file = SuiteFile(joined(file, SuiteFile("\n".join(dict.fromkeys(imports))), formatter))
    edits = []
    for variant in (each for each in variants if each.parent in file.functions):
        parent = file.functions[variant.parent]
        if variant.row and (tables := tables_of(parent)):
            edits.append(_further_row(file, tables[0].rows[-1], variant.row))
            continue
        source = f"{variant.source}\n"
        if variant.owner:
            text = "\n" + indent(source, " " * parent.col_offset)
            edits.append(inserting(file.end_of(parent) + 1, text))
        else:
            end = file.end_of(file.definitions[owner_of(variant.parent)])
            edits.append(inserting(end + 1, f"\n\n{source}"))
    return SuiteFile(applied(file.text, edits))


def _with_own_names(variants: Sequence[Variant], file: SuiteFile) -> list[Variant]:
    taken, found = {name.rpartition("::")[2] for name in file.functions}, []
    for variant in variants:
        name = re.findall(r"(?m)^(?:async )?def (\w+)", variant.source)[0]
        own = unused(other_name(name) if name in taken else name, taken)
        taken |= set() if variant.row else {own}
        found.append(
            variant._replace(source=variant.source.replace(f"def {name}(", f"def {own}(", 1))
        )
    return found


def with_purpose(variant: Variant) -> Variant:
    """As its docstring, if that fits a line and needs no escapes."""
    said = variant.purpose
    if not 0 < len(said) <= MAX_PURPOSE or '"""' in said or "\\" in said:
        return variant
    function = ast.parse(variant.source).body[0]
    docstring = inserting(first_line(vars(function)["body"][0]), f'    """{said}"""\n')
    return variant._replace(source=applied(variant.source, [docstring]).rstrip("\n"))


def laid_out_variants(variants: Sequence[Variant], formatter: Formatter) -> list[Variant]:
    rows = [f"_ = [{each.row}]" for each in variants]
    file = SuiteFile(formatter.layout("\n".join([*(each.source for each in variants), *rows])))
    sources = list(map(file.source, file.tree.body))
    rows = [" ".join(map(str.strip, each.split("\n"))) for each in sources[len(variants) :]]
    return [
        variant._replace(source=source, row=row[len("_ = [") : -1].strip(" ,"))
        for variant, source, row in zip(variants, sources, rows, strict=False)
    ]


def _further_row(file: SuiteFile, last: ast.expr, row: str) -> Edit:
    start, end = span_of(file, last)
    (line, column), before = end, file.lines[start[0] - 1].encode()[: start[1]].decode()
    if not before.strip() and file.lines[line - 1].encode()[column:].startswith(b","):
        return inserting(line + 1, f"{before}{row},\n")
    return Edit(end, end, f", {row}")


def _shared_classes(old: SuiteFile, new: SuiteFile) -> set[str]:
    """Those that both have, where the new one brings only tests, under names of their own."""
    found = set()
    for cls in (each for each in new.tests if isinstance(each, ast.ClassDef)):
        twin = old.definitions.get(cls.name)
        if isinstance(twin, ast.ClassDef) and _set_up_of(cls) == _set_up_of(twin):
            methods = [f"{cls.name}::{vars(each)['name']}" for each in filter(is_test, cls.body)]
            found |= {cls.name} if old.functions.keys().isdisjoint(methods) else set()
    return found


def _set_up_of(cls: ast.ClassDef) -> list[list[str]]:
    members = cls.body[ast.get_docstring(cls) is not None :]
    parts = (*cls.bases, *cls.decorator_list, *(each for each in members if not is_test(each)))
    return list(map(outline, parts))


def _new_methods(old: SuiteFile, new: SuiteFile, classes: Collection[str]) -> Iterator[Edit]:
    for name in sorted(classes):
        for method in filter(is_test, new.definitions[name].body):
            text = "\n".join(new.lines[new.start_of(method) - 1 : method.end_lineno])
            yield inserting(old.end_of(old.definitions[name]) + 1, f"\n{text}\n")


def _new_blocks(old: SuiteFile, new: SuiteFile, shared: Collection[str]) -> str:
    """Its statements that the file lacks, each with the comments and blank lines before it."""
    present, lines, start = list(map(outline, old.tree.body)), [], 0
    for statement in new.tree.body:
        is_known = outline(statement) in present or getattr(statement, "name", "") in shared
        is_known = is_known or getattr(statement, "name", "") in old.definitions
        if not (is_known or isinstance(statement, ast.Import | ast.ImportFrom)):
            lines += new.lines[start : new.end_of(statement)]
        elif not start and new.start_of(statement) > 1:  # what is said of them all
            lines += [each for each in new.lines[: new.start_of(statement) - 1] if each]
        start = max(start, new.end_of(statement))
    return "\n".join(line for line in lines if not line.startswith(("# ruff:", "# mypy:"))).strip(
        "\n"
    )


def _after_clean_tests(file: SuiteFile, text: str) -> Edit:
    headings = (n for n, line in enumerate(file.lines, 1) if line and line in HEADINGS)
    limit = min(file.fence, next(headings, file.fence))
    end = max(file.end_of(each) for each in file.tree.body if each.lineno < limit)
    return inserting(end + 1, f"\n\n{text}\n" * bool(text))


def with_other_names(text: str, names: Collection[str], taken: Collection[str]) -> str:
    """The text with new names for those, which mean something else in the file that it joins."""
    file = SuiteFile(text)
    used = {*taken, *names_read(file.tree), *names_bound(file.tree, nested=True)}
    new = {name: unused(other_name(name), used) for name in names}
    return renamed(file, new)


def renamed(file: SuiteFile, new: Mapping[str, str]) -> str:
    return applied(file.text, _renamings(file, new))


def other_name(name: str) -> str:
    if name.startswith("test"):
        return f"{name}_on_other_input"
    if name.isupper():
        return f"OTHER_{name}"
    return f"{name}Variant" if name[0].isupper() else f"other_{name}"


def _renamings(file: SuiteFile, new: Mapping[str, str]) -> Iterator[Edit]:
    def at(line: int, column: int, name: str) -> Edit:
        return Edit((line, column), (line, column + len(name.encode())), new[name])

    for part in ast.walk(file.tree):
        match part:
            case ast.Name(name) | ast.arg(name) if name in new:
                yield at(part.lineno, part.col_offset, name)
            case ast.alias(name, None) if "." in name and (top := name.partition(".")[0]) in new:
                yield replacing(part, f"{name} as _{name.replace('.', '_')}, {top} as {new[top]}")
            case ast.Call(ast.Attribute(attr=callee), [_, *_] as given) if callee in _NAMING:
                for each in given[: 1 if callee == "parametrize" else None]:
                    text = ast.get_source_segment(file.text, each) or ""
                    if isinstance(each, ast.Constant | ast.Tuple | ast.List):
                        yield replacing(each, re.sub(r"\w+", lambda w: new.get(w[0], w[0]), text))
            case ast.alias(name, alias) if (alias or name) in new:
                yield replacing(part, f"{name} as {new[alias or name]}")
            case ast.Call(ast.Name(callee), _, keywords) if callee in file.definitions:
                yield from (
                    at(k.lineno, k.col_offset, str(k.arg)) for k in keywords if k.arg in new
                )
        if isinstance(part, Definition) and part.name in new and not part.col_offset:
            opening = re.findall(r"^(?:async\s+)?\w+\s+", file.lines[part.lineno - 1])[0]
            yield at(part.lineno, len(opening), part.name)
