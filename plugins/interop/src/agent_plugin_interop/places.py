"""Where other agents keep their files."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from agent_core import Settings, config_dir, data_dir

NEEDING_TRUST = (
    *(f".claude/{name}" for name in ("settings.json", "settings.local.json", "hooks")),
    ".codex/config.toml",
    ".pi/mcp.json",
)
SECRETS = (".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".pi/agent/auth.json")
_IN_PROJECT = (".claude", ".codex", ".pi")
MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"


def _home(variable: str, usual: str) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or usual))


def claude_home() -> Path:
    return _home("CLAUDE_CONFIG_DIR", "~/.claude")


def claude_state() -> Path:
    return _home("CLAUDE_CONFIG_DIR", "~") / ".claude.json"


def codex_home() -> Path:
    return _home("CODEX_HOME", "~/.codex")


def pi_home() -> Path:
    return _home("PI_CODING_AGENT_DIR", "~/.pi/agent")


def codex_instructions() -> list[Path]:
    return _first_with_text(codex_home(), "AGENTS.override.md", "AGENTS.md")


def pi_instructions() -> list[Path]:
    return _first_with_text(pi_home(), "AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")


def _first_with_text(folder: Path, *names: str) -> list[Path]:
    return [folder / name for name in names if os.path.isfile(folder / name) and os.path.getsize(folder / name)][:1]


def installed_plugins() -> Path:
    return data_dir() / "claude-plugins"


def project_folders(settings: Settings) -> list[Path]:
    """Nearest first. In the home folder, `.claude` is the user's."""
    folders = dict.fromkeys((settings.cwd, settings.project, settings.repository))
    return [folder for folder in folders if not is_home(folder)]


def is_home(folder: Path) -> bool:
    return str(folder) == os.path.realpath(os.path.expanduser("~"))


def any_exists(settings: Settings) -> bool:
    personal = (claude_home(), claude_state(), codex_home(), pi_home(), installed_plugins(), MANAGED)
    local = (f"{folder}/{name}" for folder in project_folders(settings) for name in _IN_PROJECT)
    return any(map(os.path.exists, [*map(str, personal), *local]))


def has_instructions(folder: Path) -> bool:
    return any(os.path.exists(f"{folder}/{name}") for name in (".claude", ".pi", "AGENTS.override.md"))


def executables() -> list[Path]:
    """Those in the user's folder of plugins, less Python plugins that happen to be executable."""
    if not os.path.isdir(folder := config_dir() / "plugins"):
        return []
    files = (path for path in sorted(folder.glob("[!._]*")) if path.is_file() and os.access(path, os.X_OK))
    return [path for path in files if path.suffix != ".py" or _is_script(path.read_bytes())]


def _is_script(source: bytes) -> bool:
    return source.startswith(b"#!") and b"agent_core" not in source


def shown(path: Path, project: Path | None = None) -> str:
    if project and not is_home(project) and path.is_relative_to(project):
        return path.relative_to(project).as_posix()
    return f"~/{path.relative_to(Path.home()).as_posix()}" if path.is_relative_to(Path.home()) else str(path)
