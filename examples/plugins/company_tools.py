"""explain_missing: whoever types a sub-command, flag or tool that is not installed learns where to get it."""

from agent_core import hookimpl


@hookimpl
def explain_missing(name: str) -> list[str]:
    return ["It comes with our plugin in tools/deploy."] if name == "deploy" else []
