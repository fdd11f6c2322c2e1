"""What a session gives to the programs that it starts."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from .._base.effects import Effect
from .._base.files import private_dir
from .._base.spill import spill_folder
from .._config import core_settings
from .._config.secrets import Secrets
from .._config.settings import Settings
from .._permissions.rights import Rights


class Workspace:
    """What a session gives to the programs that it starts, as `session.workspace`.

    Attributes:
        variables: More environment variables for them.
    """

    def __init__(
        self, settings: Settings, rights: Rights, secrets: Callable[[], Secrets], owner: Callable[[], tuple[str, str]]
    ) -> None:
        self._settings, self._rights, self._secrets, self._owner = settings, rights, secrets, owner
        self.variables: dict[str, str] = {}

    def child_env(self) -> dict[str, str]:
        """The environment for a child process: ours, less the provider keys that `pass_env` does not name."""
        return self._secrets().child_env(self._settings[core_settings.PASS_ENV]) | self.variables

    async def _learn_secrets(self, effects: Sequence[Effect]) -> None:
        """Read the secrets files whose values a call with these effects could come across."""
        if all(effect.kind in ("call", "state", "host") for effect in effects):
            return
        files, is_secret = self._secrets()._files, self._rights.is_secret
        roots = [*self._rights.workspace, str(self._settings.project)]
        paths = (os.path.join(roots[0], os.path.expanduser(each.target)) for each in effects if each.kind == "read")
        files.look_in({*roots, *map(os.path.dirname, paths)}, is_secret)
        if any(effect.kind == "command" for effect in effects):
            await files.search(roots, is_secret)

    @property
    def spill_dir(self) -> Path:
        """This conversation's private folder for long output, which the model may read. Asking creates it."""
        return private_dir(self._allow_spill_dir())

    def _allow_spill_dir(self) -> Path:
        folder = spill_folder(*self._owner())
        self._rights.allow_reading(folder)
        return folder
