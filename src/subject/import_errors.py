"""Why an import failed: the user's line, the cause, and a way out."""

from __future__ import annotations

import faulthandler
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from ..instrument.rewrite import instrument
from .layout import Layout, imported_names
from .locate import LoadError, Target
from .private_files import private_files
from .provenance import ENGINE_FILES, is_installed, is_standard_file

MAX_CAUSE_CHARACTERS = 200  # an error is one line
NOTE_SECONDS = 1.0  # how often a slow import says where it is
MAX_NOTED_FRAMES = 20  # the supervisor reads only the end of the log
_REFUSED = "covsearch refused"
_GUARD = 'under `if __name__ == "__main__":`'
_NOTE = "(most recent call first):"  # as faulthandler heads its own
_FRAME = re.compile(r'File "(.+)", line (\d+) in')


class ImportFailure(LoadError):
    """Its attributes say what the supervisor can still try."""

    def __init__(self, reason: str, cause: str, entries: list[str], may_be_ours: bool) -> None:
        super().__init__(reason)
        self.cause = cause
        self.entries = entries  # the other modules of an import cycle
        self.may_be_ours = may_be_ours
        self.arguments: list[str] | None = None  # that a script asks for as it is imported


def explained(target: Target, error: BaseException, was_probed: bool) -> ImportFailure:
    frames = list(traceback.walk_tb(error.__traceback__))
    places = [(frame.f_code.co_filename, line) for frame, line in reversed(frames)]
    place, cause, refused = _place(places, target, os.getcwd()), _cause(error), _refused(error)
    is_plain = bool(refused) or isinstance(error, ModuleNotFoundError | SystemExit)
    cycle = [] if is_plain else _cycle([frame for frame, _ in frames])
    name = target.module
    if refused:
        reason = (
            f"Importing {name} does something that the sandbox refuses{place}: {refused}.\n"
            f"Move that code into a function, or {_GUARD}."
        )
    elif cycle and isinstance(error, ImportError | AttributeError):
        reason = (
            f"Importing {name} raised {cause}{place}.\n"
            f"{' and '.join(cycle)} import each other, and no order works. "
            "Move one of those imports into the function that needs it."
        )
    elif isinstance(error, KeyError) and places[0][0] in (os.__file__, "<frozen os>"):
        reason = (
            f"Importing {name} raised {cause}{place}.\n"
            f"It needs that variable. Add --env {error.args[0]}=VALUE."
        )
    elif isinstance(error, FileNotFoundError) and (private := _in_home(error.filename)):
        reason = (
            f"Importing {name} needs ~/{private}{place}, and the sandbox's home folder is empty, "
            "so that nothing private can reach a test.\n"
            "Read it in a function, or add --env HOME=FOLDER, with a harmless copy in that folder."
        )
    elif not is_plain and (hidden := _hidden_files_read()):
        reason = (
            f"Importing {name} raised {cause}{place}, with made-up values in place of those in "
            f"{hidden}, which is private.\nGive harmless ones by --env. Or if its values may "
            f"appear in the tests, name it: --samples {hidden}."
        )
    else:
        reason = _reason(name, error, place, cause)
    entries = [module for module in cycle if module != name]
    failure = ImportFailure(reason, cause, entries, was_probed and not is_plain)
    failure.arguments = _command_line_for(error) if isinstance(error, SystemExit) else None
    return failure


def _reason(name: str, error: BaseException, place: str, cause: str) -> str:
    if type(error).__name__ == "PackageNotFoundError":  # which is a ModuleNotFoundError too
        return (
            f"{name} reads the metadata of {error.args[0]}{place}, which is not installed for "
            f"{sys.executable}.\nInstall {error.args[0]} there, as with `pip install -e .`."
        )
    if isinstance(error, ModuleNotFoundError) and error.name:
        if home := Layout(os.getcwd()).home_of(error.name):
            return (
                f"{name} needs {error.name}{place}, which {sys.executable} cannot import.\n"
                f"There is one in {shown(home)}. Add that folder to pytest's `pythonpath` setting, "
                "or point --python at the project's interpreter."
            )
        if not place and f"{name}.".startswith(f"{error.name}."):
            return (
                f"There is no module named {error.name} for {sys.executable}.\n"
                "Run covsearch from the project's root, give the file's path, or set --python."
            )
        return (
            f"{name} needs {error.name}{place}, which {sys.executable} cannot import.\n"
            f"Install {error.name}, or point --python at the project's interpreter."
        )
    is_source = isinstance(error, SyntaxError) and os.path.isfile(error.filename or "")
    if is_source or (isinstance(error, UnicodeDecodeError) and not place):
        if isinstance(error, SyntaxError):
            place = f" ({shown(error.filename or '')}:{error.lineno})"
        version = sys.version.split()[0]
        return (
            f"{name} has a syntax error{place}: {getattr(error, 'msg', error)}.\n"
            f"Fix it, or set --python if the code needs another Python than {version}."
        )
    if isinstance(error, SystemExit):
        return f"{name} exits while it is imported{place}.\nMove that code {_GUARD}."
    return (
        f"Importing {name} raised {cause}{place}.\n"
        f"Move that code into a function, or {_GUARD}. "
        "If it only lacks a variable or a call, --env and --setup can prepare it."
    )


