"""Installs skills from git, an archive or a folder, and removes them. Nothing of a skill is run."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

from agent_core import AgentError, Effect, Session, data_dir, in_thread
from agent_core.kit import process
from agent_core.kit.files import private_dir
from agent_core.kit.frontmatter import parse
from agent_core.kit.network import git_environment, git_failure

from .archives import SUFFIXES, Allowance
from .catalog import SKIPPED_FOLDERS, read_text, skill_files, slug
from .downloads import fetch_archive, shown, source_name

CLONE_SECONDS = 180

_SCP_STYLE = re.compile(r"[\w.-]+@([\w.-]+):")
_WEB_VIEW = re.compile(r"(https?://[^/]+/[^/]+/[^/]+?)(?:/-)?/(?:tree|blob)/([^/]+)/?(.*?)(?:/?SKILL\.md)?/?")


def effects(session: Session, source: str) -> list[Effect]:
    if host := (found[1] if (found := _SCP_STYLE.match(source)) else urlsplit(source).hostname):
        return [Effect("host", host)]
    # Approving the install approves reading its source, so only a deny rule has more to say.
    read = Effect("read", source.removeprefix("file://"))
    return [read] if session.rights.judge(read).action == "refuse" else []


async def install(
    session: Session, source: str, root: Path, names: list[str], *, only_one: bool = False, replace: bool = False
) -> list[Path]:
    """Copy the named skills of `source`, or all of them, into `root`. `only_one` is for a model's call."""
    with tempfile.TemporaryDirectory() as scratch:
        top = await _obtain(session, source, Path(scratch).resolve() / source_name(source), gated=only_one)
        chosen = _choose(top, shown(source), names, only_one)
        if not replace and (taken := [name for name in chosen if os.path.lexists(root / name)]):
            raise AgentError(
                f"{root / taken[0]} exists already. To replace it, run `agent skills install` with --force."
            )
        return await in_thread(_place, chosen, root, Allowance(shown(source)))


def remove(folder: Path) -> Path:
    """Move a skill to the trash, since it may hold the user's own edits. Returns where it went."""
    trash = private_dir(data_dir() / "skills-trash")
    holder = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=trash)
    return Path(shutil.move(folder, Path(holder, folder.name)))


async def _obtain(session: Session, source: str, target: Path, *, gated: bool) -> Path:
    remote = "://" in source or _SCP_STYLE.match(source)
    if not remote:
        if not (local := session.resolve(source)).exists():
            raise AgentError(f"{source} does not exist. Give a git URL, an archive or a folder.")
        if local.name.lower() == "skill.md":
            return local.parent
        if local.is_dir() and not (local / "objects").is_dir():  # else it is a bare repository
            return local
        source = str(local)
    if urlsplit(source).path.lower().endswith(SUFFIXES) or os.path.isfile(source):
        await fetch_archive(session, source.removeprefix("file://"), target, gated=gated)
        return target
    url, _, revision = source.partition("#")
    inside = ""
    if view := _WEB_VIEW.fullmatch(url):
        url, revision, inside = view[1], view[2], unquote(view[3])
    # Not in the sandbox, which has no network: cloning runs nothing of the repository.
    env = session.workspace.child_env() | dict(process.UNATTENDED) | {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
    env |= git_environment(url)
    clone = ["git", "clone", "--quiet", "--depth=1", *([f"--branch={revision}"] if revision else []), "--"]
    job = await process.run([*clone, url, str(target)], env=env, timeout=CLONE_SECONDS, merge_stderr=True)
    if job.exit_code:
        said = git_failure(url, job.stdout.text().strip()[-500:])
        raise AgentError(f"Cannot clone {shown(url)} ({process.outcome(job)}): {said}")
    if not (top := (target / inside).resolve()).is_relative_to(target):
        raise AgentError(f"{inside} is outside the repository.")
    return top


def _choose(top: Path, source: str, names: list[str], only_one: bool) -> dict[str, Path]:
    """The folders to install, by the names that they get."""
    found: dict[str, Path] = {}
    aliases: dict[str, str] = {}
    for file in map(Path, skill_files(str(top))):
        if file.resolve() == file:  # links are not installed
            declared = slug(parse(read_text(file)).text("name")).replace(":", "-")[:100]
            name = (file.parent == top and declared) or slug(file.parent.name).replace(":", "-") or "skill"
            found.setdefault(name, file.parent)
            aliases.setdefault(declared, name)
    if not found:
        raise AgentError(f"{source} holds no SKILL.md.")
    wanted = [slug(name) if slug(name) in found else aliases.get(slug(name), name) for name in names]
    choices = ", ".join(list(found)[:200])
    if missing := [name for name in wanted if name not in found]:
        raise AgentError(f"{source} has no skill {missing[0]}. It has: {choices}.")
    if only_one and not wanted and len(found) > 1:
        raise AgentError(f"{source} holds {len(found)} skills. Name one with `skill`: {choices}.")
    return {name: found[name] for name in wanted or found}


def _place(chosen: dict[str, Path], root: Path, allowance: Allowance) -> list[Path]:
    def left_out(folder: str, names: list[str]) -> list[str]:
        skipped = []
        for name in names:
            path = Path(folder, name)
            if name in SKIPPED_FOLDERS or path.is_symlink() or not (path.is_file() or path.is_dir()):
                skipped.append(name)
            else:
                allowance.spend(path.stat().st_size)
        return skipped

    root.mkdir(parents=True, exist_ok=True)
    # All is copied beside the root first, so that a failure leaves no half of a skill in it.
    with tempfile.TemporaryDirectory(dir=root.resolve().parent, prefix=".installing-") as scratch:
        for name, folder in chosen.items():
            shutil.copytree(folder, Path(scratch, name), ignore=left_out)
            Path(scratch, name).chmod(0o755)  # a read-only folder could not be moved
        for name in chosen:
            if os.path.lexists(root / name):
                remove(root / name)
            shutil.move(Path(scratch, name), root / name)
    return [root / name for name in chosen]
