"""Move this process's clock on, to show which assertions would fail on another day."""

from __future__ import annotations

import datetime
import time
from collections.abc import Callable
from typing import Any

from ..execution.readings import set_on_builtin


class _Unbound:
    """Like a built-in function, this does not become a method when a class holds it."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.__name__ = self.__qualname__ = name
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)


def move_clock(seconds: int) -> None:
    real_time, real_time_ns, localtime = time.time, time.time_ns, time.localtime
    strftime, asctime = time.strftime, time.asctime

    def now() -> float:
        return real_time() + seconds

    def at_now(function: Callable[[float], Any]) -> Callable[..., Any]:
        return lambda moment=None: function(now() if moment is None else moment)

    replacements: dict[str, Callable[..., Any]] = {
        "time": now,
        "time_ns": lambda: real_time_ns() + seconds * 10**9,
        "localtime": at_now(localtime),
        "gmtime": at_now(time.gmtime),
        "ctime": at_now(time.ctime),
        "asctime": lambda *moment: asctime(*moment or (localtime(now()),)),
        "strftime": lambda form, *moment: strftime(form, *moment or (localtime(now()),)),
    }
    for name, function in replacements.items():
        setattr(time, name, _Unbound(name, function))

    utc = datetime.timezone.utc
    _set(datetime.date, "today", lambda cls: cls.fromtimestamp(now()))
    _set(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(now(), tz))
    _set(datetime.datetime, "utcnow", lambda cls: cls.now(utc).replace(tzinfo=None))


def _set(owner: type, name: str, method: Callable[..., Any]) -> None:
    set_on_builtin(owner, name, classmethod(method))
