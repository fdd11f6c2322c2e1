"""Learning from Linux which paths have changed.

inotify is used directly because the kernel has queued an event by the time a write returns. Libraries deliver events
later, from a thread, so they cannot say that nothing has happened.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import weakref

# modify, attrib, close_write, moved_from, moved_to, create, delete, delete_self and move_self
_CHANGES = 0xFCE
_EVENT = struct.Struct("iIII")
# ext, XFS, Btrfs, tmpfs, overlay, ZFS, F2FS and bcachefs. Others may be written by another machine, with no event.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E}
_MOST_FOLDERS = 20_000  # the user's editor needs watches too


class Watcher:
    def __init__(self) -> None:
        self._folders: dict[int, str] = {}
        self._devices: set[int] = set()
        self._descriptor = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._working = self._descriptor >= 0
        if self._working:
            self._close = weakref.finalize(self, os.close, self._descriptor)

    def watch(self, folder: str, name: str, device: int) -> None:
        """Call this before listing the folder. Changes in it are reported under `name`."""
        if not self._working:
            return
        path = os.fsencode(folder)
        number = self._libc.inotify_add_watch(self._descriptor, path, _CHANGES) if self._is_local(path, device) else -1
        self._folders[number] = name
        if number < 0 or len(self._folders) > _MOST_FOLDERS:
            self._working = False
            self._close()

    def _is_local(self, path: bytes, device: int) -> bool:
        if device not in self._devices:
            about = (ctypes.c_ulong * 64)()
            if self._libc.statfs(path, about) or about[0] & 0xFFFFFFFF not in _LOCAL:
                return False
            self._devices.add(device)
        return True

    def changes(self) -> set[tuple[str, str]] | None:
        """Each folder and name that was touched since the last call, or None if there may be others."""
        found: set[tuple[str, str]] = set()
        complete = True
        while self._working:
            try:
                data = os.read(self._descriptor, 1 << 16)
            except BlockingIOError:
                return found if complete else None
            position = 0
            while position < len(data):
                number, _, _, length = _EVENT.unpack_from(data, position)
                position += _EVENT.size + length
                if length and number in self._folders:
                    found.add((self._folders[number], os.fsdecode(data[position - length : position].rstrip(b"\0"))))
                else:  # the queue overflowed, or a watched folder itself changed
                    complete = False
        return None
