"""One lock for each conversation, which the operating system lifts when its holder dies.

Each is a byte of one empty file, so that any number of them take one descriptor. Such locks belong to the process, and
closing any descriptor of the file drops them all; hence the one table for all stores of a process.
"""

from __future__ import annotations

import errno
import os
import sys
import threading
from binascii import crc32
from collections.abc import Callable

from agent_core import Conflict, StoreError

_guard = threading.Lock()
_files: dict[str, tuple[int, set[int]]] = {}  # by path: its descriptor, and the bytes that are locked

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, byte: int, locked: bool) -> None:
        os.lseek(descriptor, byte, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    os.register_at_fork(after_in_child=_files.clear)

    def _set(descriptor: int, byte: int, locked: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)


def lock(path: str, user: str, session_id: str) -> Callable[[], None]:
    """Return the function that unlocks it, to be called once. Raises `Conflict` if it is locked."""
    name = ascii((user, session_id)).encode()
    byte = crc32(name) << 30 | crc32(name[::-1]) >> 2  # 62 bits, without the cost of importing hashlib
    with _guard:
        if path not in _files:
            try:
                _files[path] = (os.open(path, os.O_CREAT | os.O_RDWR, 0o600), set())
            except OSError as error:
                raise StoreError(f"Cannot open {path}: {error.strerror}. Check its folder and the disk.") from error
        descriptor, held = _files[path]
        if byte in held:
            raise Conflict.busy(session_id)
        try:
            _set(descriptor, byte, True)
        except OSError as error:
            _close_if_unused(path)
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise Conflict.busy(session_id) from None
            raise StoreError(f"Cannot lock {path}: {error.strerror}. Keep it on a local disk.") from error
        held.add(byte)

    def unlock() -> None:
        with _guard:
            held.remove(byte)
            _set(descriptor, byte, False)
            _close_if_unused(path)

    return unlock


def _close_if_unused(path: str) -> None:
    if not _files[path][1]:
        os.close(_files.pop(path)[0])
