from agent_core import PromptSection, command, hookimpl, tool


@tool(read_only=True)
def shout(text: str) -> str:
    """Return the text in capitals."""
    return text.upper()


@command
def hello(session, args: str) -> None:
    """Greet someone."""
    session.ui.print(f"Hello, {args}")


@hookimpl
def register_tools():
    return [shout]


@hookimpl
def register_commands():
    return [hello]


@hookimpl
def register_prompt_sections():
    return [PromptSection("tone", "Answer briefly.")]
