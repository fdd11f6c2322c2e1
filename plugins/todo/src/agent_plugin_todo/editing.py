"""The arguments of `/todo`."""

from __future__ import annotations

from agent_core import ConfigError, Json, first_word


def edited(items: list[Json], args: str) -> list[Json]:
    action, rest = first_word(args)
    if action == "clear":
        return []
    if action == "add" and rest:
        return [*items, {"content": rest}]
    if action not in ("start", "done", "rm"):
        raise ConfigError("Usage: /todo [add TEXT | start ID | done ID | rm ID | clear]")
    if rest not in (str(item["id"]) for item in items):
        raise ConfigError(f"No todo has the id {rest!r}. /todo shows them.")
    if action == "rm":
        return [item for item in items if str(item["id"]) != rest]
    status = "completed" if action == "done" else "in_progress"
    return [item | {"status": status} if str(item["id"]) == rest else item for item in items]
