"""What a call would touch, and which paths and hosts deserve a question."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from .._runtime.session import Session

_SECRET_PATH = re.compile(
    r"(^|/)(\.env(\.(?!([^/]*\.)?(example|sample|template|dist)$)[^/]+)?|[^/]+\.(env|key|p12|pfx)"
    r"|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(envrc|netrc|npmrc|pypirc|pgpass|git-credentials)|credentials\.json|\.(ssh|aws|gnupg|kube)(/.*)?)$",
    re.IGNORECASE,
)
_RUNS_AS_CODE = re.compile(r"(^|/)(\.git|\.mcp\.json|\.agents|\.agent(?!/notes/))(/|$)", re.IGNORECASE)


class Effect(NamedTuple):
    """One thing that a call would do.

    `read` and `write` take a path, `command` one simple command, `host` a name or address. `state` changes only
    the project's own bookkeeping. `call` is anything else, which follows the permission mode.
    """

    kind: Literal["read", "write", "command", "host", "state", "call"]
    target: str = ""
    sensitive: str = ""  # why a person must agree even in auto mode
    harmless: bool = False  # it only reads the workspace
    pattern: str = ""  # what "always" should offer, such as "git commit *"
    indirect: bool = False  # a path that a command names: outside the workspace it follows the mode
    opaque: bool = False  # a command line that could not be split, so no wildcard covers it
    confined: bool = False  # the sandbox keeps it within bounds, so it needs no question
    no_files: bool = False  # a `call` that cannot change the workspace, so it needs no snapshot
    aliases: tuple[str, ...] = ()  # other spellings of a command, which only deny rules see


class CommandParser(Protocol):
    """A service that tells the gate what a shell command line would do."""

    def effects(self, session: Session, line: str, cwd: Path | None = None) -> list[Effect]: ...


class WholeLineParser:
    """The default: with no parser installed, a line is one command that nobody has looked into."""

    def effects(self, session: Session, line: str, cwd: Path | None = None) -> list[Effect]:
        return [Effect("command", line, opaque=True)]


def is_secret_path(path: str | os.PathLike[str]) -> bool:
    return bool(_SECRET_PATH.search(os.fspath(path).replace(os.sep, "/")))


def runs_as_code(relative_path: str | os.PathLike[str]) -> bool:
    """Whether what is written there is later run by git or by this program."""
    return bool(_RUNS_AS_CODE.search(os.fspath(relative_path).replace(os.sep, "/")))


def is_private_host(host: str) -> bool:
    """Judges a name or address as written; whoever resolves a name must check its addresses too."""
    import ipaddress

    host = host.lower().strip("[]").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))
    return not (getattr(address, "ipv4_mapped", None) or address).is_global


def relative_to(path: str, root: str) -> str | None:
    """`path` as seen from `root` if it is inside, comparing whole components."""
    if os.path.normcase(path) == os.path.normcase(root):
        return "."
    prefix = root.rstrip(os.sep) + os.sep
    return path[len(prefix) :] if os.path.normcase(path).startswith(os.path.normcase(prefix)) else None
