"""The system calls that matter to confinement, and the seccomp filter that stops them."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import sys

# Each entry is name:number on x86_64:number on aarch64.
_FILES = """
    open:2:- creat:85:- openat:257:56 openat2:437:437 truncate:76:45 mkdir:83:- mkdirat:258:34
    mknod:133:- mknodat:259:33 rmdir:84:- unlink:87:- unlinkat:263:35 symlink:88:-
    symlinkat:266:36 link:86:- linkat:265:37 rename:82:- renameat:264:38 renameat2:316:276
"""
_METADATA = """
    chmod:90:- fchmod:91:52 fchmodat:268:53 fchmodat2:452:452 chown:92:- fchown:93:55
    lchown:94:- fchownat:260:54 utime:132:- utimes:235:- futimesat:261:- utimensat:280:88
    setxattr:188:5 lsetxattr:189:6 fsetxattr:190:7 removexattr:197:14 lremovexattr:198:15
    fremovexattr:199:16
"""
_BY_KIND = {
    "write": """
    setxattrat:463:463 removexattrat:466:466 file_setattr:469:469
    """,
    "network": """
    socket:41:198 connect:42:203 bind:49:200 listen:50:201 sendto:44:206 sendmsg:46:211
    sendmmsg:307:269
    """,
    "process": """
    clone:56:220 fork:57:- vfork:58:- execve:59:221 execveat:322:281
    """,
    "signal": """
    kill:62:129 tkill:200:130 tgkill:234:131 rt_sigqueueinfo:129:138 rt_tgsigqueueinfo:297:240
    pidfd_send_signal:424:424 fcntl:72:25
    """,
    "kernel": """
    ioctl:16:29 prctl:157:167 setrlimit:160:164 prlimit64:302:261 setuid:105:146 setgid:106:144
    setreuid:113:145 setregid:114:143 setresuid:117:147 setresgid:119:149 setfsuid:122:151
    setfsgid:123:152 setgroups:116:159 capset:126:91 chroot:161:51 pivot_root:155:41
    unshare:272:97 setns:308:268 mount:165:40 umount2:166:39 open_tree:428:428
    open_tree_attr:467:467 move_mount:429:429 fsopen:430:430 fsconfig:431:431 fsmount:432:432
    fspick:433:433 mount_setattr:442:442 swapon:167:224 swapoff:168:225 quotactl:179:60
    quotactl_fd:443:443 acct:163:89 reboot:169:142 kexec_load:246:104 kexec_file_load:320:294
    init_module:175:105 finit_module:313:273 delete_module:176:106 sethostname:170:161
    setdomainname:171:162 settimeofday:164:170 clock_settime:227:112 adjtimex:159:171
    clock_adjtime:305:266 syslog:103:116 vhangup:153:58 iopl:172:- ioperm:173:- ptrace:101:117
    process_vm_readv:310:270 process_vm_writev:311:271 process_madvise:440:440
    process_mrelease:448:448 pidfd_getfd:438:438 migrate_pages:256:238 move_pages:279:239
    setpriority:141:140 ioprio_set:251:30 sched_setaffinity:203:122 sched_setparam:142:118
    sched_setscheduler:144:119 sched_setattr:314:274 io_uring_setup:425:425
    io_uring_enter:426:426 io_uring_register:427:427 bpf:321:280 perf_event_open:298:241
    userfaultfd:323:282 fanotify_init:300:262 open_by_handle_at:304:265 add_key:248:217
    request_key:249:218 keyctl:250:219 shmget:29:194 shmat:30:196 shmctl:31:195 semget:64:190
    semop:65:193 semtimedop:220:192 semctl:66:191 msgget:68:186 msgsnd:69:189 msgrcv:70:188
    msgctl:71:187 mq_open:240:180 mq_unlink:241:181
    """,
}
_OTHERS = """
    seccomp:317:277 capget:125:90 clone3:435:435 pidfd_open:434:434
    landlock_create_ruleset:444:444 landlock_add_rule:445:445 landlock_restrict_self:446:446
