"""The calls that people have written: in docstrings, docs, the project's code and its tests.

None of those files is run. Each call is lifted out with the steps that make its arguments, and
is kept only if it needs nothing but plain values and modules that the target has loaded.
"""

from __future__ import annotations

import ast
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from inspect import cleandoc
from itertools import islice
from types import FunctionType
from typing import NamedTuple

from ..testcase.nodes import Node
from ..testcase.read.flattening import flat_tests
from ..testcase.read.reader import read_test
from ..testcase.read.recovery import parsed, statements
from ..testcase.read.scope import Scope
from . import documents as files
from .catalogue import Catalogue
from .documents import Document, blocks_in
from .evidence import Function, definitions
from .lifting import Lifter
from .load import import_root
from .references import last_name, resolve

# Together these keep reading to a fraction of a second.
MAX_BYTES_PARSED = 250_000  # of code, and as much again of tests
MAX_BYTES_WALKED = 100_000
MAX_LINES_READ = 500  # of each kind of source
MAX_BODIES_PER_NAME = 6  # functions or tests that are read for calling one name
MAX_ROWS = 6  # of one table of tests
MAX_EXAMPLES_PER_NAME = 30
MAX_TEXTS = 60
MAX_TEXT = 600  # of a sample: more would not be read in a test
MAX_PASSAGE = 40  # statements of a page that are read as one test

_PYTHON = re.compile(r"|py\w*|doctest|default")
_NOT_DATA = frozenset("bash sh shell console zsh bat powershell text txt none".split())
_ALSO_CALLED = {"md": "markdown", "yml": "yaml", "cfg": "configparser", "ini": "configparser"}


class Example(NamedTuple):
    name: str  # of what its last step calls, or "" for an operator
    case: Node


class Sample(NamedTuple):
    file: str  # a name for it
    text: str


