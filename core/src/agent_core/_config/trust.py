"""The trust store: what the user has decided about each project, kept outside the project."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from .._base.errors import ConfigError
from .._base.messages import Json
from .._base.paths import data_dir

FORMAT_VERSION = 1
# What a project can use to start code or change settings.
_DECLARATIONS = (".agent/config.json", ".agent/plugins", ".agent/hooks", ".mcp.json")


def digest(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()


class Trust:
    """One project's record. The nearest folder with a decision decides for those below it."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.file = data_dir() / "trust.json"
        self.for_this_run = False
        self._folders = self._read()
        self._state: Literal["trusted", "untrusted", "unknown", "changed"] | None = None

    @property
    def trusted(self) -> bool:
        return self.for_this_run or self.state == "trusted"

    @property
    def state(self) -> Literal["trusted", "untrusted", "unknown", "changed"]:
        """ "changed" means that the project was trusted, but now declares other code or settings."""
        if self._state is None:
            records = (self._folders.get(str(folder), {}) for folder in (self.project, *self.project.parents))
            decision = next((record["trusted"] for record in records if "trusted" in record), None)
            if not decision:
                self._state = "unknown" if decision is None else "untrusted"
            else:
                fingerprint = self._fingerprint()
                if fingerprint and "fingerprint" not in self._record:  # trusted through a folder above
                    self._update(lambda record: record.update(fingerprint=fingerprint))
                self._state = "trusted" if fingerprint in ("", self._record.get("fingerprint")) else "changed"
        return self._state

    @property
    def mode(self) -> str | None:
        return self._record.get("mode")

    @property
    def grants(self) -> list[str]:
        """The rules stored by answering "always"."""
        grants: list[str] = self._record.get("grants", [])
        return grants

    def declarations(self) -> list[Path]:
        """The project's files that take effect only with trust."""
        found: list[Path] = []
        for path in (self.project / name for name in _DECLARATIONS):
            found += sorted(path.rglob("*")) if path.is_dir() else [path]
        return [path for path in found if path.is_file() and "__pycache__" not in path.parts]

    def decide(self, trusted: bool, mode: str | None = None) -> None:
        """Store the decision, for the declarations as they are now."""
        changes: Json = {"trusted": trusted, "fingerprint": self._fingerprint()}
        changes |= {"mode": mode} if mode or not trusted else {}
        self._update(lambda record: record.update(changes))

    def add_grants(self, rules: Iterable[str]) -> None:
        self._update(lambda record: record.update(grants=list(dict.fromkeys([*record.get("grants", ()), *rules]))))

    def revoke(self, rule: str) -> None:
        self._update(lambda record: record.update(grants=[each for each in record.get("grants", ()) if each != rule]))

    def has_consent(self, topic: str, content: str) -> bool:
        """Whether the user agreed to exactly this content, in this project."""
        agreed = self._record.get("consents", {}).get(topic)
        return agreed is not None and agreed == digest(content.encode())

    def give_consent(self, topic: str, content: str) -> None:
        self._update(lambda record: record.setdefault("consents", {}).update({topic: digest(content.encode())}))

    @property
    def _record(self) -> Json:
        return self._folders.get(str(self.project), {})

    def _fingerprint(self) -> str:
        files = [f"{path.relative_to(self.project)} {digest(path.read_bytes())}" for path in self.declarations()]
        return digest(ascii(files).encode()) if files else ""

    def _read(self) -> dict[str, Json]:
        try:
            stored = json.loads(self.file.read_bytes())
            if stored["version"] > FORMAT_VERSION:
                raise ConfigError(f"{self.file} was written by a newer version. Upgrade this one.")
            return dict(stored["folders"])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ConfigError(
                f"{self.file} cannot be read ({error}). Mend it, or delete it to be asked again."
            ) from None

    def _update(self, change: Callable[[Json], object]) -> None:
        from ..kit.files import atomic_write, locked, private_dir

        private_dir(self.file.parent)
        with locked(self.file):
            self._folders = self._read()
            change(self._folders.setdefault(str(self.project), {}))
            stored = {"version": FORMAT_VERSION, "folders": self._folders}
            atomic_write(self.file, json.dumps(stored, indent=2), private=True)
        self._state = None
