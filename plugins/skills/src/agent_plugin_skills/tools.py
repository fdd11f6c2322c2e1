"""The tools. They are offered in every run, so what they do is imported when they are called."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from agent_core import Effect, Json, Session, ToolContext, ToolResult, tool

from .catalog import load_catalog, skill_for_model
from .listing import entry

if TYPE_CHECKING:
    from .programs import Programs


@tool(
    read_only=True,
    parallel=False,
    aliases=["skill", "load_skill", "activate_skill"],
    argument_aliases={"name": "skill", "command": "skill", "arguments": "args"},
)
async def skill_load(
    session: Session, skill: str, docs: list[str] | None = None, include_all_docs: bool = False, args: str = ""
) -> str:
    """Get a skill's instructions, and any of its docs."""
    from . import docs as library

    found = await skill_for_model(session, skill)
    names = library.documents(found) if include_all_docs else library.checked(found, docs or [])
    kept = [name for name in library.selected(session, found) if found.may_read(found.folder / name)]
    await library.select(session, found, list(dict.fromkeys(kept + names)))
    return library.with_documents(library.instructions(session, found, args), found, names or kept)


@tool(deferred=True, group="skills", read_only=True)
async def skill_search(session: Session, query: str) -> str:
    """Search the installed skills by keywords, including those that the prompt has no room for."""
    found = (await load_catalog(session)).search(query, 10)
    return "\n".join(entry(skill, 500) for skill in found) or "No skill matches. skill-find can install new ones."


@tool(deferred=True, group="skills", read_only=True)
async def skill_list_docs(session: Session, skill: str) -> str:
    """List the documents that come with a skill."""
    from . import docs as library

    found = await skill_for_model(session, skill)
    chosen = library.selected(session, found)
    names = [name + " (selected)" * (name in chosen) for name in library.documents(found)]
    return "\n".join(names) or f"{found.name} has no documents besides its SKILL.md."


@tool(deferred=True, group="skills", read_only=True, parallel=False)
async def skill_select_docs(
    session: Session,
    skill: str,
    docs: list[str] | None = None,
    include_all_docs: bool = False,
    mode: Literal["replace", "add", "clear"] = "replace",
) -> str:
    """Read documents of a skill, and choose which ones skill_load includes from now on."""
    from . import docs as library

    found = await skill_for_model(session, skill)
    names = library.documents(found) if include_all_docs else library.checked(found, docs or [])
    names = [] if mode == "clear" else names
    chosen = list(dict.fromkeys([*(library.selected(session, found) if mode == "add" else ()), *names]))
    await library.select(session, found, chosen)
    return library.with_documents(f"Selected: {', '.join(chosen) or 'none'}.", found, names)


def _programs(session: Session) -> Programs:
    from .programs import Programs

    return Programs.of(session)


async def _runs(session: Session, arguments: Json) -> list[Effect]:
    from .programs import effects

    return await effects(session, arguments)


async def _folder(session: Session, arguments: Json) -> Path:
    from .workspace import Workspace

    return Workspace(session, await skill_for_model(session, arguments["skill"])).folder(arguments.get("cwd") or "")


def _command(session: Session, arguments: Json) -> str:
    from .programs import command_line

    return f"# In a copy of the skill {arguments['skill']}, outside the project\n{command_line(arguments)}"


# skill_run and skill_exec share most arguments, and pass them on as one mapping.
@tool(deferred=True, group="skills", effects=_runs, preview=_command, folder=_folder)
async def skill_run(
    context: ToolContext,
    skill: str,
    command: str,
    cwd: str = "",
    env: dict[str, str] | None = None,
    stdin: str = "",
    editor_text: str = "",
    timeout: float = 300,
    inputs: list[str] | None = None,
    output_files: list[str] | None = None,
    outputs: Json | None = None,
    omit_inline_content: bool = False,
    save_as_artifacts: bool = False,
    artifact_prefix: str = "",
) -> ToolResult:
    """Run a shell command that a skill's instructions call for, in a copy of its folder, outside the project.

    Args:
        cwd: A folder inside the skill
        editor_text: What $EDITOR writes into the file that it is given
        timeout: Seconds
        inputs: Project files, or artifact://NAME, to copy into inputs/
        output_files: Globs of the files to return; by default, what it writes to out/ ($OUTPUT_DIR)
        outputs: The same in one object: globs, inline, save, name_template, max_files, max_file_bytes, max_total_bytes
    """
    return await _programs(context.session).run(locals())


