"""Written tests stay green on another day, draw and machine, and leave the process as it was."""

import subprocess
import sys

CALENDAR = """
    import datetime as dt

    LAUNCHED = dt.datetime.now()

    def is_weekend():
        return dt.date.today().weekday() >= 5
"""
CLOCKS = """
    import logging
    import os
    import resource
    import sqlite3
    import time
    from dataclasses import dataclass, field
    from datetime import date, datetime, timedelta, timezone
    from time import perf_counter_ns as ticks

    from calendar_rules import LAUNCHED, is_weekend

    START = time.monotonic()
    YEAR = date.today().year
    NEXT_YEAR = YEAR + 1
    log = logging.getLogger(__name__)

    def rate() -> str:
        return "weekend" if is_weekend() else "weekday"

    def greeting() -> str:
        if datetime.now().hour >= 18:
            return "evening"
        return "day"

    def is_christmas() -> str:
        today = date.today()
        if today.month == 12 and today.day == 25:
            return "yes"
        return "no"

    def phase() -> str:
        if time.monotonic() - START < 2:
            return "warming up"
        return "steady"

    def days_up() -> int:
        return (datetime.now() - LAUNCHED).days

    def footer() -> str:
        return f"{YEAR}-{NEXT_YEAR}"

    def busy() -> bool:
        return os.times().user > 2 or resource.getrusage(resource.RUSAGE_SELF).ru_utime > 2

    def day_name() -> str:
        return time.strftime("%A") + str(time.localtime().tm_hour)

    def speed(count: int) -> float:
        began = ticks()
        return count / (ticks() - began)

    def logged(name: str) -> str:
        log.warning("hello %s", name)
        return name.upper()

    @dataclass
    class Note:
        text: str
        made: datetime = field(default_factory=datetime.now)

        def title(self) -> str:
            return self.text.upper()

        def is_fresh(self) -> bool:
            return (datetime.now() - self.made).days < 1

    def cpu_phase(label: str) -> str:
        return f"{label}: warming up" if time.process_time() < 2 else f"{label}: steady"

    def trial(started: datetime) -> str:
        if started.tzinfo is None:
            raise ValueError("started needs a time zone")
        age = datetime.now(timezone.utc) - started
        if age < timedelta(0):
            return "scheduled"
        return "trial" if age <= timedelta(days=14) else "expired"

    def database_day() -> str:
        return sqlite3.connect(":memory:").execute("select strftime('%w', 'now')").fetchone()[0]

    _clocks = [time.time]

    def shift() -> str:
        if time.gmtime(_clocks[0]()).tm_mday == 31:
            return "closed"
        return "open"
"""
# A Sunday evening that is the 31st, in a process that has run for long.
ANOTHER_DAY = """
    import calendar, os, resource, time
    from covsearch.verify.clock import move_clock

    move_clock(calendar.timegm((2031, 8, 31, 20, 0, 0)) - int(time.time()))
    time.process_time = lambda: 500.0
    os.times = lambda: os.times_result([500.0] * 5)
    resource.getrusage = lambda who: resource.struct_rusage([500.0] * 2 + [0] * 14)
    import app
    app.START -= 500
"""
CHANCE = """
    import os
    import random
    import secrets
    import uuid
    from random import SystemRandom, randint

    import numpy as np

    _rng = random.Random()
    _system = SystemRandom()
    NOISE = np.random.default_rng()
    SALT = secrets.token_hex(2)

    def prize() -> int:
        return 100 if randint(1, 30) == 1 else 0

    def sampled() -> bool:
        return _rng.random() < 0.03

    def fresh() -> bool:
        return random.Random().random() < 0.03

    def audited() -> bool:
        return _system.randrange(30) == 0

    def canary() -> bool:
        return uuid.uuid4().int % 30 == 0

    def byte() -> bool:
        return os.urandom(1)[0] < 8

    def salted() -> bool:
        return SALT.startswith("0")

    def outlier() -> bool:
        return bool(np.random.rand() < 0.03)

    def noisy() -> bool:
        return bool(NOISE.random() < 0.03)

    def local() -> bool:
        return bool(np.random.default_rng().random() < 0.03)

    def coin() -> str:
        if secrets.randbelow(2):
            return "heads"
        return "tails"

    def discount(total: int) -> int:
        if total < 50:
            return 0
        surprise = secrets.randbelow(12) == 0
        return total // 10 + 3 * surprise
"""
# Each rare outcome at once.
ANOTHER_DRAW = """
    import os, random
    import numpy
    import pytest

    os.urandom = random._urandom = bytes
    import app

    @pytest.fixture(autouse=True)
    def unlucky():
        for generator in (random, app._rng):
            generator.seed(31)
        numpy.random.seed(9)
"""
FACTS = """
    import getpass
    import locale
    import multiprocessing
    import os
    import platform
    import socket
    import sys

    PID = os.getpid()
    COLOUR = sys.stdout.isatty()

    def shard() -> str:
        return "even" if os.getpid() % 2 == 0 else "odd"

    def forked() -> bool:
        return os.getpid() != PID

    def role() -> str:
        if os.geteuid() == 0:
            return "root"
        return getpass.getuser()

    def agent() -> str:
        return f"{platform.system()} {platform.release()} {platform.machine()}"

    def language() -> str:
        return f"{locale.getlocale()[0]} {os.environ.get('LANG')}"

    def host() -> str:
        return socket.gethostname() + platform.node()

    def workers() -> str:
        return "many" if multiprocessing.cpu_count() > 2 else "few"

    def paint(text: str) -> str:
        return f"*{text}*" if COLOUR or sys.stderr.isatty() else text

    def alive(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return False
        return True
"""
ANOTHER_MACHINE = """
    import getpass, locale, os, platform, socket, sys

    os.getpid, os.geteuid, os.cpu_count = (lambda: 7), (lambda: 0), (lambda: 1)
    getpass.getuser = socket.gethostname = platform.node = lambda: "elsewhere"
    platform.system = platform.release = platform.machine = lambda: "other"
    locale.getlocale, os.environ["LANG"] = (lambda: ("de_DE", "UTF-8")), "de_DE.UTF-8"
    sys.stdout.isatty = sys.stderr.isatty = lambda: True
"""
SETTINGS = """
    import csv, decimal, locale, logging, os, random, signal, socket, sys, time, types, warnings

    def money() -> int:
        decimal.getcontext().prec = 3
        return 1

    def quiet() -> int:
        log = logging.getLogger("shop.db")
        log.setLevel(logging.ERROR)
        log.propagate = False
        log.addHandler(logging.FileHandler("db.log"))
        logging.disable(logging.INFO)
        logging.setLoggerClass(type("Loud", (logging.Logger,), {}))
        logging.addLevelName(5, "TRACE")
        return 2

    def strict() -> int:
        warnings.simplefilter("error")
        locale.setlocale(locale.LC_ALL, "C")
        return 3

    def watchdog() -> int:
        signal.signal(signal.SIGTERM, print)
        signal.signal(signal.SIGALRM, print)
        signal.alarm(100)
        return 4

    def plugins() -> int:
        sys.path.insert(0, "plugins")
        sys.modules["colorsys"] = types.ModuleType("colorsys")
        sys.modules["csv"] = None
        return 5

    def limits() -> int:
        sys.setrecursionlimit(5000)
        os.umask(0o077)
        socket.setdefaulttimeout(3)
        random.seed(7)
        sys.excepthook = print
        csv.register_dialect("pipes", delimiter="|")
        return 6

    def tokyo() -> int:
        os.environ["TZ"] = "JST-9"
        time.tzset()
        return 7

    def currency(code: str) -> str:
        before, get_settings()["currency"] = get_settings()["currency"], code
        return before
"""
SIBLING = """
    import functools

    @functools.lru_cache
    def get_settings():
        return {"currency": "EUR"}
"""
OWNERS_TEST = """
    import csv, decimal, locale, logging, os, random, signal, socket, sys, time, warnings
    import store
    from sibling import get_settings

    def state():
        log = logging.getLogger("shop.db")
        return [
            decimal.getcontext().prec, log.level, log.propagate, log.handlers[:],
            logging.root.manager.disable, logging.getLoggerClass(), logging.getLevelName(5),
            locale.setlocale(locale.LC_ALL), signal.getsignal(signal.SIGTERM),
            signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL), sys.path[:],
            sys.modules.get("colorsys"), sys.modules["csv"], sys.getrecursionlimit(),
            os.umask(0o022), socket.getdefaulttimeout(), random.getstate(), sys.excepthook,
            csv.list_dialects(), time.tzname, dict(get_settings()), warnings.filters[:],
            dict(store.SHARED), dict(store.RECENT), store.loader.calls,
            store.PLUGINS["csv"].loaded,
        ]

    os.umask(0o022)
    BEFORE = state()

    def test_all_is_as_it_was():
        assert state() == BEFORE
        assert store.is_first("start")
"""
STORE = """
    from collections import OrderedDict

    SHARED = {}
    RECENT = OrderedDict()

    class Plugin:
        def __init__(self):
            self.loaded = False

    class Loader:
        __slots__ = ("cache", "calls")

        def __init__(self):
            self.cache, self.calls = SHARED, 0

    def once():
        seen, count = set(), 0

        def is_first(key):
            nonlocal count
            count += 1
            known = key in seen
            seen.add(key)
            return not known and count == 1

        return is_first

    loader, is_first, PLUGINS = Loader(), once(), {"csv": Plugin()}
"""
CACHES = """
    import unittest

    from store import PLUGINS, RECENT, SHARED, is_first, loader

    def find(flag: bool) -> bool:
        if "key" in SHARED or "key" in loader.cache or loader.calls or RECENT:
            raise RuntimeError("found twice")
        loader.cache["key"] = RECENT["key"] = loader.calls = 1
        if flag:
            return True
        return False

    def start(flag: bool) -> int:
        if PLUGINS["csv"].loaded or not is_first("start"):
            raise RuntimeError("started twice")
        PLUGINS["csv"].loaded = True
        if flag:
            return 1
        return 2

    class Checks(unittest.TestCase):
        def test_nothing_yet(self):
            raise NotImplementedError

        def port(self) -> int:
            return 8080
"""


