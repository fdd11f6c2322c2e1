"""`agent plugins install`, `update` and `uninstall` for Claude Code's plugins and marketplaces."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from agent_core import AgentError, ConfigError, Json, plugin_name, suggestion
from agent_core.kit.files import locked, private_dir, read_json

from . import installed, places
from .claude_plugin import MANIFEST, SHARES_FOLDER, read_plugin
from .report import summary
from .setups import powers_of

MARKETPLACE = ".claude-plugin/marketplace.json"
LARGEST_PLUGIN = 500_000_000
_NAME = r"[A-Za-z0-9][\w.-]{0,79}"
_GIT_URL = r"(git\+)?(https?|ssh|git|file)://.+|[\w.-]+@[\w.-]+:(?!//).+"
_COMPONENTS = ("commands", "agents", "skills", "hooks", "mcpServers", "lspServers", "userConfig", "version")


class Installer:
    def names(self) -> list[str]:
        return list(installed.folders())

    def install(self, target: str) -> str | None:
        wanted, place = _split(target)
        with tempfile.TemporaryDirectory() as scratch:
            may_be_package = place.startswith(("git+", "file:"))  # as pip spells them
            if re.fullmatch(_GIT_URL, place):
                url, ref = _url_and_ref(place)
                if re.search(r"#|\.(whl|zip|tar\.gz)(\?|$)", url):
                    return None
                try:
                    root = _clone(url, ref, Path(scratch, "source"))
                except AgentError:
                    if may_be_package:  # pip can fetch more, such as a short commit id
                        return None
                    raise
            elif os.path.isdir(root := Path(os.path.expanduser(place)).resolve()):
                if re.fullmatch(r"[\w-]+", place) and not (root / ".claude-plugin").is_dir():
                    return None  # one of our extras, beside a folder that happens to have its name
                place = str(root)
            else:
                return None
            if (may_be_package or not wanted) and not _is_for_claude(root):
                return None
            folder, boundary, entry = _choose(root, wanted, _shown(place), Path(scratch))
            name = entry.get("name") or _read(folder / MANIFEST).get("name") or Path(place).stem
            return _put(folder, boundary, entry, name, f"{entry['name']}@{place}" if entry else place)

    def update(self, name: str) -> str:
        target = installed.record_of(installed.folders()[name])["target"]
        if not (done := self.install(target)):
            raise ConfigError(f"{name} came from {_shown(target)}, which holds it no longer. The installed copy stays.")
        return done

    def uninstall(self, name: str) -> None:
        shutil.rmtree(installed.folders()[name])


def _split(target: str) -> tuple[str, str]:
    """`NAME@MARKETPLACE`, which `git@host:path` is not."""
    match = re.fullmatch(rf"({_NAME})@(.+)", target)
    if match and not os.path.exists(target):
        if re.fullmatch(_GIT_URL, match[2]) or os.path.isdir(os.path.expanduser(match[2])):
            return match[1], match[2]
        if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", match[2]):
            raise ConfigError(f"{match[2]} is no folder. After the @, give the marketplace's folder or whole git URL.")
    return "", target


def _url_and_ref(place: str) -> tuple[str, str]:
    match = re.fullmatch(r"((?:\w+://[^/]*/|[^:]+:).*?)(?:[@#]([\w./-]+))?", place.removeprefix("git+"))
    return (match[1], match[2] or "") if match else (place, "")


def _shown(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*@", "", text)


def _clone(url: str, ref: str, folder: Path) -> Path:
    folder.mkdir()
    for words in (("init", "-q"), ("fetch", "--depth=1", "--", url, ref or "HEAD"), ("checkout", "-q", "FETCH_HEAD")):
        try:
            argv = ["git", "-c", "protocol.ext.allow=never", *words]
            done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, errors="replace", timeout=600)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise AgentError(_shown(f"git cannot fetch {url}: {error}")) from None
        if done.returncode:
            raise AgentError(_shown(f"git cannot fetch {url}:\n{done.stderr.strip()[-1000:]}"))
    return folder.resolve()


def _is_for_claude(root: Path) -> bool:
    """A repository that is also a plugin of our own kind is installed as that."""
    if os.path.isfile(project := root / "pyproject.toml") and b"agent.plugins" in project.read_bytes():
        return False
    if (root / MANIFEST).is_file() or (root / MARKETPLACE).is_file():
        return True
    is_python = project.exists() or (root / "setup.py").exists()
    usual = ("commands/*.md", "agents/*.md", "skills/*/SKILL.md", "hooks/hooks.json")  # the manifest is optional
    return not is_python and any(any(root.glob(pattern)) for pattern in usual)


def _read(file: Path) -> Json:
    try:
        if not isinstance(content := read_json(file), dict):
            raise ValueError("it must hold one object")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"{file.name} cannot be read as JSON: {error}. Nothing was installed.") from None
    return content


def _choose(root: Path, wanted: str, place: str, scratch: Path) -> tuple[Path, Path, Json]:
    """The plugin's folder, the folder that its links must stay in, and its entry in the marketplace, if any."""
    own_name = _read(root / MANIFEST).get("name")
    if not (root / MARKETPLACE).is_file() or (own_name and not wanted):
        if wanted and wanted != own_name:
            raise ConfigError(f"{place} is no marketplace: it has no {MARKETPLACE}.")
        return root, root, {}
    market = _read(root / MARKETPLACE)
    listed = market["plugins"] if isinstance(market.get("plugins"), list) else []
    entries = {str(each["name"]): each for each in listed if isinstance(each, dict) and each.get("name")}
    if not wanted and len(entries) == 1:
        (wanted,) = entries
    if wanted not in entries:
        lead = f"has no plugin {wanted}.{suggestion(wanted, entries)}" if wanted else "is a marketplace."
        raise ConfigError(f"{place} {lead} Install one as NAME@{place}. It lists: {', '.join(entries) or 'none'}.")
    source: Any = entries[wanted].get("source") or "."
    if isinstance(source, dict):
        root = _clone(_url_of(source), str(source.get("sha") or source.get("ref") or ""), scratch / "plugin")
        folder = root / str(source.get("path") or ".")
    else:
        base = market["metadata"].get("pluginRoot") if isinstance(market.get("metadata"), dict) else None
        folder = next(filter(os.path.isdir, [root / str(base or ".") / str(source)]), root / str(source))
    if not (folder.is_dir() and folder.resolve().is_relative_to(root)):
        raise ConfigError(f"The source of {wanted} is no folder inside its repository: {source!r:.200}.")
    return folder.resolve(), root, entries[wanted]