def _hidden_files_read() -> str:
    """The latest."""
    private = private_files(os.path.dirname(os.environ["TMPDIR"]))
    return next((shown(path) for path in reversed(private.served) if private.hides(path)), "")


def _in_home(path: object) -> str:
    home = f"{os.path.dirname(os.environ['TMPDIR'])}/home/"
    return str(path).removeprefix(home) if str(path).startswith(home) else ""


def _cause(error: BaseException) -> str:
    lines = traceback.format_exception_only(type(error), error)
    first = next((line for line in lines if not line.startswith(" ")), lines[0])
    return first.strip().partition("\n")[0][:MAX_CAUSE_CHARACTERS]


def _refused(error: BaseException) -> str:
    """Libraries wrap the refusal in errors of their own."""
    chain = [error]
    for each in chain:
        behind = (each.__cause__, each.__context__)
        chain += [other for other in behind if other and all(other is not e for e in chain)]
    for each in reversed(chain):
        if isinstance(each, OSError) and _REFUSED in str(each):
            return str(each).partition(_REFUSED)[2].strip().split("\n")[0][:MAX_CAUSE_CHARACTERS]
    return ""


def _cycle(frames: list[FrameType]) -> list[str]:
    """The modules that were being imported, from the first that a later one imports."""
    chain = {
        str(frame.f_globals["__name__"]): frame
        for frame in frames
        if frame.f_code.co_name == "<module>" and "__name__" in frame.f_globals
    }
    names = list(chain)
    imports = [
        set(imported_names(frame.f_code.co_filename, str(frame.f_globals.get("__package__"))))
        for frame in chain.values()
    ]
    for index, name in enumerate(names):
        if any(name in later for later in imports[index + 1 :]):
            return names[index:]
    return []


def _place(places: Iterable[tuple[str, int]], target: Target, project: str) -> str:
    """The user's innermost line, given the innermost first. A library's counts if it is all."""
    package = f"/{target.module.partition('.')[0]}"
    folders = tuple(f"{folder}/" for folder in (project, *target.roots))
    foreign = []
    for file, line in places:
        if file.startswith(("<", ENGINE_FILES)) or is_standard_file(file):
            continue
        foreign.append(f" ({shown(file, project)}:{line})")
        inside = file.rpartition("-packages")[2]
        if inside.startswith((f"{package}/", f"{package}.py") if is_installed(file) else folders):
            return foreign[-1]
    return foreign[-1] if foreign else ""


def shown(path: str, project: str = "") -> str:
    return path.removeprefix((project or os.getcwd()) + os.sep)


@contextmanager
def watched(log: int) -> Iterator[None]:
    """Meanwhile note where this thread is in the log, in case it crashes or hangs. Closes it."""
    importer, is_over = threading.get_ident(), threading.Event()

    def note() -> None:
        while not is_over.wait(NOTE_SECONDS):
            stack = traceback.walk_stack(sys._current_frames()[importer])
            places = [(frame.f_code.co_filename, line) for frame, line in stack]
            lines = [f'File "{file}", line {line} in' for file, line in places if file[0] != "<"]
            with suppress(OSError):
                os.write(log, os.fsencode("\n".join([_NOTE, *lines[-MAX_NOTED_FRAMES:], ""])))

    watcher = threading.Thread(target=note, daemon=True)
    watcher.start()
    faulthandler.enable(log, all_threads=False)
    try:
        yield
    finally:
        faulthandler.disable()
        is_over.set()
        watcher.join()
        with suppress(OSError):
            os.close(log)


def last_place(log: str, target: Target, project: str) -> str:
    """In the supervisor: the user's line at which `watched` last saw the import."""
    frames = _FRAME.findall(log.rpartition(_NOTE)[2])
    return _place([(file, int(line)) for file, line in frames], target, project)


def was_instrumenting(log: str) -> bool:
    """In the supervisor: whether `watched` last saw covsearch at work, before the module ran."""
    frames = _FRAME.findall(log.rpartition(_NOTE)[2])
    return any(file == instrument.__code__.co_filename for file, _ in frames)


def _command_line_for(error: BaseException) -> list[str] | None:
    """The least that satisfies an argparse parser which has ended the import."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    owners = (f.f_locals.get("self") for f in frames if f.f_globals.get("__name__") == "argparse")
    parser = next((each for each in owners if hasattr(each, "_actions")), None)
    words: list[str] = []
    for action in (each for each in getattr(parser, "_actions", ()) if each.required):
        usual = {int: "10", float: "1.5"}.get(action.type, action.dest)
        count = action.nargs if isinstance(action.nargs, int) else 1
        words += [*action.option_strings[:1], *[str(next(iter(action.choices or [usual])))] * count]
    return words or None