def assert_passes(project, *arguments):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def generate(project, source, *arguments):
    project.write("app.py", source)
    outcome = project.generate("app", "--no-mutation", *arguments)
    assert outcome.module["verification"]["dropped_tests"] == 0
    return outcome


def test_every_clock_is_set_by_the_test_or_has_no_say(project):
    project.write("calendar_rules.py", CALENDAR)
    outcome = generate(project, CLOCKS, "--mocks", "boundary", "--max-executions", 2500)
    for said in ("weekend", "evening", "yes", "steady", "2024-2025", "Wednesday10"):
        assert f'== "{said}"' in outcome.suite
    assert "database_day()" not in outcome.suite
    assert "logged(" in outcome.suite
    assert ".title()" in outcome.suite
    project.write("conftest.py", ANOTHER_DAY)
    assert_passes(project, outcome.module["file"])


def test_rare_outcomes_and_facts_of_the_process_are_pinned(project, monkeypatch):
    monkeypatch.setenv("LANG", "C.UTF-8")
    outcome = generate(project, CHANCE + FACTS, "--max-executions", 3000)
    assert outcome.module["coverage"] == 100
    assert '== "testhosttesthost"' in outcome.suite
    assert '== "Linux 6.1.0 x86_64"' in outcome.suite
    assert '== "en_US C.UTF-8"' in outcome.suite
    project.write("conftest.py", ANOTHER_MACHINE + ANOTHER_DRAW)
    assert_passes(project, outcome.module["file"])


def test_the_owners_tests_find_the_process_as_it_was(project):
    project.write("sibling.py", SIBLING)
    project.write("store.py", STORE)
    source = f"    from sibling import get_settings{SETTINGS}{CACHES}"
    outcome = generate(project, source, "--max-executions", 1000)
    lines = source.split("\n")
    assert all("twice" in lines[line - 1] for line in outcome.module["missing_lines"])
    project.write("test_owner.py", OWNERS_TEST)
    assert_passes(project, "-p", "no:warnings", outcome.module["file"], "test_owner.py")


def test_a_stand_in_lacks_in_the_test_what_it_lacked_in_the_search(project):
    project.write(
        "plays.py",
        """
        class Play:
            tags = {}

            def __new__(cls):
                raise RuntimeError("only the server makes plays")
        """,
    )
    source = """
        from plays import Play

        def label(play):
            if not isinstance(play, Play):
                raise TypeError("not a play")
            return len(getattr(play, "tags", "none"))
    """
    outcome = generate(project, source, "--max-executions", 1200)
    assert outcome.module["coverage"] == 100
    assert "spec=[]" in outcome.suite