"""
_NEWEST_KNOWN = 469  # anything later could do anything, so the kernel seems not to have it

_ARCHITECTURES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}
_MACHINE = os.uname().machine
SUPPORTED = sys.platform == "linux" and _MACHINE in _ARCHITECTURES and sys.maxsize > 2**32
_COLUMN, _AUDIT_ARCH = _ARCHITECTURES.get(_MACHINE, (1, 0))


def _numbers(table: str) -> dict[str, int]:
    rows = [entry.split(":") for entry in table.split()]
    return {row[0]: int(row[_COLUMN]) for row in rows if row[_COLUMN] != "-"}


FILE_CALLS = _numbers(_FILES)
METADATA_CALLS = _numbers(_METADATA)
# Every call that the filter may stop, and the kind of refusal that it would be.
KINDS = {
    **dict.fromkeys([*FILE_CALLS, *METADATA_CALLS], "write"),
    **{name: kind for kind, table in _BY_KIND.items() for name in _numbers(table)},
}
NUMBERS = _numbers(" ".join([_FILES, _METADATA, *_BY_KIND.values(), _OTHERS]))
# Calls whose first argument names the process or thread acted on: harmless on oneself.
SELF_CALLS = ("tkill", "tgkill", "rt_tgsigqueueinfo", "sched_setaffinity")

# Marks the engine's own calls: an unused argument of kill, or the prctl option that announces
# a fork. It guards against accidents and is no secret.
ENGINE_MARK = 0x636F7673
# The filter must let out the message that carries its listener to the warden. That message has
# these flags (NOSIGNAL, CONFIRM, EOR, DONTROUTE), which close_handover() then forbids.
HANDOVER_FLAGS = 0x4000 | 0x800 | 0x80 | 0x4
OPEN_FOR_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_O_CLOEXEC_OR_PATH = 0x80000 | 0x200000
_CLONE_THREAD = 0x10000
_ORDINARY_FAMILIES = (1, 2, 10)  # Unix, IPv4, IPv6
_SET_SIGNAL_OWNER = (8, 15)  # F_SETOWN and F_SETOWN_EX aim SIGIO at any process
# Others can change a file that is open only for reading, or type into the user's terminal.
_HARMLESS_IOCTLS = (
    *(0x5401, 0x802C542A, 0x540F, 0x5411, 0x5413),  # TCGETS, TCGETS2, TIOC{GPGRP,OUTQ,GWINSZ}
    *(0x541B, 0x5421, 0x5450, 0x5451),  # FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
    *(0x80086601, 0x40049409),  # FS_IOC_GETFLAGS; FICLONE, which needs a writable target
)

_ALLOW, _NOTIFY, _FAIL, _KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_SET_MODE_FILTER = 1
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32

_libc_syscall = ctypes.CDLL(None, use_errno=True).syscall
_libc_syscall.restype = ctypes.c_long

Program = list[bytes]


def syscall(name: str, *args: object) -> int:
    """Make a system call with integers and buffers; the arguments not given are zero."""
    words = (NUMBERS[name], *args, 0, 0, 0, 0, 0, 0)[:7]
    result: int = _libc_syscall(*[ctypes.c_long(w) if isinstance(w, int) else w for w in words])
    if result == -1:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def install_watched() -> int:
    """Install the filter that asks a warden, and return the descriptor on which it asks."""
    program = _program(_rules(_NOTIFY))
    try:
        return _install(program, _NEW_LISTENER | _WAIT_KILLABLE)
    except OSError:  # before Linux 5.19
        return _install(program, _NEW_LISTENER)


def close_handover() -> None:
    rule = [_argument(2), *_if_equal(HANDOVER_FLAGS, _FAIL | errno.EACCES), _return(_ALLOW)]
    _install(_program({"sendmsg": rule}), 0)


def install_unwatched() -> bool:
    """Install the filter that decides alone. False if the kernel has no seccomp."""
    refuse = _FAIL | errno.EACCES
    rules = _rules(refuse)
    # It cannot read paths, or tell whose fork or thread this is. Those are left to Landlock and
    # the audit hook; only truncate is not, since early Landlock ignores it.
    for name in {*FILE_CALLS, "clone", "prctl", "tgkill"} - {"truncate"}:
        del rules[name]
    rules["sendmsg"] = [_return(refuse)]
    try:
        _install(_program(rules), 0)
    except OSError:
        return False
    return True


def _rules(stop: int) -> dict[str, Program]:
    def allow_only(index: int, *values: int) -> Program:
        tests = [step for value in values for step in _if_equal(value, _ALLOW)]
        return [_argument(index), *tests, _return(stop)]

    def stop_only(index: int, *values: int) -> Program:
        tests = [step for value in values for step in _if_equal(value, stop)]
        return [_argument(index), *tests, _return(_ALLOW)]

    def allow_null(index: int) -> Program:
        return [_argument(index, high=True), *_if_any(0xFFFFFFFF, stop), *allow_only(index, 0)]

    def opening(index: int) -> Program:
        # Python reads with O_CLOEXEC and the audit hook has seen those, so imports pay nothing.
        return [
            _argument(index),
            *_if_any(OPEN_FOR_WRITING, stop),
            *_if_any(_O_CLOEXEC_OR_PATH, _ALLOW),
            _return(stop),
        ]

    return {
        **{name: [_return(stop)] for name in KINDS},
        "clone": [_argument(0), *_if_any(_CLONE_THREAD, _ALLOW), _return(stop)],
        "clone3": [_return(_FAIL | errno.ENOSYS)],  # its flags are out of sight; libc falls back
        "fcntl": stop_only(1, *_SET_SIGNAL_OWNER),
        "ioctl": allow_only(1, *_HARMLESS_IOCTLS),
        "kill": allow_only(2, ENGINE_MARK),
        "open": opening(1),
        "openat": opening(2),
        "prctl": stop_only(0, ENGINE_MARK),
        "prlimit64": allow_null(2),
        "sched_setaffinity": allow_only(0, 0),
        "sendmsg": allow_only(2, HANDOVER_FLAGS),
        "sendto": allow_null(4),
        "socket": allow_only(0, *_ORDINARY_FAMILIES),
    }


def _program(rules: dict[str, Program]) -> Program:
    program = [
        _step(_LOAD, 4),
        _step(_IF_EQUAL, _AUDIT_ARCH, then=1),
        _return(_KILL),  # 32-bit calls have other numbers
        _step(_LOAD, 0),
        _step(_IF_ABOVE, _NEWEST_KNOWN, otherwise=1),
        _return(_FAIL | errno.ENOSYS),
    ]
    for name, rule in rules.items():
        if name in NUMBERS:
            program += [_step(_IF_EQUAL, NUMBERS[name], otherwise=len(rule)), *rule]
    return [*program, _return(_ALLOW)]


def _install(program: Program, flags: int) -> int:
    code = ctypes.create_string_buffer(b"".join(program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return syscall("seccomp", _SET_MODE_FILTER, flags, header)


def _step(operation: int, operand: int, then: int = 0, otherwise: int = 0) -> bytes:
    return struct.pack("HBBI", operation, then, otherwise, operand)


def _return(action: int) -> bytes:
    return _step(_RETURN, action)


def _argument(index: int, high: bool = False) -> bytes:
    return _step(_LOAD, 16 + 8 * index + 4 * high)


def _if_equal(value: int, action: int) -> Program:
    return [_step(_IF_EQUAL, value, otherwise=1), _return(action)]


def _if_any(bits: int, action: int) -> Program:
    return [_step(_IF_ANY_BIT, bits, otherwise=1), _return(action)]
