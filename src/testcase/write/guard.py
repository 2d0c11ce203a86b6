"""The part of every written file that keeps its tests from doing harm outside the sandbox.

`isolated` points the code away from the real world, and `guard` refuses what still gets through.
"""

from __future__ import annotations

import ast
from string import Template
from textwrap import indent

from .. import nodes
from ..isolation import Isolation, in_test_folder
from ..literals import quoted
from .expressions import Helpers, Writer
from .fixtures import autouse_fixture
from .imports import Imports
from .unparsing import INDENT, source_of

_GUARD = "Fail a test that connects, starts a process or changes a file elsewhere."
_HARMFUL = "Whether an audit event acts on anything but what is in the folder."
_DEFERRING = "Start the project's own fixture after tmp_path, which it would hinder."
_ISOLATED = "Give each test its own folders and settings in place of the real ones."
_DROPPING = "The exit handlers that the import sets would act on real files."
_KEEPING = "Importing the module overwrites files. Put the real ones back afterwards."
# As `ast.unparse` spells them, so that they are recognised however the file was formatted.
_KEEP, _DROP = "keeping_files()", "mock.patch('atexit.register', register)"

# Tools that watch a test keep their data in .coverage, .hypothesis and __pycache__.
_IS_HARMFUL = Template(rf'''def $is_harmful(event, args, folder):
    """{_HARMFUL}"""
    if not event.startswith(("open", "os.", "shutil", "socket", "sqlite3", "subprocess")):
        return False
    network = r"socket\.(bind|connect|getaddrinfo|gethostby|sendto)"
    process = r"subprocess\.|os\.(exec|fork|kill|posix_spawn|spawn|system)"
    change = r"os\.(chmod|chown|mkdir|remove|rmdir|truncate|utime)|shutil\.rmtree"
    if $re.match(f"{{network}}|{{process}}", event):
        return True
    paths = args[:1] if $re.fullmatch(rf"{{change}}|sqlite3\.connect", event) else ()
    if event == "open" and args[2] & ($os.O_WRONLY | $os.O_RDWR | $os.O_CREAT):
        paths = args[:1]
    elif event in ("os.link", "os.rename", "os.symlink"):
        paths = args[event == "os.symlink" : 2]
    elif event == "os.remove" and $os.path.isdir(f"/proc/self/fd/{{args[1]}}"):
        paths = [f"/proc/self/fd/{{args[1]}}/{{args[0]}}"]
    names = [$os.fsdecode(p).removeprefix("file:") for p in paths if type(p) is not int]
    ours = $re.escape($os.path.realpath(folder))
    free = rf"({{ours}}|/dev/null|.*/(__pycache__|\.hypothesis))(/|$$)|.*/\.coverage[^/]*$$"
    return any(not $re.match(free, $os.path.realpath(name)) for name in names)''')

# The hook asks each thread whether it is guarded, which leaves the owner's threads alone.
_GUARD_FIXTURE = Template(f'''@$pytest.fixture(autouse=True)
def $guard(tmp_path, monkeypatch):
    """{_GUARD}"""
    refused, threads, start = [], [], $threading.Thread.start
    if not hasattr($sys, "guarded"):  # a hook cannot be removed, so all files share one
        vars($sys)["guarded"] = local = $threading.local()
        $sys.addaudithook(lambda *seen: hasattr(local, "watch") and local.watch(*seen))
    this_thread = vars($sys)["guarded"]

    def watch(event, args):
        if $is_harmful(event, args, tmp_path):
            refused.append(f"A generated test may not do this: {{event}} {{args[:2]}}")
            $pytest.fail(refused[-1])

    def start_watched(thread):
        run = thread.run
        thread.run = lambda: vars(this_thread).update(watch=watch) or run()
        threads.append(thread)
        start(thread)

    monkeypatch.setattr(this_thread, "watch", watch, raising=False)
    monkeypatch.setattr("threading.Thread.start", start_watched)
    start_process = "multiprocessing.process.BaseProcess.start"  # it raises no event
    monkeypatch.setattr(start_process, lambda child: watch("os.fork", (child,)))
    # Nothing that the test leaves behind may act later.
    monkeypatch.setattr("atexit.register", lambda handler, /, *_, **__: handler)
    monkeypatch.setattr("weakref.finalize._registry", {{}})
    monkeypatch.setattr("weakref.finalize._registered_with_atexit", True)
    $gc.freeze()
    yield
    for thread in threads:
        if isinstance(thread, $threading.Timer):
            thread.cancel()
        thread.join(timeout=1)
    $gc.collect()$disarming
    $gc.unfreeze()
    if refused:
        $pytest.fail(refused[0], pytrace=False)''')

# Fixtures and the traceback of a failure hold objects until after the guard is gone.
_DISARMING = Template("""
$finalised
    for thing in $gc.get_objects():
        if issubclass(type(thing), finalised):
            idle = {"__del__": lambda _: None, "__slots__": ()}
            object.__setattr__(thing, "__class__", type("Spent", (type(thing),), idle))""")