class RealUse:
    """The lists are in the order of how well their sources show ordinary use."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.calls: list[Example] = []
        self.samples: list[Sample] = []
        self.elsewhere: list[ast.Call] = []  # in other files, also those with unknown arguments
        self._subject = catalogue.subject
        self._walked = 0
        public = [t for t in (*catalogue.routines, *catalogue.entrances) if not t.private]
        self._names = {name for t in public for name in (t.name, last_name(t.reference))}
        self._lifter = Lifter(catalogue, self._names)
        self._seen: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._bodies: Counter[str] = Counter()
        self._room = 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd escapes
            self._gather(catalogue, files.documents(self._subject))

    def calls_in(self, case: Node) -> Iterator[Node]:
        """Those of the module or its entrances, in a test that was written for another module."""
        return (lifted for _, lifted in self._lifter.calls_in(case))

    def _gather(self, catalogue: Catalogue, found: list[Document]) -> None:
        subject = self._subject
        self._room = MAX_LINES_READ
        for text in docstrings(subject.tree):
            self._page(text, subject.name)
        self._room = MAX_LINES_READ
        for page in (each for each in found if each.kind == files.PAGE):
            if self._room > 0 and subject.name.partition(".")[0] in page.text:
                self._page(page.text, subject.name)
        for reference in dict.fromkeys(routine.reference for routine in catalogue.entrances):
            if type(thing := resolve(reference)) in (FunctionType, type):
                self._page(cleandoc(thing.__doc__ or ""), thing.__module__)
        for kind in (files.TEST, files.CODE):
            self._room, self._bodies = MAX_LINES_READ, Counter()
            self._sources([each for each in found if each.kind == kind], catalogue)
        for sample in (each for each in found if each.kind == files.SAMPLE):
            self._sample(os.path.basename(sample.path), sample.text)

    def _page(self, text: str, module: str) -> None:
        body: list[ast.stmt] = []
        is_relevant = bool(self._called_in(text))
        for language, code in blocks_in(text.replace("/path/to/", "")):
            if not _PYTHON.fullmatch(language):
                if language not in _NOT_DATA:
                    self._sample(f"sample.{language}", f"{code}\n")
            elif is_relevant:
                with suppress(Exception):  # the text may be anything
                    body += statements(code) if language == "pycon" else _statements(code)
        imports = [each for each in body if isinstance(each, ast.Import | ast.ImportFrom)]
        for start in range(0, len(body), MAX_PASSAGE // 2):
            passage = body[start : start + MAX_PASSAGE]
            if self._room > 0 and (not start or len(passage) > MAX_PASSAGE // 2):
                self._room -= len(passage)
                self._read([*imports, *passage], module, _globals(module))

    def _sources(self, found: list[Document], catalogue: Catalogue) -> None:
        subject, room = self._subject, MAX_BYTES_PARSED
        homes = {t.reference.partition(":")[0] for t in catalogue.entrances} | {subject.name}
        stems = sorted(home.rpartition(".")[2] for home in homes)
        any_stem = "|".join(map(re.escape, stems))
        imports = re.compile(rf"^[ \t]*(?:from|import) [^\n]*\b(?:{any_stem})\b", re.MULTILINE)
        shared = {os.path.dirname(d.path): d for d in found if d.path.endswith("/conftest.py")}
        for document in found:
            is_own = document.path == subject.path
            is_named = any(stem in document.text for stem in stems)  # far quicker than the pattern
            if self._room <= 0 or not (is_own or (is_named and imports.search(document.text))):
                continue
            if not is_own and (len(document.text) > room or not self._called_in(document.text)):
                continue
            room -= len(document.text) * (not is_own)
            text = subject.source if is_own else document.text
            if tree := subject.tree if is_own else parsed(text):
                if not is_own and self._walked + len(text) <= MAX_BYTES_WALKED:
                    self._walked += len(text)
                    self.elsewhere += [n for n in ast.walk(tree) if isinstance(n, ast.Call)]
                if document.kind == files.TEST:
                    self._tests(tree, text.split("\n"), shared.get(os.path.dirname(document.path)))
                else:
                    self._callers(tree, text.split("\n"), self._module_at(document.path))

    def _tests(self, tree: ast.Module, lines: list[str], conftest: Document | None) -> None:
        def wanted(body: list[ast.stmt]) -> Iterator[ast.stmt]:
            for each in body:
                if isinstance(each, ast.ClassDef):
                    each.body = list(wanted(each.body))
                is_test = isinstance(each, Function) and each.name.startswith("test")
                if not is_test or self._is_worth_reading(each, lines):
                    yield each

        fixtures = parsed(conftest.text) if conftest else None
        body = [*(fixtures.body if fixtures else ()), *wanted(tree.body)]
        with suppress(Exception):
            flat = flat_tests([each for each in body if not getattr(each, "level", 0)], ())
            for test in islice(flat, MAX_ROWS * MAX_EXAMPLES_PER_NAME):
                self._read(test.body, self._subject.name, _globals(self._subject.name))

    def _callers(self, tree: ast.Module, lines: list[str], module: str) -> None:
        """A loaded module's names are known. Of any other, the top level is read for them."""
        loose = [each for each in tree.body if not isinstance(each, Function | ast.ClassDef)]
        is_loaded = module in sys.modules
        kinds = (ast.Import, ast.ImportFrom, ast.Assign)
        before = [] if is_loaded else [_absolute(s, module) for s in loose if isinstance(s, kinds)]
        places: list[ast.stmt] = [
            *(f for _, f in definitions(tree)),
            *(s for s in loose if isinstance(s, ast.If)),
        ]
        places += [each for each in loose if isinstance(each, ast.Expr | ast.Assign)]
        for place in places:
            if self._is_worth_reading(place, lines):
                body = place.body if isinstance(place, Function | ast.If) else [place]
                given = place.args.args if isinstance(place, Function) else []
                names = _globals(module).keys() - {each.arg for each in given}
                self._read([*before[:MAX_PASSAGE], *_unnested(body)], module, names, False)

    def _is_worth_reading(self, tree: ast.stmt, lines: list[str]) -> bool:
        own = lines[tree.lineno - 1 + isinstance(tree, Function) : tree.end_lineno]
        called = self._called_in("\n".join(own))
        if self._room <= 0 or all(self._bodies[name] >= MAX_BODIES_PER_NAME for name in called):
            return False
        self._bodies.update(called)
        self._room -= len(own)
        return True

    def _called_in(self, text: str) -> set[str]:
        return self._names.intersection(re.findall(r"(\w+)\(", text))

    def _read(
        self, body: list[ast.stmt], module: str, names: Collection[str], guessing: bool = True
    ) -> None:
        with suppress(Exception):  # whatever the text, what was read so far is kept
            for case, _ in read_test(body, Scope(module, names, guessing=guessing)):
                for name, lifted in self._lifter.calls_in(case):
                    if (
                        self._counts[name] < MAX_EXAMPLES_PER_NAME
                        and repr(lifted) not in self._seen
                    ):
                        self._seen.add(repr(lifted))
                        self._counts[name] += 1
                        self.calls.append(Example(name, lifted))

    def _sample(self, file: str, text: str) -> None:
        """Only in a format that the target or its package speaks of."""
        ending = file.rpartition(".")[2].lower()
        if len(self.samples) >= MAX_TEXTS or not self._speaks_of(ending):
            return
        if len(text) > MAX_TEXT and ending not in ("json", "xml"):  # those cannot be cut
            text = text[: text.rfind("\n", 0, MAX_TEXT // 2) + 1]
        if text.strip() and len(text) <= MAX_TEXT:
            self.samples.append(Sample(file, text))

    def _speaks_of(self, ending: str) -> bool:
        name, source = self._subject.name, self._subject.source
        about = f"{_globals(name.partition('.')[0]).get('__doc__')} {source}"
        words = "|".join(map(re.escape, (ending, _ALSO_CALLED.get(ending, ending))))
        return ending in name or bool(re.search(rf"(?i)(?<![a-z])(?:{words})(?![a-z])", about))

    def _module_at(self, path: str) -> str:
        if path == self._subject.path:
            return self._subject.name
        name = os.path.relpath(path, import_root(self._subject)).removesuffix(".py")
        return name.replace(os.sep, ".").removesuffix(".__init__")


@lru_cache(1)
def real_use(catalogue: Catalogue) -> RealUse:
    """A worker reads them once, for all its forks."""
    return RealUse(catalogue)


def docstrings(tree: ast.Module) -> Iterator[str]:
    pending: list[ast.AST] = [tree]
    for node in pending:
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            pending += node.body
            if text := ast.get_docstring(node):
                yield text


def _globals(module: str) -> dict[str, object]:
    return getattr(sys.modules.get(module), "__dict__", {})


def _statements(code: str) -> list[ast.stmt]:
    tree = parsed(code)
    return list(_unnested(tree.body)) if tree else []


def _unnested(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Only the calls matter, and not the conditions under which they are made."""
    for each in body:
        if isinstance(each, ast.If | ast.For | ast.While | ast.Try | ast.With):
            yield from _unnested(each.body)
        elif not isinstance(each, Function | ast.ClassDef):
            yield each


def _absolute(statement: ast.stmt, module: str) -> ast.stmt:
    if not (isinstance(statement, ast.ImportFrom) and statement.level):
        return statement
    parts = [*module.split(".")[: -statement.level], statement.module]
    return ast.ImportFrom(".".join(filter(None, parts)), statement.names, 0)