def _url_of(source: Json) -> str:
    kind, url = source.get("source"), str(source.get("repo") or source.get("url") or "")
    if kind not in ("github", "url", "git", "git-subdir"):
        raise ConfigError(f"Its source is of the kind {kind}. Only folders and git repositories can be installed.")
    return f"https://github.com/{url}.git" if re.fullmatch(r"[\w-]+/[\w.-]+", url) else url


def _put(folder: Path, boundary: Path, entry: Json, name: Any, target: str) -> str:
    """The installed copy is replaced only by a whole one that can be read."""
    if not isinstance(name, str) or not re.fullmatch(_NAME, name):
        raise ConfigError(f"{name!r:.100} is no name for a plugin: use letters, digits and dashes.")
    manifest = _merged(_read(folder / MANIFEST), entry)
    if folder == boundary and entry:  # a marketplace may cut several plugins from its root
        manifest[SHARES_FOLDER] = True
    home = private_dir(places.installed_plugins())
    with locked(home / ".installing"), tempfile.TemporaryDirectory(prefix=".", dir=home) as scratch:
        _copy(folder, staged := Path(scratch, "new"), boundary)
        (staged / MANIFEST).parent.mkdir(exist_ok=True)
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=2))
        record = {"version": installed.VERSION, "target": target, "release": str(manifest.get("version") or "")}
        (staged / installed.RECORD).write_text(json.dumps(record))
        source = read_plugin(staged, name, "installed")
        if source.unmet:
            raise ConfigError(f"{name} was not installed: {source.unmet[0]}.")
        taken = summary(source, list(powers_of(source))) or "nothing that can be used here"
        if earlier := installed.folders().get(plugin_name(name)):
            earlier.rename(Path(scratch, "old"))
        staged.rename(home / name)
    left = f"; not taken: {'; '.join(source.left)}" if source.left else ""
    return f"{name} {record['release']}".strip() + f" with {taken}{left}"


def _merged(manifest: Json, entry: Json) -> Json:
    """A marketplace's entry adds to the plugin's own manifest."""
    merged = {key: entry[key] for key in _COMPONENTS if key in entry} | manifest
    for key in ("commands", "agents", "skills", "hooks", "mcpServers"):
        if manifest.get(key) and entry.get(key):
            both = [
                each
                for given in (manifest[key], entry[key])
                for each in (given if isinstance(given, list) else [given])
            ]
            merged[key] = [each for place, each in enumerate(both) if each not in both[:place]]
    return merged


def _copy(folder: Path, target: Path, boundary: Path) -> None:
    """Links become copies. One that leaves the repository could bring a secret along, and is left out."""
    size = 0

    def is_wanted(path: Path) -> bool:
        nonlocal size
        real = Path(os.path.realpath(path))
        if path.name == ".git" or not real.is_relative_to(boundary) or path.parent.resolve().is_relative_to(real):
            return False
        if not (real.is_file() or real.is_dir()) or real == target.parent:
            return False
        if (size := size + max(real.stat().st_size, 4096)) > LARGEST_PLUGIN:
            raise ConfigError(f"The plugin is over {LARGEST_PLUGIN // 10**6} MB, so it was not installed.")
        return True

    try:
        shutil.copytree(folder, target, ignore=lambda at, names: [n for n in names if not is_wanted(Path(at, n))])
    except OSError as error:
        raise AgentError(f"The plugin cannot be copied: {error!s:.500}") from None