# The real file is moved aside, so that a handle which the import keeps never leads to it.
_KEEPING_FILES = f'''@contextlib.contextmanager
def keeping_files():
    """{_KEEPING}"""
    kept, importing = set(), True

    def keep(event, args):
        overwrites = event == "os.rename" or (event == "open" and args[2] & os.O_TRUNC)
        if importing and overwrites:
            path = os.path.realpath(str(args[event == "os.rename"]))
            if os.path.isfile(path) and not os.path.exists(f"{{path}}.kept"):
                kept.add(path)
                os.replace(path, f"{{path}}.kept")

    sys.addaudithook(keep)
    try:
        yield
    finally:
        importing = False
        for path in kept:
            os.replace(f"{{path}}.kept", path)'''

_DROPPING_HANDLERS = Template(f'''def register(handler, /, *args, real=atexit.register, **options):
    """{_DROPPING}"""
    if sys._getframe(1).f_globals["__name__"] in $modules:
        return handler
    return real(handler, *args, **options)''')


def protecting_blocks(isolation: Isolation, imports: Imports) -> list[str]:
    """The definitions that a file needs. They go last: the tests matter more."""
    helpers = Helpers(imports)
    modules = ("gc", "os", "pytest", "re", "sys", "threading")
    names = {module: imports.name(f"{module}:") for module in modules}
    names |= {name: imports.claim(name) for name in ("is_harmful", "guard")}
    disarming = ""
    if isolation.finalised:
        writer = Writer(imports, helpers)
        writer.emit(f"finalised = {writer.source(nodes.listing(isolation.finalised, nodes.TUPLE))}")
        disarming = _DISARMING.substitute(names, finalised=source_of(writer.take(), 1))
    texts = _GUARD_FIXTURE.substitute(names, disarming=disarming), _IS_HARMFUL.substitute(names)
    deferring = (
        f"@{names['pytest']}.fixture\ndef {name}(tmp_path, {name}):\n"
        f'{INDENT}"""{_DEFERRING}"""\n{INDENT}return {name}'
        for name in isolation.deferred
    )
    return [*deferring, _isolated(isolation, Writer(imports, helpers)), *texts]


def protected_preamble(preamble: str, module: str, isolation: Isolation) -> str:
    """The statements that come before a file's imports."""
    modules, definitions, managers = {"importlib", "sys"}, [], []
    if isolation.overwrites:
        modules |= {"contextlib", "os"}
        definitions.append(_KEEPING_FILES)
        managers.append(_KEEP)
    if isolation.exiting:
        modules.add("atexit")
        listed = f"{{{', '.join(map(quoted, isolation.exiting))}}}"
        definitions.append(_DROPPING_HANDLERS.substitute(modules=listed))
        managers.append(_DROP)
    if not managers:
        return preamble
    imports = [f"import {name}" for name in sorted(modules)]
    imports += ["from unittest import mock"] * bool(isolation.exiting)
    body = indent(f"{preamble}\nimportlib.import_module({quoted(module)})".strip(), INDENT)
    return "\n\n\n".join(["\n".join(imports), *definitions, f"with {', '.join(managers)}:\n{body}"])


def protected(text: str, module: str, preamble: str, isolation: Isolation) -> str:
    """A file of tests that someone else wrote, with our protection, ready for formatting."""
    tree = ast.parse(text)
    bound = {part.id for part in ast.walk(tree) if isinstance(part, ast.Name)}
    imports = Imports(module, reserved=bound - {"os", "pytest", "re", "sys"})
    blocks = protecting_blocks(isolation, imports)
    head = [protected_preamble(preamble, module, isolation), *imports.lines()]
    return "\n".join([*head, text, *blocks])


def has_guard(text: str) -> bool:
    return _GUARD in text


def is_protection(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.With):
        return ast.unparse(statement.items[0]) in (_KEEP, _DROP)
    purposes = (_GUARD, _HARMFUL, _ISOLATED, _KEEPING, _DROPPING, _DEFERRING)
    return isinstance(statement, ast.FunctionDef) and ast.get_docstring(statement) in purposes


def _isolated(isolation: Isolation, writer: Writer) -> str:
    writer.emit(f"{writer.fixture('monkeypatch')}.chdir({writer.fixture('tmp_path')})")
    writer.emit("monkeypatch.setenv('HOME', str(tmp_path))")
    writer.emit("monkeypatch.setenv('TMPDIR', str(tmp_path))")
    writer.emit("monkeypatch.setattr('tempfile.tempdir', str(tmp_path))")
    for name, value in isolation.variables:
        if value is None:
            writer.emit(f"monkeypatch.delenv({quoted(name)}, raising=False)")
        else:
            writer.emit(f"monkeypatch.setenv({quoted(name)}, {quoted(value)})")
    for folder in isolation.folders:
        writer.emit(f"({writer.source(in_test_folder(folder))}).mkdir()")
    for path, schema in dict(entry[1:] for entry in isolation.entries if entry.schema).items():
        closing, connect = map(writer.imports.name, ("contextlib:closing", "sqlite3:connect"))
        script = quoted(f"PRAGMA synchronous = OFF; {schema}")
        opened = f"{closing}({connect}({quoted(path)}))"
        writer.emit(f"with {opened} as database: database.executescript({script})")
    for override in isolation.overrides:
        owner, key, value = map(
            writer.source, (override.owner, nodes.const(override.key), override.value)
        )
        writer.emit(
            f"monkeypatch.{'setitem' if override.is_item else 'setattr'}({owner}, {key}, {value})"
        )
        if override.is_connection:
            writer.emit(
                f"{writer.fixture('request')}.addfinalizer({writer.source(override.place)}.close)"
            )
    return autouse_fixture("isolated", _ISOLATED, writer)
