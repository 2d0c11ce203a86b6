"""The process-wide settings that a test may change, and the code that puts each back.

Workers run the same code between executions.
"""

from __future__ import annotations

from typing import NamedTuple


class Setting(NamedTuple):
    undo: str  # a function, then the arguments with which it restores the present state
    setters: str = ""  # a call of one of these counts, even if it sets what was there
    state: str = ""  # what to compare, where the arguments do not tell


WARNINGS, LOGGERS, TIME_ZONE, MODULES = "warnings", "loggers", "time zone", "modules"
SIGNAL, MODULE = "signal ", "module "  # then the name of a signal, or of a module that was added
_PRECISION = "prec, rounding, Emin, Emax, capitals, clamp, traps.copy()"

SETTINGS = {
    "decimal": Setting(
        "decimal.setcontext, decimal.getcontext().copy()",
        "decimal.setcontext",
        f"(c := decimal.getcontext()).{_PRECISION.replace(', ', ', c.')}",
    ),
    "random": Setting("random.setstate, random.getstate()", state="None"),
    "numpy.random": Setting("numpy.random.set_state, numpy.random.get_state()", state="None"),
    "locale": Setting(
        "locale.setlocale, locale.LC_ALL, locale.setlocale(locale.LC_ALL)", "locale.setlocale"
    ),
    TIME_ZONE: Setting("time.tzset,", "time.tzset", "time.tzname, time.timezone"),
    WARNINGS: Setting("warnings.filters.__setitem__, slice(None), warnings.filters[:]"),
    "disabled logging": Setting("logging.disable, logging.root.manager.disable", "logging.disable"),
    "logger class": Setting("logging.setLoggerClass, logging.getLoggerClass()"),
    "log records": Setting("logging.setLogRecordFactory, logging.getLogRecordFactory()"),
    "logged warnings": Setting(
        "logging.captureWarnings, warnings.showwarning.__module__ == 'logging'"
    ),
    "recursion": Setting("sys.setrecursionlimit, sys.getrecursionlimit()", "sys.setrecursionlimit"),
    "switching": Setting("sys.setswitchinterval, sys.getswitchinterval()"),
    "digits": Setting("sys.set_int_max_str_digits, sys.get_int_max_str_digits()"),
    "umask": Setting("os.umask, os.umask(stat.S_IWGRP | stat.S_IWOTH)", "posix.umask"),
    "timeout": Setting(
        "socket.setdefaulttimeout, socket.getdefaulttimeout()", "_socket.setdefaulttimeout"
    ),
    "collector": Setting("gc.enable if gc.isenabled() else gc.disable,"),
    "thresholds": Setting("gc.set_threshold, *gc.get_threshold()"),
    "csv fields": Setting("csv.field_size_limit, csv.field_size_limit()"),
    "weekday": Setting("calendar.setfirstweekday, calendar.firstweekday()"),
    "numpy errors": Setting("functools.partial(numpy.seterr, **numpy.geterr()),", state="*"),
    "numpy printing": Setting(
        "functools.partial(numpy.set_printoptions, **numpy.get_printoptions()),", state="*"
    ),
    # Workers time tests with this timer, so only a call shows that a test has set it.
    "alarm": Setting(
        "signal.setitimer, signal.ITIMER_REAL, *signal.getitimer(signal.ITIMER_REAL)",
        "_signal.alarm _signal.setitimer",
        "None",
    ),
    **{
        f"{timer} timer": Setting(
            f"signal.setitimer, signal.{timer}, *signal.getitimer(signal.{timer})"
        )
        for timer in ("ITIMER_VIRTUAL", "ITIMER_PROF")
    },
    MODULES: Setting("sys.modules.update, sys.modules.copy()"),
}
# Tables that are changed in place.
TABLES = (
    *("_csv:_dialects", "logging:_nameToLevel", "logging:_levelToName"),
    *("sqlite3:adapters", "sqlite3:converters"),
)
# Attributes that are assigned. pytest's monkeypatch puts these back.
ATTRIBUTES = {
    "sys": "excepthook displayhook breakpointhook unraisablehook tracebacklimit path meta_path"
    " dont_write_bytecode",
    "threading": "excepthook",
    "warnings": "formatwarning",
    "logging": "raiseExceptions lastResort",
    "builtins": "print input open _",
    "socket": "socket getaddrinfo create_connection",
    "ssl": "_create_default_https_context",
    "urllib.request": "_opener",
}

RESTORE_LOGGERS = '''\
@pytest.fixture(autouse=True)
def pristine_loggers():
    """Put every logger back as it was."""

    def loggers():
        known = [logging.root, *logging.root.manager.loggerDict.values()]
        return [each for each in known if isinstance(each, logging.Logger)]

    saved = {
        log: (log.level, log.propagate, log.disabled, log.handlers[:], log.filters[:])
        for log in loggers()
    }
    yield
    for log in loggers():
        level, *rest = saved.get(log, (logging.NOTSET, True, False, [], []))
        used = set(log.handlers)
        log.propagate, log.disabled, log.handlers[:], log.filters[:] = rest
        log.setLevel(level)
        for handler in used.difference(log.handlers):
            if isinstance(handler, logging.FileHandler):
                handler.close()'''
LOGGER_SETTERS = "logging.basicConfig logging.setLevel logging.config.dictConfig"


def undo_for(name: str) -> str | None:
    """None unless the name is a setting's."""
    kind, _, which = name.partition(" ")
    if f"{kind} " == SIGNAL and which.isidentifier():
        return f"signal.signal, signal.{which}, signal.getsignal(signal.{which})"
    if f"{kind} " == MODULE:
        return f"sys.modules.pop, {which!r}, None"
    return SETTINGS[name].undo if name in SETTINGS else None
