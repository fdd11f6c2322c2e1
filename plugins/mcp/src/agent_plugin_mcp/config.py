"""Server entries, as this program, agent-go and `.mcp.json` write them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from agent_core import ConfigError, Json
from agent_core.kit.files import read_json

CONTEXT7 = {"command": "npx -y @upstash/context7-mcp", "description": "current documentation of libraries"}
_TRANSPORTS = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_OPENING = re.compile(r"\$\{(?:(input:[^}]*)|(?:env:)?(\w+|/))(\}|:?-)")
_DEEPEST_DEFAULT = 20


class Config(NamedTuple):
    """An entry with its variables filled in."""

    transport: str
    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: str
    url: str
    headers: dict[str, str]
    oauth: Json


def parse(entry: Any, environ: Mapping[str, str]) -> Config:
    """Raises `ValueError`, with words that follow "The MCP server X cannot be used: "."""
    if not isinstance(entry, dict) or bool(entry.get("command")) == bool(entry.get("url")):
        raise ValueError('it needs either a "command" or a "url"')

    def expand(value: Any) -> str:
        return _expand(str(value), environ)

    def typed(key: str, kind: type) -> Any:
        if not isinstance(value := entry.get(key) or kind(), kind):
            raise ValueError(f'"{key}" must be a JSON {"list" if kind is list else "object"}')
        return value

    written = str(entry.get("type") or entry.get("transport") or ("http" if entry.get("url") else "stdio"))
    transport = _TRANSPORTS.get(written.lower().replace("-", "").replace("_", ""))
    if not transport or (transport == "stdio") != bool(entry.get("command")):
        raise ValueError(f'its type must be stdio with a "command", or http or sse with a "url", not {written}')
    url = expand(entry.get("url") or "")
    if transport != "stdio" and not url.lower().startswith(("http://", "https://")):
        raise ValueError("its url must start with http:// or https://")
    for key in ("enabled_tools", "disabled_tools"):
        typed(key, list)
    words = [*_words(entry.get("command") or [], "args" in entry), *typed("args", list)]
    if transport == "stdio" and not words:
        raise ValueError("its command is empty")
    oauth = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in typed("oauth", dict).items()}
    return Config(
        transport,
        tuple(os.path.expanduser(expand(word)) for word in words),
        {name: expand(value) for name, value in typed("env", dict).items()},
        os.path.expanduser(expand(entry.get("cwd") or "")),
        url,
        {name: expand(value) for name, value in typed("headers", dict).items()},
        {key: expand(value) if isinstance(value, str) else value for key, value in oauth.items()},
    )


def folder_variables(project: Path) -> dict[str, str]:
    """What Claude Code and editors fill in besides the environment."""
    names = ("AGENT_PROJECT_DIR", "CLAUDE_PROJECT_DIR", "workspaceFolder", "workspaceRoot")
    others = {"workspaceFolderBasename": project.name, "userHome": str(Path.home()), "pathSeparator": os.sep}
    return dict.fromkeys(names, str(project)) | others | {"/": os.sep}


def _expand(text: str, environ: Mapping[str, str]) -> str:
    """`${NAME}`, `${NAME:-default}` and `${NAME-default}`. A default may hold variables, and values are not scanned."""
    done = []
    while match := _OPENING.search(text):
        if match[1]:
            raise ValueError(f"only an editor can ask for {match[0]}; name an environment variable in its place")
        value, end = environ.get(match[2]), match.end()
        if match[3] != "}":
            end = _after_closing_brace(text, end)
            if value is None or (not value and match[3] == ":-"):
                value = _expand(text[match.end() : end - 1], environ)
        if value is None:
            raise ValueError(f"the variable {match[2]} is not set, or is a key that pass_env does not name")
        done += [text[: match.start()], value]
        text = text[end:]
    return "".join([*done, text])


def _after_closing_brace(text: str, start: int) -> int:
    depth = 1
    for place in range(start, len(text)):
        depth += {"{": 1, "}": -1}.get(text[place], 0)
        if depth == 0:
            return place + 1
        if depth > _DEEPEST_DEFAULT:
            break
    raise ValueError("a ${ in it is never closed, or nests too deep")


def _words(command: Any, has_args: bool) -> list[Any]:
    """A command is a whole line, unless it is a program's path with spaces in it. No shell reads it."""
    if isinstance(command, list):
        return command
    if os.path.isfile(command := str(command)) or (has_args and os.path.isabs(command)):
        return [command]
    return split(command)


def split(line: str) -> list[str]:
    return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)


def describe_entry(entry: Any) -> str:
    """For people. Variables are not filled in, and a URL loses its credentials and query."""
    if not isinstance(entry, dict):
        return ""
    if url := entry.get("url"):
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", str(url))
    command, args = entry.get("command", ""), entry.get("args")
    words = [*(command if isinstance(command, list) else [command]), *(args if isinstance(args, list) else ())]
    return " ".join(map(str, words))


def is_context7(entry: Any) -> bool:
    """Whether this is the preconfigured command, which other programs also write into a config unasked."""
    return isinstance(entry, dict) and entry.get("command") == CONTEXT7["command"]


def read_project_file(file: Path) -> Json:
    try:
        content = read_json(file)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"{file} cannot be read as JSON: {error}. Mend the file or move it away.") from None
    servers = content.get("mcpServers", content.get("servers", content)) if isinstance(content, dict) else None
    if not isinstance(servers, dict):
        raise ConfigError(f'{file} must look like {{"mcpServers": {{"time": {{"command": "mcp-server-time"}}}}}}.')
    return servers
