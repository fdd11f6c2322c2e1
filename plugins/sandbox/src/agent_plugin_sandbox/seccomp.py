"""The seccomp filters, which close what neither mounts nor Landlock can: sockets, metadata and other processes."""

from __future__ import annotations

import errno
import os
import struct
from functools import cache

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""Each one's column in `_NUMBERS`, and its AUDIT_ARCH value."""
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "ioctl": (16, 29),
    "fcntl": (72, 25),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "open_by_handle_at": (304, 265),
    "syslog": (103, 116),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "unshare": (272, 97),
    "setns": (308, 268),
    "setpriority": (141, 140),
    "ioprio_set": (251, 30),
    "prlimit64": (302, 261),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "pidfd_send_signal": (424, 424),
}
_NEWEST_KNOWN = 462  # Later calls, such as setxattrat, look absent, and programs fall back on older ones.
_KERNEL = "io_uring_setup add_key request_key keyctl bpf perf_event_open open_by_handle_at syslog"
_METADATA = (
    "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat "
    "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
)
_SHARED = (
    "shmget shmat shmctl semget semop semctl semtimedop msgget msgsnd msgrcv msgctl mq_open mq_unlink unshare setns"
)
_TUNING = "prlimit64 sched_setparam sched_setscheduler sched_setaffinity sched_setattr"
_SIGNALS = "tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal"
_SOCK_STREAM, _SOCK_SEQPACKET, _F_SETOWN, _F_SETOWN_EX, _TIOCSTI, _TERMINAL_IOCTLS = 1, 5, 8, 15, 0x5412, 0x5400


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _load(offset: int) -> bytes:
    return _instruction(0x20, offset)


def _equal(value: int, if_true: int, if_false: int) -> bytes:
    return _instruction(0x15, value, if_true, if_false)


def _fail(number: int) -> bytes:
    return _instruction(0x06, 0x50000 | number)


_ALLOW, _DENY = _instruction(0x06, 0x7FFF0000), _fail(errno.EPERM)


def _when(argument: int, values: list[int], then: bytes, mask: int = 0xFFFFFFFF) -> list[bytes]:
    """Ends with `then` if the argument's low word is one of the values, and otherwise goes on."""
    tests = [step for value in values for step in (_equal(value, 0, 1), then)]
    return [_load(16 + 8 * argument), _instruction(0x54, mask), *tests]


def supported() -> bool:
    return os.uname().machine in _MACHINES and struct.calcsize("P") == 8


@cache
def program(*, namespaces: bool, signals_scoped: bool = True) -> bytes:
    """The filter for a command confined to looking. With `namespaces`, they and the mounts do most of the work."""
    rules = dict.fromkeys([*_KERNEL.split(), "socket"], [_DENY])  # noqa: RUF024 - never changed
    # One of a pair of datagram sockets could send to any other.
    rules["socketpair"] = [*_when(1, [_SOCK_STREAM, _SOCK_SEQPACKET], _ALLOW, 0xF), _DENY]
    if not namespaces:
        rules |= {name: [_DENY] for name in (*_METADATA.split(), *_SHARED.split())}
        rules |= {name: [*_when(0, [0], _ALLOW), _DENY] for name in _TUNING.split()}
        # Only for the caller itself. The first argument could also say "all processes of the user".
        rules["setpriority"] = [*_when(0, [1, 2], _DENY), *_when(1, [0], _ALLOW), _DENY]
        rules["ioprio_set"] = [*_when(0, [2, 3], _DENY), *_when(1, [0], _ALLOW), _DENY]
        terminal = _when(1, [_TERMINAL_IOCTLS], _ALLOW, 0xFF00)
        rules["ioctl"] = [*_when(1, [_TIOCSTI], _DENY), *terminal, _fail(errno.ENOTTY)]
    if not signals_scoped:
        rules |= {name: [_DENY] for name in _SIGNALS.split()}
        rules["kill"] = [*_when(0, [0], _ALLOW), _DENY]  # Its own process group, which is enough for `timeout`.
        rules["fcntl"] = [*_when(1, [_F_SETOWN, _F_SETOWN_EX], _DENY), _ALLOW]
    column, architecture = _MACHINES[os.uname().machine]
    steps = [_load(4), _equal(architecture, 1, 0), _fail(errno.ENOSYS)]
    steps += [_load(0), _instruction(0x25, _NEWEST_KNOWN, 0, 1), _fail(errno.ENOSYS)]
    for name, body in rules.items():
        if (number := _NUMBERS[name][column]) is not None:
            steps += [_equal(number, 0, len(body)), *body]
    return b"".join([*steps, _ALLOW])
