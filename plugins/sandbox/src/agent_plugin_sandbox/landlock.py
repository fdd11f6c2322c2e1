"""Confinement to looking with nothing installed: Landlock for files and signals, and seccomp for the rest."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache

from agent_core import Launch

from . import seccomp
from .boundary import Boundary
from .software import entries

OLDEST_ABI = 3  # Linux 6.2. Before it, any file could be truncated.
_SCOPES_ABI = 6
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_EVERYTHING = (1 << 15) - 1
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_SCOPE_SOCKETS_AND_SIGNALS = 3
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_CAPABILITY_VERSION = 0x20080522
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty")
_FACTS = "cpuinfo meminfo stat uptime loadavg version filesystems sys/kernel/osrelease sys/vm/overcommit_memory"
"""In /proc, whose other files tell of other processes."""

_libc = ctypes.CDLL(None, use_errno=True)
_syscall, _prctl, _capset = _libc.syscall, _libc.prctl, _libc.capset
_add_rule = _libc["syscall"]
_add_rule.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_long, ctypes.c_char_p, ctypes.c_long)


def _call(function: Callable[..., int], *arguments: int | bytes | None) -> int:
    result = function(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@cache
def abi() -> int:
    try:
        return _call(_syscall, _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def available() -> bool:
    return seccomp.supported() and abi() >= OLDEST_ABI


def confine(boundary: Boundary, launch: Launch, held: ExitStack) -> Launch:
    scoped = abi() >= _SCOPES_ABI
    handled = struct.pack("QQQ", _EVERYTHING, 0, _SCOPE_SOCKETS_AND_SIGNALS if scoped else 0)
    ruleset = _call(_syscall, _CREATE_RULESET, handled, len(handled), 0)
    held.callback(os.close, ruleset)
    for path, rights in _rules(boundary):
        _allow(ruleset, path, rights)
    steps = seccomp.program(namespaces=False, signals_scoped=scoped)
    buffer = ctypes.create_string_buffer(steps)

    def restrict() -> None:
        _allow(ruleset, f"/proc/{os.getpid()}", _READ)
        _call(_prctl, _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        # Root could load a module or set the clock. With no new privileges, it does not get these back.
        _call(_capset, struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
        _call(_syscall, _RESTRICT_SELF, ruleset, 0)
        description = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
        _call(_prctl, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, description, 0, 0)

    return launch._replace(before_exec=restrict)


def _rules(boundary: Boundary) -> Iterator[tuple[str, int]]:
    hidden = {str(path) for path in boundary.hidden}
    around = {str(folder) for path in boundary.hidden for folder in path.parents}
    # A rule covers all below it and none takes a right away, so a folder with a hidden path is granted in parts.
    pending = list(dict.fromkeys(map(str, boundary.visible)))
    while pending:
        path = pending.pop()
        if path in hidden:
            continue
        if path in around:
            yield path, _READ_DIR
            pending += [entry.path for entry in entries(path) if not entry.is_symlink()]
        else:
            yield path, _READ
    yield str(boundary.scratch), _EVERYTHING
    yield from ((device, _READ_FILE | _WRITE_FILE) for device in _DEVICES)
    yield from ((path, _READ_FILE) for path in ("/dev/random", "/dev/urandom", *(f"/proc/{n}" for n in _FACTS.split())))


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:  # It has gone. A missing rule only takes rights away.
        return
    # The kernel refuses a folder's rights for a file. Asking which it is would cost more than trying.
    for attempt in (rights, rights & _OF_FILES):
        if _add_rule(_ADD_RULE, ruleset, 1, struct.pack("=Qi", attempt, descriptor), 0) == 0:
            break
    os.close(descriptor)