@tool(deferred=True, group="skills", effects=_runs, preview=_command, folder=_folder)
async def skill_exec(
    context: ToolContext,
    skill: str,
    command: str,
    cwd: str = "",
    env: dict[str, str] | None = None,
    stdin: str = "",
    editor_text: str = "",
    timeout: float = 1800,
    inputs: list[str] | None = None,
    output_files: list[str] | None = None,
    outputs: Json | None = None,
    omit_inline_content: bool = False,
    save_as_artifacts: bool = False,
    artifact_prefix: str = "",
    tty: bool = False,
    yield_ms: int = 1000,
    poll_lines: int = 40,
) -> ToolResult:
    """Like skill_run, for a skill's interactive program. Answer it with skill_write_stdin.

    Args:
        tty: Give it a terminal
        yield_ms: How long to wait for output
    """
    return await _programs(context.session).start(locals())


@tool(
    deferred=True,
    group="skills",
    polls=True,
    effects=lambda session, arguments: _programs(session).typing_effects(arguments["session_id"], arguments["chars"]),
    preview=lambda session, arguments: arguments["chars"],
)
async def skill_write_stdin(
    session: Session, session_id: str, chars: str = "", submit: bool = False, yield_ms: int = 400, poll_lines: int = 40
) -> ToolResult:
    """Type into a program that skill_exec started.

    Args:
        chars: Text; \\u0004 alone ends the input
        submit: Press Enter afterwards
    """
    program = _programs(session).get(session_id)
    program.type(chars + "\n" * submit)
    return await program.report(yield_ms, poll_lines)


@tool(deferred=True, group="skills", read_only=True, idempotent=False, polls=True)
async def skill_poll_session(
    session: Session, session_id: str, yield_ms: int = 1000, poll_lines: int = 40
) -> ToolResult:
    """Get more output from a program that skill_exec started, and its files once it has ended."""
    return await _programs(session).get(session_id).report(yield_ms, poll_lines)


@tool(
    deferred=True,
    group="skills",
    idempotent=True,
    effects=lambda session, arguments: [Effect("state", arguments["session_id"])],
)
async def skill_kill_session(session: Session, session_id: str) -> ToolResult:
    """Stop a program that skill_exec started, and its children."""
    return await _programs(session).get(session_id).kill()


def _installs(session: Session, arguments: Json) -> list[Effect]:
    from .installer import effects

    return effects(session, arguments["url"])


@tool(
    deferred=True,
    group="skills",
    needs_approval=True,
    effects=_installs,
    preview=lambda session, arguments: f"Install {arguments['skill'] or 'the skill'} from {arguments['url']}",
)
async def skill_install(session: Session, url: str, skill: str = "") -> str:
    """Install a skill from a git repository or archive. It can be loaded at once; nothing of it is run.

    Args:
        skill: Which one, if there are several
    """
    from .installer import install
    from .roots import user_root

    (folder,) = await install(session, url, user_root(session), [skill] if skill else [], only_one=True)
    session.refresh()
    return f"Installed {folder.name} in {folder}. Load it with skill_load."


TOOLS = (
    skill_load,
    skill_search,
    skill_list_docs,
    skill_select_docs,
    skill_run,
    skill_exec,
    skill_write_stdin,
    skill_poll_session,
    skill_kill_session,
    skill_install,
)
