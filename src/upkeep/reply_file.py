"""A model's reply as a test file: which of its tests are clean, and what each needs of it."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from ..subject.references import is_private
from ..testcase.literals import unused
from ..testcase.read.recovery import code_blocks
from ..testcase.verbatim import names_bound, names_read
from .editing import Edit, applied, replacing
from .suite_file import Definition, SuiteFile, is_autouse, is_test

_IMPORTS = ast.Import | ast.ImportFrom
_DOUBLES = re.compile(r"Mock$|^SimpleNamespace$|^create_autospec$|^patch$|^object$")
_WEAK = re.compile(r"^(isinstance|callable|hasattr)\(|is (not )?None$|^True$")


class ReplyFile:
    def __init__(self, text: str, package: str) -> None:
        """Raises SyntaxError or ValueError unless its code is Python."""
        self._file = SuiteFile("\n".join(code_blocks(text)))
        self._package = package
        kinds = _IMPORTS | Definition | ast.Assign | ast.AnnAssign
        # An assignment to anything but a name would act on every test in the file.
        self._body = [s for s in self._file.tree.body if isinstance(s, kinds) and names_bound(s)]
        self._projects = {name for s in self._body for name in _imported_from(s, package)}

    @cached_property
    def has_support(self) -> bool:
        """Whether it has fixtures, helpers or classes, which a case can only imitate."""
        return any(isinstance(s, Definition) and not is_test(s) for s in self._body)

    @cached_property
    def clean_surplus(self) -> int:
        """How many more of its tests are clean than are not."""
        return 2 * len(self.clean_tests(may_fake=True)) - len(self._file.tests)

    def clean_tests(self, may_fake: bool) -> list[str]:
        tests = [test for test in self._file.tests if _checks_a_value(test)]
        return [test.name for test in tests if self._is_clean(self._needed([test.name]), may_fake)]

    def text_of(self, tests: Collection[str]) -> str:
        """Those tests with all that they need, imports first."""
        needed = self._needed(tests)
        imports = "\n".join(self._file.source(s) for s in needed if isinstance(s, _IMPORTS))
        rest = (self._file.source(s) for s in needed if not isinstance(s, _IMPORTS))
        return "\n\n\n".join([imports, *rest]) + "\n"

    def _needed(self, tests: Collection[str]) -> list[ast.stmt]:
        wanted = {
            *tests,
            *(s.name for s in self._body if isinstance(s, Definition) and is_autouse(s)),
        }
        chosen: set[ast.stmt] = set()
        while more := [s for s in self._body if s not in chosen and names_bound(s) & wanted]:
            chosen.update(more)
            wanted.update(*(SuiteFile(self._file.source(each)).names_read for each in more))
        return [s for s in self._body if s in chosen and getattr(s, "module", "") != "__future__"]

    def _is_clean(self, statements: list[ast.stmt], may_fake: bool) -> bool:
        """By the same rules as `search/smells.py`, as far as text can show."""
        parts = [part for statement in statements for part in ast.walk(statement)]
        own = {"self", *(t.id for p in parts if _makes_double(p) for t in _targets(p))}
        own |= {name for p in parts if isinstance(p, ast.With) for name in names_bound(p)}
        defined = {p.name for p in parts if isinstance(p, Definition)}
        defined |= {p.attr for p in parts if isinstance(p, ast.Attribute) and _root(p) == "self"}
        for part in parts:
            name = getattr(part, "attr", None) or getattr(part, "arg", None)
            name = part.name if isinstance(part, ast.alias) else name
            if name and is_private(name) and name not in defined:
                return False
            if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
                if _root(part) not in own:
                    return False
            if isinstance(part, ast.Call):
                callee = ast.unparse(part.func).rpartition(".")[2]
                is_fake = bool(_DOUBLES.search(callee)) or callee == "setattr"
                if callee == "__new__" or (is_fake and (not may_fake or self._fakes_ours(part))):
                    return False
        return True

    def _fakes_ours(self, call: ast.Call) -> bool:
        """Whether a patch or a mock is of anything but another library's."""
        specs = [each.value for each in call.keywords if each.arg in ("spec", "spec_set", "target")]
        is_patch = not ast.unparse(call.func).endswith(("Mock", "Namespace", "autospec"))
        for target in (*call.args[:1], *specs):
            names = [each.value for each in call.args[:2] if isinstance(each, ast.Constant)]
            if any(is_private(word) for name in names for word in str(name).split(".")):
                return True
            if isinstance(target, ast.Constant):
                return str(target.value).partition(".")[0] == self._package
            imported = {
                name for s in self._body if isinstance(s, _IMPORTS) for name in names_bound(s)
            }
            if _root(target) in self._projects or (is_patch and _root(target) not in imported):
                return True
        return False


def with_other_names(text: str, names: Collection[str], taken: Collection[str]) -> str:
    """The text with new names for those, which mean something else in the file that it joins."""
    file = SuiteFile(text)
    used = {*taken, *names_read(file.tree), *names_bound(file.tree, nested=True)}
    new = {name: unused(_other(name), used) for name in names}
    return applied(text, _renamings(file, new))


def _other(name: str) -> str:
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
            case ast.alias(name, alias) if (alias or name) in new:
                yield replacing(part, f"{name} as {new[alias or name]}")
            case ast.Call(ast.Name(callee), _, keywords) if callee in file.definitions:
                yield from (
                    at(k.lineno, k.col_offset, str(k.arg)) for k in keywords if k.arg in new
                )
        if isinstance(part, Definition) and part.name in new and not part.col_offset:
            opening = re.findall(r"^(?:async\s+)?\w+\s+", file.lines[part.lineno - 1])[0]
            yield at(part.lineno, len(opening), part.name)


def _checks_a_value(test: Definition) -> bool:
    checks = (ast.unparse(part.test) for part in ast.walk(test) if isinstance(part, ast.Assert))
    return "raises(" in ast.unparse(test) or not all(map(_WEAK.search, checks))


def _imported_from(statement: ast.stmt, package: str) -> set[str]:
    if not isinstance(statement, _IMPORTS):
        return set()
    origin = getattr(statement, "module", None)
    ours = (a for a in statement.names if (origin or a.name).partition(".")[0] == package)
    return {name for alias in ours for name in names_bound(alias)}


def _makes_double(part: ast.AST) -> bool:
    value = getattr(part, "value", None) if isinstance(part, ast.Assign) else None
    return isinstance(value, ast.Call) and bool(
        _DOUBLES.search(ast.unparse(value.func).split(".")[-1])
    )


def _targets(part: ast.AST) -> list[ast.Name]:
    return [each for each in getattr(part, "targets", ()) if isinstance(each, ast.Name)]


def _root(part: ast.expr) -> str:
    while isinstance(part, ast.Attribute | ast.Subscript):
        part = part.value
    return part.id if isinstance(part, ast.Name) else ""
