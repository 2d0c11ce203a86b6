"""Move this process's clock on, to show which assertions would fail on another day."""

from __future__ import annotations

import datetime
import time
from importlib import import_module
from importlib.util import find_spec

from ..subject.replacing import Function, replace, set_on_builtin


def move_clock(seconds: int) -> None:
    if find_spec("time_machine"):  # it writes into these functions, which must be the real ones
        travel = import_module("time_machine").travel
        travel(time.time() + seconds, tick=True).start()
        return
    real_time, localtime = time.time, time.localtime

    def now() -> float:
        return real_time() + seconds

    replace(time, "time", lambda real: now())
    replace(time, "time_ns", lambda real: real() + seconds * 10**9)
    for name in ("localtime", "gmtime", "ctime"):
        replace(time, name, lambda real, moment=None: real(now() if moment is None else moment))
    replace(time, "asctime", lambda real, *moment: real(*moment or (localtime(now()),)))
    replace(
        time, "strftime", lambda real, form, *moment: real(form, *moment or (localtime(now()),))
    )

    utc = datetime.timezone.utc
    _set(datetime.date, "today", lambda cls: cls.fromtimestamp(now()))
    _set(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(now(), tz))
    _set(datetime.datetime, "utcnow", lambda cls: cls.now(utc).replace(tzinfo=None))


def _set(owner: type, name: str, method: Function) -> None:
    set_on_builtin(owner, name, classmethod(method))
