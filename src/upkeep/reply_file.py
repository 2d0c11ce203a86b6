"""A model's reply as a test file that can join another."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from textwrap import indent

from ..breeding.scripts import checks_in
from ..subject.references import is_private
from ..testcase import nodes
from ..testcase.literals import unused
from ..testcase.read.recovery import code_blocks
from ..testcase.read.scope import COMMON_NAMES
from ..testcase.verbatim import first_line, names_bound, names_read
from ..testcase.write.guard import is_guard_call
from .doubts import CLAIM
from .editing import Edit, applied, deleting, inserting
from .merging import other_name, renamed
from .pruning import Cut, pruned
from .record import outline
from .suite_file import Definition, SuiteFile, is_test

MAX_MENDINGS = 20  # each takes out one definition that is not Python
_OPENING = re.compile(r"( *)(?:@|(?:async def|def|class) (\w+))")
# A script's ending, and a search for the module, which the file's own opening does properly.
_IDLE = re.compile(r"if __name__ ==|sys\.path\.|(pytest|unittest)\.main\(|print\(|test\w*\(")
_SET_UP = "@pytest.fixture(autouse=True)\ndef set_up_module():\n"
_OPTIONAL = "with contextlib.suppress(ImportError):  # if it goes, only its users fail\n"


class ReplyFile:
    """Its import changes nothing that outlasts its tests, and it has the imports it needs."""

    def __init__(self, reply: str, module: str) -> None:
        self._module = module
        self.broken: list[str] = []  # the names of tests that are not Python, or were cut off
        is_cut_off = reply.count("```") % 2 == 1 and not reply.rstrip().endswith("```")
        blocks = code_blocks(reply.rpartition("\n")[0] if is_cut_off else reply)
        self._file = self._mended("\n\n\n".join(block.strip("\n") for block in blocks) + "\n")
        for name, last in list(self._file.functions.items())[-1:] if is_cut_off else ():
            if not any(checks_in(last)):
                self.broken.append(name)
                self._file = SuiteFile(pruned(self._file, [Cut(name)]))

    def undo_copies(self, originals: Collection[tuple[str, str]]) -> None:
        """A weak model pastes the code under test, and would test or even register its copy.

        `originals` are the module's `marks_of`.
        """
        edits = []
        for statement in self._file.tree.body:
            if isinstance(statement, Definition) and marks_of([statement]) & {*originals}:
                real = f"from {self._module} import {statement.name}\n" * (statement.name != "_")
                end = (statement.end_lineno or 0) + 1, 0
                edits.append(Edit((first_line(statement), 0), end, real))
        self._file = SuiteFile(applied(self._file.text, edits))

    def completed(self, exported: Collection[str], known: Collection[str]) -> SuiteFile:
        """`exported` are the module's names, and `known` those of the file that it is to join."""
        file = SuiteFile(applied(self._file.text, self._edits()))
        file = SuiteFile(applied(file.text, _claims_for_marks(file)))
        imported = (n for s in file.tree.body if _is_import(s) for n in names_bound(s))
        if taken := {name: f"the_{name}" for name in imported if name.startswith("test_")}:
            is_fixture = {part.arg for part in ast.walk(file.tree) if isinstance(part, ast.arg)}
            new = {name: other for name, other in taken.items() if name not in is_fixture}
            file = SuiteFile(renamed(file, new))  # or pytest would run the project's function
        bound = {*names_bound(file.tree, nested=True), *known, *vars(builtins)}
        imports = (
            self._import_of(name, exported) for name in sorted(names_read(file.tree) - bound)
        )
        top = file.start_of(file.tree.body[0]) if file.tree.body else 1
        return SuiteFile(applied(file.text, [inserting(top, "".join(imports))]))

    def _mended(self, text: str) -> SuiteFile:
        for _ in range(MAX_MENDINGS):
            try:
                compile(text, "<reply>", "exec", dont_inherit=True)
                return SuiteFile(text)
            except SyntaxError as error:
                lines = text.split("\n")
                span, name = _around(lines, min(error.lineno or 1, len(lines)) - 1)
                self.broken += [name] * name.startswith("test")
                text = "\n".join(lines[: span.start] + lines[span.stop :])
            except (ValueError, RecursionError, MemoryError):
                break
        return SuiteFile("")

    def _edits(self) -> Iterator[Edit]:
        file, body = self._file, self._file.tree.body
        own = {name for s in body if not _is_import(s) for name in names_bound(s)}
        last = {each.name: each for each in body if isinstance(each, Definition)}
        moved: list[ast.stmt] = []
        for statement in body:
            source = file.source(statement)
            whole = (first_line(statement), 0), ((statement.end_lineno or 0) + 1, 0)
            is_prose = isinstance(statement, ast.Expr) and not isinstance(statement.value, ast.Call)
            is_hidden = last.get(getattr(statement, "name", ""), statement) is not statement
            if statement is body[0] and (about := ast.get_docstring(file.tree)):
                more = indent(about.partition("\n\n")[2], "# ", lambda line: True)  # past its title
                yield Edit(*whole, re.sub(r" +\n", "\n", f"{more}\n") * bool(more))
            elif is_hidden and is_test(statement) and isinstance(statement, Definition):
                if outline(statement) == outline(last[statement.name]):
                    yield deleting(file, first_line(statement), statement.end_lineno or 0)
                else:
                    own.add(name := unused(other_name(statement.name), own))
                    yield Edit(*whole, source.replace(f" {statement.name}", f" {name}", 1) + "\n")
            elif is_prose or is_hidden or _IDLE.match(source) or is_guard_call(statement):
                yield deleting(file, first_line(statement), statement.end_lineno or 0)
            elif isinstance(statement, ast.ImportFrom):
                if text := self._with_private_apart(statement):
                    yield Edit(*whole, text)
            elif names_bound(statement) or source.startswith("pytest.importorskip("):
                continue
            elif re.split(r"\W", source)[0] not in own:
                moved.append(statement)
                yield deleting(file, first_line(statement), statement.end_lineno or 0)
        if moved:  # what they change can then be put back after each test
            text = indent("\n".join(map(file.source, moved)), "    ")
            end = (len(file.lines), 0)
            yield Edit(end, end, f"\n\n{_SET_UP}{text}\n")

    def _with_private_apart(self, statement: ast.ImportFrom) -> str:
        origin = statement.module or ""
        is_inner = any(map(is_private, origin.split("."))) and origin != self._module
        private = [each for each in statement.names if is_inner or is_private(each.name)]
        public = [each for each in statement.names if each not in private]
        if not private or origin.partition(".")[0] != self._module.partition(".")[0]:
            return ""
        first, second = (ast.unparse(ast.ImportFrom(origin, each, 0)) for each in (public, private))
        return f"{first}\n" * bool(public) + f"{_OPTIONAL}    {second}\n"

    def _import_of(self, name: str, exported: Collection[str]) -> str:
        known = COMMON_NAMES.get(name)
        if name in (*sys.stdlib_module_names, "pytest", self._module.partition(".")[0]):
            return f"import {name}\n"
        if name in exported and not name.startswith("_"):
            return f"from {self._module} import {name}\n"
        path = known.value.replace(":", ".").strip(".") if known and known.kind == nodes.REF else ""
        home, _, last = (path or self._module).rpartition(".")
        return f"from {home} import {name}\n" if last == name else ""


