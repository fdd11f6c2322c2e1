"""One conversation's private network: a loopback that its commands share, and a proxy as the only way out."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from agent_core import Launch, ToolError

from .proxy import Proxy

_HAND_OVER = """
import os, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
spaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
socket.send_fds(socket.socket(fileno=int(sys.argv[1])), [b"."], [listener.fileno(), *spaces])
"""
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def open_loopback(program: str) -> tuple[socket.socket, list[int]]:
    """A listening socket for the proxy, and on Linux the new namespaces that it is in.

    They last for as long as we hold them open, so no process has to stay behind.
    """
    if sys.platform == "darwin":
        return socket.create_server(("127.0.0.1", 0)), []
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            isolated = [program, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/"]
            argv = [*isolated, sys.executable, "-I", "-S", "-c", _HAND_OVER, str(theirs.fileno())]
            done = subprocess.run(argv, pass_fds=[theirs.fileno()], capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            raise ToolError(done.stderr.decode(errors="replace").strip())
        descriptors = socket.recv_fds(ours, 1, 3)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    listener, *spaces = descriptors
    try:
        subprocess.run([*isolated, "/bin/sh", "-c", ":"], preexec_fn=_joiner(spaces), capture_output=True, check=True)
    except subprocess.SubprocessError:
        for descriptor in descriptors:
            os.close(descriptor)
        raise ToolError("this system does not allow one user namespace inside another") from None
    return socket.socket(fileno=listener), spaces


def _joiner(spaces: list[int]) -> Callable[[], None]:
    import ctypes

    setns = ctypes.CDLL(None).setns

    def join() -> None:
        if any(setns(space, 0) for space in spaces):
            raise OSError("cannot enter the sandbox's network")

    return join


class Network:
    def __init__(self, proxy: Proxy, spaces: list[int]) -> None:
        self.proxy, self._spaces = proxy, spaces

    def attach(self, launch: Launch, ticket: str) -> Launch:
        """The ticket tells the proxy which command a request comes from."""
        values = dict.fromkeys(_PROXY_VARIABLES, f"http://{ticket}:x@127.0.0.1:{self.proxy.port}")
        values["no_proxy"] = "localhost,127.0.0.1,::1,0.0.0.0"
        env = {**launch.env, **values, **{name.upper(): value for name, value in values.items()}}
        env["NODE_USE_ENV_PROXY"] = "1"
        return launch._replace(env=env, before_exec=_joiner(self._spaces) if self._spaces else None)

    async def aclose(self) -> None:
        await self.proxy.aclose()
        for space in self._spaces:
            with suppress(OSError):
                os.close(space)
