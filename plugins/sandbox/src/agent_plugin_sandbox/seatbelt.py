"""The macOS sandbox: a Seatbelt profile for sandbox-exec, in which the last matching rule wins."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from .boundary import Boundary

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read ipc-posix-sem ipc-posix-shm user-preference-read file-read*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow file-write* file-ioctl (literal "/dev/null" "/dev/tty" "/dev/ptmx") (regex #"^/dev/(ttys|fd/)[0-9]+$"))"""
_NETWORK = """(allow system-socket)
(allow network-inbound network-bind (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))"""


def arguments(boundary: Boundary) -> list[str]:
    rules, parameters = [_BASE, *[_NETWORK] * boundary.network], list[str]()

    def add(rule: str, paths: Iterable[Path], scope: str = "subpath") -> None:
        for path in paths:  # Paths travel as parameters, so no file name can become part of the profile.
            name = f"PATH{len(parameters)}"
            parameters.append(f"-D{name}={path}")
            rules.append(f'({rule} ({scope} (param "{name}")))')

    open_inside = [*boundary.writable, *boundary.readable]
    around = {path for path in boundary.hidden if any(path in inner.parents for inner in open_inside)}
    add("deny file-read-data", sorted(around))
    add("allow file-read-data", open_inside)
    add("allow file-write*", [*boundary.writable, boundary.scratch])
    add("deny file-write*", [*boundary.frozen, *boundary.reserved])
    add("deny file-write-unlink", boundary.repositories, "literal")
    add("deny file-read-data file-write*", sorted(boundary.hidden - around))
    return ["-p", "\n".join(rules), *parameters, "--"]
