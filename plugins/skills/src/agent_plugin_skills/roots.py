"""The folders in which skills are looked for."""

from __future__ import annotations

import os
from pathlib import Path

from agent_core import Session, data_dir

from . import SKILL_ROOTS

BUILT_IN = os.path.join(os.path.dirname(__file__), "builtin")


def project_root(session: Session) -> Path:
    return session.project / ".agents" / "skills"


def home_root() -> Path:
    return Path.home() / ".agents" / "skills"


def user_root(session: Session) -> Path:
    """Where installs go. The users of a server share its home folder, so each has a folder elsewhere."""
    if session.user == "local":
        return home_root()
    import hashlib

    return data_dir() / "skills" / hashlib.sha256(session.user.encode()).hexdigest()[:24]


async def find_roots(session: Session) -> dict[str, str]:
    """Each folder with the label that qualifies its skills' names, strongest first."""
    personal = dict.fromkeys((str(user_root(session)), str(home_root())), "user")
    local = (os.path.join(folder, ".agents", "skills") for folder in (session.cwd, session.project))
    roots = {folder: "project" for folder in local if folder not in personal} | personal
    for entry in map(str, session.settings[SKILL_ROOTS]):
        if entry.startswith(("http://", "https://")) or os.path.isfile(session.resolve(entry)):
            from .downloads import cached_root

            if found := await cached_root(session, entry):
                roots.setdefault(str(found), found.name.rpartition("-")[0])
        elif (folder := session.resolve(entry)).is_dir():
            roots.setdefault(str(folder), folder.name)
        else:
            session.warn(f"The skill root {folder} does not exist. Check the setting skill_roots.")
    for given in await session.call_hook("register_skill_roots"):
        for label, place in (each if isinstance(each, tuple) else ("plugin", each) for each in given):
            # Left unresolved, a project's link to a folder outside is seen for what it is.
            roots.setdefault(str(session.cwd / place if label == "project" else session.resolve(place)), label)
    return roots | {BUILT_IN: "builtin"}
