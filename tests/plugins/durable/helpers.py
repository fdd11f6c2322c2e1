import contextlib
import glob
import os
import shutil
import socket
import subprocess
import tempfile
import time

from agent_core.testing import require_program


class Postgres:
    """A server of our own in a temporary folder, on loopback."""

    def __init__(self):
        debian = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        self._programs = os.path.dirname(os.path.realpath(debian[-1] if debian else require_program("initdb")))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"postgresql://agent@127.0.0.1:{self._port}/jobs"

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="postgres-", dir="/tmp" if self._user else None)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=agent", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        with contextlib.suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k ''"
        self._run("pg_ctl", "start", "--wait", "--log=server.log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def _run(self, program, *arguments):
        command = [os.path.join(self._programs, program), "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)


def wait_until(condition, seconds=50):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value
