"""The benchmarks' judge of clean tests: a pytest plug-in that shares no code with covsearch.

    PYTHONPATH=benchmarks/judge pytest -p smells --project shop tests/generated

That records each test's smells in smells.json. A second run with `--only-clean` keeps to the
tests that had none, so coverage measured around it is clean coverage.

| Smell     | The test, or a fixture or helper of its file that it names           |
| private   | uses a name with one leading underscore                              |
| poked     | sets a project's field that has no setter, or goes round `__init__`  |
| own-patch | replaces one of the project's functions or classes                   |
| own-mock  | gives a mock the `spec` of a project's class that could be built     |
| hollow    | checks only a type, that there is a result, or a procedure's None    |
"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

RECORD = Path("smells.json").absolute()
FAKE_MAKERS = {"Mock", "MagicMock", "AsyncMock", "SimpleNamespace", "create_autospec"}
FAKE_MAKERS |= {"patch", "object"}
NAMED_BY_TEXT = {"patch", "object", "setattr", "getattr"}
Function = ast.FunctionDef | ast.AsyncFunctionDef


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--project", required=True, help="the top-level package")
    parser.addoption("--only-clean", action="store_true", help="by an earlier run's smells.json")


def pytest_configure(config: pytest.Config) -> None:
    is_second = config.getoption("only_clean")
    config.pluginmanager.register(Filter() if is_second else Judge(config.getoption("project")))


class Filter:
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        verdicts = json.loads(RECORD.read_text())
        items[:] = [item for item in items if verdicts.get(item.nodeid) == []]


class Judge:
    """Reads each test's source, and watches what it replaces as it runs."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._verdicts: dict[str, set[str]] = {}
        self._current: set[str] = set()
        self._record = RECORD.open("w")  # before any test can patch `open`
        self._watch_mocks()

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        project = Project(self._package)
        for item in items:
            file = parsed(item.path)
            if test := file.functions.get(getattr(item, "originalname", "")):
                self._verdicts[item.nodeid] = set(Reading(test, file, project).smells())

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._current = self._verdicts.get(item.nodeid, set())

    def pytest_sessionfinish(self) -> None:
        with self._record:
            verdicts = {test: sorted(smells) for test, smells in self._verdicts.items()}
            json.dump(verdicts, self._record, indent=1)

    def _owns(self, thing: object) -> bool:
        return str(getattr(thing, "__module__", "")).partition(".")[0] == self._package

    def _note_replaced(self, original: object) -> None:
        if callable(original) and self._owns(original):
            self._current.add("own-patch")

    def _watch_mocks(self) -> None:
        start_patch, make_mock = mock._patch.__enter__, mock.NonCallableMock.__init__
        set_attribute = pytest.MonkeyPatch.setattr

        def starting(patch):
            fake = start_patch(patch)
            self._note_replaced(patch.temp_original)
            return fake

        def making(fake, spec=None, *arguments, **options):
            cls = spec or options.get("spec_set")
            if isinstance(cls, type) and self._owns(cls):
                if not (inspect.isabstract(cls) or getattr(cls, "_is_protocol", False)):
                    self._current.add("own-mock")
            make_mock(fake, spec, *arguments, **options)

        def setting(patch, *arguments, **options):
            set_attribute(patch, *arguments, **options)
            owner, name, before = patch._setattr[-1]
            before = getattr(before, "__func__", before)
            if getattr(owner, name) is not before:
                self._note_replaced(before)

        mock._patch.__enter__, mock.NonCallableMock.__init__ = starting, making
        pytest.MonkeyPatch.setattr = setting


class Project:
    """What the source of the package's loaded modules says about names."""

    def __init__(self, package: str) -> None:
        self.fields, self.setters, self.value_givers = set[str](), set[str](), set[str]()
        modules = [m for name, m in list(sys.modules.items()) if name.partition(".")[0] == package]
        for path in {str(getattr(module, "__file__", "")) for module in modules}:
            if path.endswith(".py"):
                for node in ast.walk(ast.parse(Path(path).read_bytes())):
                    self._note(node)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Attribute(ast.Name("self"), field):
                self.fields.add(field)
            case ast.ClassDef(body=body):
                declared = (each for each in body if isinstance(each, ast.AnnAssign))
                self.fields.update(ast.unparse(each.target) for each in declared)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                if any(ast.unparse(each).endswith(".setter") for each in node.decorator_list):
                    self.setters.add(name)
                values = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
                if any(value and ast.unparse(value) != "None" for value in values):
                    self.value_givers.add(name)


class File:
    def __init__(self, path: Path) -> None:
        parts = list(ast.walk(ast.parse(path.read_bytes())))
        self.functions = {each.name: each for each in parts if isinstance(each, Function)}
        aliases = (each for each in parts if isinstance(each, ast.alias) and each.asname)
        self.real_names = {each.asname: each.name.rpartition(".")[2] for each in aliases}


parsed = cache(File)


class Reading:
    """One test, with every function of its file that it names, and that those name."""

    def __init__(self, test: Function, file: File, project: Project) -> None:
        self._test, self._file, self._project = test, file, project
        self._parts: list[ast.AST] = []
        functions = [test]
        for function in functions:
            for part in ast.walk(function):
                self._parts.append(part)
                named = file.functions.get(getattr(part, "id", None) or getattr(part, "arg", None))
                functions += [named] if named and named not in functions else []
        self._values: dict[str, ast.expr] = {}
        for part in self._parts:
            match part:
                case ast.Assign([place, *_], value) | ast.withitem(value, ast.expr() as place):
                    self._values[ast.unparse(place)] = value

    def smells(self) -> Iterator[str]:
        names = (name for part in self._parts for name in self._names_in(part))
        if any(n[0] == "_" and n.strip("_") and not n.endswith("__") for n in filter(None, names)):
            yield "private"
        if any(map(self._pokes, self._parts)):
            yield "poked"
        own = list(ast.walk(self._test))
        if not any(name_called(part).startswith(("assert", "raises", "warns")) for part in own):
            if all(self._is_hollow(part.test) for part in own if isinstance(part, ast.Assert)):
                yield "hollow"

    def _names_in(self, part: ast.AST) -> list[str]:
        match part:
            case ast.Name(name):
                return [self._file.real_names.get(name, name)]
            case ast.Attribute(_, name) | ast.keyword(str(name)):
                return [name]
            case ast.Call(args=given) if name_called(part) in NAMED_BY_TEXT:
                texts = (getattr(each, "value", None) for each in given[:2])
                return [text.rpartition(".")[2] for text in texts if isinstance(text, str)]
        return []

    def _pokes(self, part: ast.AST) -> bool:
        match part:
            case ast.Attribute(owner, field, ast.Store()):
                root = ast.unparse(owner).partition(".")[0]
                is_fake = root == "self" or name_called(self._values.get(root)) in FAKE_MAKERS
                return not is_fake and field in self._project.fields - self._project.setters
            case ast.Call(ast.Name("setattr")):
                return True
        return name_called(part) == "__new__"

    def _is_hollow(self, check: ast.expr) -> bool:
        text = ast.unparse(check)
        if isinstance(check, ast.Compare) and text.endswith(" is None"):
            source = self._values.get(ast.unparse(check.left), check.left)
            source = source.value if isinstance(source, ast.Await) else source
            is_call = isinstance(source, ast.Call)
            return is_call and name_called(source) not in self._project.value_givers
        is_of_type = name_called(check) in ("isinstance", "callable") or ".__name__ ==" in text
        return is_of_type or text.endswith(" is not None")


def name_called(node: ast.AST | None) -> str:
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
