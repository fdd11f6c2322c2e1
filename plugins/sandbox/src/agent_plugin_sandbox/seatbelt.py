"""Confinement on macOS: a Seatbelt profile for sandbox-exec, in which the last matching rule wins."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from .boundary import Boundary

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read ipc-posix-sem file-read-metadata file-map-executable)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (literal "/dev/null" "/dev/tty" "/dev/ptmx") (regex #"^/dev/fd/[0-9]+$"))"""
_WORKING = """(allow ipc-posix-shm user-preference-read)
(allow file-read* file-write* file-ioctl (regex #"^/dev/ttys[0-9]+$"))"""
_CERTIFICATES = """(allow mach-lookup (global-name "com.apple.trustd" "com.apple.trustd.agent" "com.apple.ocspd"
  "com.apple.SecurityServer" "com.apple.bsd.dirhelper" "com.apple.system.opendirectoryd.membership"))
(allow file-read* (subpath "/private/var/db/mds") (literal "/Library/Keychains/System.keychain"))"""
_NETWORK = """(allow system-socket)
(allow network-inbound network-bind (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow file-read* (literal "/private/var/run/resolv.conf"))
(allow mach-lookup (global-name "com.apple.networkd" "com.apple.SystemConfiguration.configd"
  "com.apple.SystemConfiguration.DNSConfiguration"))"""


def arguments(boundary: Boundary) -> list[str]:
    rules, parameters = [_BASE], list[str]()
    if not boundary.looking:
        rules.append(_WORKING)
    if boundary.network:
        rules += [_CERTIFICATES, _NETWORK]
    elif boundary.proxy_port:
        rules += [_CERTIFICATES, f'(allow network-outbound (remote ip "localhost:{boundary.proxy_port}"))']

    def add(rule: str, paths: Iterable[Path], scope: str = "subpath") -> None:
        for path in paths:  # Paths travel as parameters, so no file name can become part of the profile.
            name = f"PATH{len(parameters)}"
            parameters.append(f"-D{name}={path}")
            rules.append(f'({rule} ({scope} (param "{name}")))')

    open_inside = [*boundary.workspace, *boundary.writable, *boundary.readable, boundary.scratch]
    around = {path for path in boundary.hidden if any(path in inner.parents for inner in open_inside)}
    add("allow file-read*", boundary.visible)
    add("deny file-read-data", sorted(around))
    add(
        "allow file-read* file-read-data",
        [path for path in open_inside if path == boundary.scratch or around & {*path.parents}],
    )
    add("allow file-write*", [*boundary.writable, boundary.scratch])
    add("deny file-write*", [*boundary.frozen, *boundary.reserved])
    add("deny file-write-unlink", sorted(boundary.pinned), "literal")
    add("deny file-read-data file-write*", sorted(boundary.hidden - around))
    return ["-p", "\n".join(rules), *parameters, "--"]
