"""`/mode`, `/plan`, `/permissions`, `/add-dir` and `/trust`."""

from __future__ import annotations

import glob
import os

from agent_core import ConfigError, Session, command, core_settings, suggestion

from .guide import find_guide
from .planning import is_planning, set_planning

MODES = {
    "ask": "asks before changing files or running commands",
    "edits": "edits files freely, and asks for the rest",
    "auto": "asks only for sensitive actions",
    "plan": "read-only",
}
_RULE_SETTINGS = {"allow_permissions": "allowed", "allowed_tools": "only", "disallowed_tools": "denied"}


def current_mode(session: Session) -> str:
    return "plan" if is_planning(session) else str(session.settings[core_settings.MODE])


def set_mode(session: Session, name: str) -> None:
    if name not in MODES:
        raise ConfigError(f"There is no mode {name}.{suggestion(name, MODES)} The modes are {', '.join(MODES)}.")
    if name != "plan":
        session.settings[core_settings.MODE] = name
    set_planning(session, name == "plan")
    session.refresh()


@command(hint="[ask|edits|auto|plan]", complete=lambda *_: MODES)
async def mode(session: Session, args: str) -> None:
    """Show or set what runs without asking."""
    labels = {name: f"{name:<6} {about}" for name, about in MODES.items()}
    if name := args.lower() or await session.ui.select(f"Mode (now {current_mode(session)})", labels):
        set_mode(session, name)
    session.ui.print(f"Mode: {current_mode(session)} ({MODES[current_mode(session)]}).")


@command(hint="[on|off|REQUEST]", complete=lambda *_: ("on", "off"))
def plan(session: Session, args: str) -> str | None:
    """Switch read-only planning on or off, or plan a request."""
    leaving = args.lower() == "off" or (not args and current_mode(session) == "plan")
    set_mode(session, session.settings[core_settings.MODE] if leaving else "plan")
    if args.lower() not in ("", "on", "off"):
        return args
    session.ui.print("Plan mode is off." if leaving else "Plan mode is on: nothing can be changed until /plan off.")
    return None


def _revocable(session: Session) -> dict[str, str]:
    for_now = dict.fromkeys(map(str, session.rights.session_grants), "this session")
    return for_now | dict.fromkeys(session.settings.trust.grants, "always, in this project")


@command(hint="[revoke [RULE|all]]", complete=lambda session, _: [f"revoke {r}" for r in (*_revocable(session), "all")])
async def permissions(session: Session, args: str) -> None:
    """List what is allowed and denied, or take a permission back."""
    verb, _, rule = args.partition(" ")
    if verb in ("", "list"):
        _list_permissions(session)
    elif verb == "revoke":
        await _revoke(session, rule.strip())
    else:
        raise ConfigError("Usage: /permissions, or /permissions revoke [RULE|all].")


def _list_permissions(session: Session) -> None:
    settings, granted = session.settings, _revocable(session)
    rows = [(rule, "allowed", scope) for rule, scope in granted.items()]
    for name, verdict in _RULE_SETTINGS.items():
        rows += [(rule, verdict, f"{name} ({settings.origin(name)})") for rule in settings[name]]
    heading = f"Mode: {current_mode(session)}."
    session.ui.print(heading if rows else f"{heading} There are no rules.")
    if rows:
        session.ui.table(("RULE", "VERDICT", "FROM"), session.mask([list(row) for row in rows]))
    if granted:
        session.ui.print("/permissions revoke takes one back.", "dim")


async def _revoke(session: Session, rule: str) -> None:
    granted = _revocable(session)
    if not granted:
        raise ConfigError("Nothing was allowed at a prompt here, so there is nothing to revoke.")
    if not rule and session.ui.interactive:
        rule = (
            await session.ui.select("Revoke which?", {each: f"{each} ({why})" for each, why in granted.items()}) or ""
        )
        if not rule:
            return
    if rule != "all" and rule not in granted:
        raise ConfigError(f"{rule!r} is not a stored permission.{suggestion(rule, granted)} /permissions lists them.")
    for each in granted if rule == "all" else [rule]:
        session.rights.revoke(each)
        session.ui.print(f"Revoked {each}.")


def _folders_like(session: Session, typed: str) -> list[str]:
    parent, start = os.path.split(typed)
    found = glob.glob(f"{glob.escape(start)}*/", root_dir=session.resolve(parent))
    return sorted(os.path.join(parent, name) for name in found)


@command(name="add-dir", hint="[FOLDER]", complete=_folders_like)
def add_dir(session: Session, args: str) -> None:
    """Add a folder to the workspace for this session, or list the workspace."""
    if args:
        spellings = (args, args.strip("'\""), args.replace("\\ ", " "))  # as typed, or as a terminal pastes it
        if not (folder := next(filter(os.path.isdir, map(session.resolve, spellings)), None)):
            raise ConfigError(f"There is no folder {args}.")
        session.rights.add_folder(folder)
        session.inform(f"The user added the folder {folder} to the workspace.", "commands")
    session.ui.print(f"The workspace is {', '.join(session.rights.workspace)}.")


@command(hint="[on|off]", complete=lambda *_: ("on", "off"))
async def trust(session: Session, args: str) -> None:
    """Show or change whether this project's settings and code are used."""
    record, choice = session.settings.trust, args.lower()
    if choice not in ("", "on", "off", "yes", "no"):
        raise ConfigError("Usage: /trust, /trust on or /trust off.")
    if choice in ("off", "no") and record.for_this_run:
        raise ConfigError("This run was started with --trust. Start again without it, then use /trust off.")
    if choice:
        record.decide(choice in ("on", "yes"))
        await session.reload()
        if session.settings.trust.state == "changed":  # the project's own plugins have now named their files
            session.settings.trust.decide(True)
            await session.reload()
    if guide := find_guide(session):
        while not choice and await guide.ask_about_trust(session):
            await session.reload()
            if session.settings.trust.state != "changed":
                break
        await guide.ask_about_url(session)
    session.ui.print(f"{session.project} is {'trusted' if session.settings.trust.trusted else 'not trusted'}.")
