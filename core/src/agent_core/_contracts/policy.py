"""What `register_policy` returns: a plugin's part in trust and permissions."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import NamedTuple

from .._base.effects import EffectKind
from .._base.errors import ConfigError


class TrustedFile(NamedTuple):
    """A project's file or folder that the plugin uses only while `settings.trust.trusted`.

    The trust question lists it, and is asked again when it changes.

    Attributes:
        path: From the project's root, with forward slashes.
        containing: Only files that hold this text count, in any letter case.
    """

    path: str
    containing: str = ""


class SensitivePath(NamedTuple):
    """A file or folder that no call changes without a yes, even in auto mode, because it later runs as code.

    Attributes:
        path: One or more whole components, matched at any depth and in any letter case.
        secret: It holds secrets instead, so reading it asks too.
    """

    path: str
    secret: bool = False


class ExemptFolder(NamedTuple):
    """A folder of plain text inside one that runs as code. Its files are written like any others.

    Attributes:
        path: With the sensitive folder in front, as in ".agent/diary".
    """

    path: str


class RuleAlias(NamedTuple):
    """Makes the rule `name(pattern)` bind every tool that has an effect of some kind, as `write(pattern)` does.

    Attributes:
        name: Usually the name of the plugin's tool. A name that already has a meaning keeps it.
        kind: "read", "write", "command" or "host".
    """

    name: str
    kind: EffectKind


PolicyContribution = TrustedFile | SensitivePath | ExemptFolder | RuleAlias
_ALIAS_KINDS = ("read", "write", "command", "host")


def normalised(plugin: str, item: PolicyContribution) -> PolicyContribution:
    """With its path spelt plainly. One that could match nothing stops start-up: a guard must not fail in silence."""
    if isinstance(item, RuleAlias):
        if item.kind not in _ALIAS_KINDS:
            raise ConfigError(f"The plugin {plugin} gives {item!r}. Its kind must be one of {', '.join(_ALIAS_KINDS)}.")
        return item
    path = PurePosixPath(str(item.path))
    is_outside = ".." in path.parts or (path.is_absolute() and isinstance(item, TrustedFile))
    if not path.name or is_outside or path.parts[0] == "~" or "*" in str(path):
        raise ConfigError(
            f"The plugin {plugin} gives {item!r}. Name a file or folder as the project sees it, with no *, ~ or '..'."
        )
    return item._replace(path=str(path))
