"""What a session gives to the programs that it starts."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from .._base.files import private_dir
from .._base.paths import cache_dir
from .._config import core_settings
from .._config.secrets import Secrets
from .._config.settings import Settings
from .._config.trust import digest
from .._permissions.rights import Rights


class Workspace:
    """What a session gives to the programs that it starts, as `session.workspace`."""

    def __init__(
        self, settings: Settings, rights: Rights, secrets: Callable[[], Secrets], owner: Callable[[], tuple[str, str]]
    ) -> None:
        self._settings, self._rights, self._secrets, self._owner = settings, rights, secrets, owner

    def child_env(self) -> dict[str, str]:
        """The environment for a child process: ours, less the provider keys that `pass_env` does not name."""
        return self._secrets().child_env(self._settings[core_settings.PASS_ENV])

    @property
    def spill_dir(self) -> Path:
        """This conversation's private folder for long output, which the model may read. Asking creates it."""
        return private_dir(self._allow_spill_dir())

    def _allow_spill_dir(self) -> Path:
        folder = cache_dir() / "spill" / digest("\0".join(self._owner()).encode())[:16]
        self._rights.allow_reading(folder)
        return folder