def _claims_for_marks(file: SuiteFile) -> Iterator[Edit]:
    """An author who expects a test to fail says that the code is wrong."""
    for function in file.functions.values():
        for mark in (
            each for each in function.decorator_list if ".xfail" in ast.unparse(each)[:20]
        ):
            reasons = [each.value for each in getattr(mark, "keywords", ()) if each.arg == "reason"]
            said = " ".join(str(getattr(each, "value", "")) for each in reasons).split()
            comment = (
                f"{' ' * function.col_offset}{CLAIM} {' '.join(said) or 'it is marked xfail'}\n"
            )
            yield Edit((mark.lineno, 0), ((mark.end_lineno or 0) + 1, 0), comment)


def marks_of(body: Iterable[ast.stmt]) -> set[tuple[str, str]]:
    """A copy of a definition has its name, and it or one of its methods ends in the same way."""
    return {
        (definition.name, ast.dump(part.body[-1]))
        for definition in body
        if isinstance(definition, Definition)
        for part in (definition, *definition.body)
        if isinstance(part, Definition)
    }


def _around(lines: list[str], index: int) -> tuple[range, str]:
    """The innermost definition that holds a line, or else its statement."""
    if not lines[index].strip() and any(each.strip() for each in lines[:index]):
        index = max(n for n in range(index) if lines[n].strip())
    openings = {n: found for n, line in enumerate(lines) if (found := _OPENING.match(line))}
    start = max((n for n in openings if n <= index), default=None)
    top = max((n for n in range(index + 1) if re.match(r"[^\s)\]}#]", lines[n])), default=index)
    if start is None or start < top:
        rest = takewhile(lambda line: re.match(r"[\s)\]}]|$", line), lines[top + 1 :])
        return range(top, top + 1 + len(list(rest))), ""
    margin = len(openings[start][1])
    peers = [n for n, each in openings.items() if len(each[1]) <= margin]
    head = next((n for n in peers if n >= start and openings[n][2]), len(lines))
    while (earlier := [n for n in peers if n < start]) and not openings[earlier[-1]][2]:
        start = earlier[-1]  # a decorator
    stop = next((n for n in peers if n > head), len(lines))
    return range(start, stop), openings[head][2] if head in openings else ""


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)
