"""Plugins that are no Python packages."""

from __future__ import annotations

from typing import Protocol


class Installer(Protocol):
    """Installs plugins of another format, as the hook `register_installers` gives it. Failures raise `AgentError`."""

    def names(self) -> list[str]:
        """Those that it has installed, as `plugin_name` spells them."""

    def install(self, target: str) -> str | None:
        """Install what the user typed and describe it, or return None if it is not of this format."""

    def update(self, name: str) -> str:
        """Install one again from where it came, and describe it."""

    def uninstall(self, name: str) -> None:
        """Remove one."""
