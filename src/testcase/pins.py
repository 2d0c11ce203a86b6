"""What differs between days, runs and machines, and the code with which a test holds it still.

A PIN given names a group. Its children are the group's setting, then a PAIR for each place that
the test replaces: the place, and the source that stood there. Workers run the replacements below
as they are written here, so a test meets the values that the search met.
"""

from __future__ import annotations

from collections.abc import Iterable

from . import nodes as n
from .nodes import Node

CLOCK = "clock"  # the setting is a time in UTC
SEED = "seed"  # an integer
PROCESS = "process"  # None
IMPORTED = "imported"  # None; each PAIR holds the value that the import left in the place
GROUPS = (IMPORTED, CLOCK, SEED, PROCESS)

MOMENT = "2024-06-12 10:30:00"  # a working hour of a Wednesday, with no two fields alike
TICK = 0.01  # seconds between readings, so that a wait ends and a duration is never zero

DATETIME, DATE = "datetime:datetime", "datetime:date"
# Generators that outlive a test, and how one is started afresh.
GLOBAL_RANDOM = "random:"
SEEDABLE, BIT_GENERATOR = "seed", "bit generator"

PID, HOST = 4242424, "testhost"  # the id is above the kernel's limit, so no process has it

_TIMERS = ("time", "monotonic", "perf_counter", "process_time", "thread_time")
_AT = "read() if at is None else at"
_USER = 4242  # nobody's, so that no file is this user's on one machine and not on another
SOURCES = {
    CLOCK: {
        **{f"time:{name}": "read" for name in _TIMERS},
        **{f"time:{name}_ns": "lambda: int(read() * 10**9)" for name in _TIMERS},
        "time:clock_gettime": "lambda _: read()",
        "time:clock_gettime_ns": "lambda _: int(read() * 10**9)",
        **{
            f"time:{name}": f"lambda at=None, real=time.{name}: real({_AT})"
            for name in ("localtime", "gmtime", "ctime")
        },
        "time:asctime": "lambda at=None, real=time.asctime: real(at or time.gmtime(read()))",
        "time:strftime": (
            "lambda form, at=None, real=time.strftime: real(form, at or time.gmtime(read()))"
        ),
        "os:times": "lambda: os.times_result([read()] * 5)",
        "resource:getrusage": "lambda _: resource.struct_rusage([read(), 0.0] + [1024] * 14)",
    },
    SEED: {
        "os:urandom": "entropy.randbytes",
        "os:getrandom": "lambda size, flags=0: entropy.randbytes(size)",
        "random:_urandom": "entropy.randbytes",
        "random:seed": "lambda a=None, real=random.seed: real(seed if a is None else a)",
        "random:Random.seed": (
            "lambda self, a=None, version=2, real=random.Random.seed: "
            "real(self, entropy.random() if a is None else a, version)"
        ),
        "uuid:uuid1": "lambda *_, **__: uuid.UUID(bytes=entropy.randbytes(16), version=1)",
    },
    PROCESS: {
        "os:getpid": f"lambda: {PID}",
        "os:getppid": "lambda: 4242423",
        "os:getpgrp": "lambda: 4242423",
        **dict.fromkeys(("os:getpgid", "os:getsid"), "lambda pid: 4242423"),
        "os:getpriority": "lambda which, who: 0",
        **{f"os:get{name}": f"lambda: {_USER}" for name in ("uid", "euid", "gid", "egid")},
        "os:getgroups": f"lambda: [{_USER}]",
        "pwd:getpwuid": (
            "lambda uid: pwd.struct_passwd(('tester', 'x', uid, uid, '', '/nonexistent', 'sh'))"
        ),
        "grp:getgrgid": "lambda gid: grp.struct_group(('testers', 'x', gid, []))",
        **dict.fromkeys(("os:getlogin", "getpass:getuser"), "lambda: 'tester'"),
        **dict.fromkeys(("socket:gethostname", "platform:node"), f"lambda: {HOST!r}"),
        "os:uname": "lambda: os.uname_result(('Linux', 'testhost', '6.1.0', '#1', 'x86_64'))",
        "platform:system": "lambda: 'Linux'",
        "platform:release": "lambda: '6.1.0'",
        "platform:machine": "lambda: 'x86_64'",
        "platform:platform": "lambda *_, **__: 'Linux-6.1.0-x86_64'",
        **dict.fromkeys(
            ("locale:getlocale", "locale:getdefaultlocale"), "lambda *_, **__: ('en_US', 'UTF-8')"
        ),
        "uuid:getnode": "lambda: 0x020000000001",
        **dict.fromkeys(("os:cpu_count", "os:process_cpu_count"), "lambda: 4"),
        "os:sched_getaffinity": "lambda pid: {0, 1, 2, 3}",
        "os:getloadavg": "lambda: (0.5, 0.5, 0.5)",
        "os:isatty": "lambda descriptor: False",
        "os:get_terminal_size": "lambda descriptor=1: os.terminal_size((80, 24))",
        **{f"sys:{name}.isatty": "lambda: False" for name in ("stdin", "stdout", "stderr")},
    },
}
# Windows, macOS or an older Python lacks these, and there a test has to make them.
NOT_EVERYWHERE = frozenset(
    """clock_gettime clock_gettime_ns thread_time thread_time_ns getrusage getrandom getpgrp getpgid
    getsid getpriority getuid geteuid getgid getegid getgroups getpwuid getgrgid uname getloadavg
    process_cpu_count sched_getaffinity getdefaultlocale""".split()
)
_OTHER_SOURCES = {CLOCK: (DATETIME, DATE), SEED: (SEEDABLE, BIT_GENERATOR)}


def pin(group: str, setting: object, places: Iterable[tuple[Node, Node]] = ()) -> Node:
    return Node(n.PIN, group, (n.const(setting), *(n.pair(*place) for place in places)))


def setting_of(case: Node, group: str, default: object) -> object:
    found = (part.children[0].value for part in case.parts if part[:2] == (n.PIN, group))
    return next(found, default)


def is_well_formed(given: Node) -> bool:
    group, (setting, *pairs) = given.value, given.children
    if group not in GROUPS or setting.kind != n.CONST or any(p.kind != n.PAIR for p in pairs):
        return False
    sources = {*SOURCES.get(group, ()), *_OTHER_SOURCES.get(group, ())}
    return all(
        (place.kind == n.REF or place[:2] == (n.OPERATOR, "[]"))
        and (group == IMPORTED or source.value in sources)
        for place, source in (pair.children for pair in pairs)
    )
