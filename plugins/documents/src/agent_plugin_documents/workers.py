"""Parsers run in child processes, so that a hostile file can take only so much memory and time, and crash no agent."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from .errors import DAMAGED, Unreadable

_AT_ONCE = 4
# A worker that has read a file this large keeps its memory, so it is not used again.
_LARGE = 2 << 20
_PASSED_ON = ("PYTHON", "LD_", "DYLD_", "SYSTEMROOT", "HOME", "LANG", "LC_")


class Workers:
    def __init__(self, seconds: float, megabytes: int) -> None:
        self._seconds, self._megabytes = seconds, megabytes
        self._turns = threading.Semaphore(_AT_ONCE)
        self._lock = threading.Lock()
        self._idle: list[subprocess.Popen[bytes]] = []
        self._busy: set[subprocess.Popen[bytes]] = set()

    def ask(self, job: str, argument: object, content: bytes) -> Any:
        with self._turns:
            worker, late = self._take(), threading.Event()

            def give_up() -> None:
                late.set()
                worker.kill()

            timer = threading.Timer(self._seconds, give_up)
            timer.daemon = True
            timer.start()
            line = b""
            try:
                line = _exchange(worker, json.dumps([job, argument, len(content)]).encode(), content)
            finally:
                timer.cancel()
                answered = line.endswith(b"\n")
                self._release(worker, keep=line.startswith(b'["ok"') and len(content) + len(line) < _LARGE)
        if late.is_set() and not answered:
            raise Unreadable(f"it takes more than {self._seconds:g} seconds. Split it, or raise documents_timeout")
        # Libraries in Rust and C++ abort when memory runs out.
        died_of = "memory" if worker.returncode in (-signal.SIGABRT, -signal.SIGTRAP) else "refused"
        outcome, value = json.loads(line) if answered else (died_of, DAMAGED)
        if outcome == "memory":
            raise Unreadable(
                f"it needs more than {self._megabytes} MiB of memory. Split it, or raise documents_memory_mb"
            )
        if outcome == "refused":
            raise Unreadable(value)
        return value

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
            for worker in self._busy:
                worker.kill()
        for worker in idle:
            _end(worker)

    def _take(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._idle and self._idle[-1].poll() is not None:
                _end(self._idle.pop())
            worker = self._idle.pop() if self._idle else self._start()
            self._busy.add(worker)
            return worker

    def _start(self) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
        # It finds modules where the agent does, except in the working folder, whose code may not be trusted.
        folders = [folder for folder in sys.path if os.path.isabs(folder) and folder != os.getcwd()]
        return subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(self._megabytes), str(self._seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,
            env=environment | {"PYTHONPATH": os.pathsep.join(folders), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )

    def _release(self, worker: subprocess.Popen[bytes], *, keep: bool) -> None:
        with self._lock:
            self._busy.discard(worker)
            if keep:
                self._idle.append(worker)
                return
        _end(worker)


def _exchange(worker: subprocess.Popen[bytes], request: bytes, content: bytes) -> bytes:
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError):
        worker.stdin.write(request + b"\n")
        worker.stdin.write(content)
        worker.stdin.flush()
    return worker.stdout.readline()


def _end(worker: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), worker:
        worker.kill()
