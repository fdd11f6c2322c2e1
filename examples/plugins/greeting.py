"""register_settings and register_cli: a setting, a flag for it, and the sub-command `agent greet`."""

from typing import Any

from agent_core import Flag, Setting, Subcommand, hookimpl


@hookimpl
def register_settings() -> list[Setting[str]]:
    return [Setting("greeting_word", str, "Hello", "The word to greet with.")]


@hookimpl
def register_cli() -> list[Any]:
    return [Flag("--greeting", "greeting_word"), Subcommand("greet", f"{__name__}:app", "Greet someone.")]


def __getattr__(name: str) -> Any:
    """Keeps typer out of start-up. A package would simply name another of its modules."""
    if name != "app":
        raise AttributeError(name)
    import typer

    def greet(ctx: typer.Context, who: str) -> None:
        print(f"{ctx.obj.settings['greeting_word']}, {who}")

    return greet
