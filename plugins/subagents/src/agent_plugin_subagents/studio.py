"""Agent Studio: a dialogue that ends in a saved agent."""

from __future__ import annotations

from agent_core import ConfigError, Session, ToolError, ToolResult, config_dir, core_settings, tool
from agent_core.kit import frontmatter
from agent_core.kit.files import atomic_write

from .definitions import from_document, load_all, to_markdown
from .roles import narrow

PROMPT = """You are Agent Studio. You help the user define one reusable agent, and do nothing else.
Find out its goal, constraints, workflow and which tools it may use. Ask only for what is missing, briefly.
Then call create_agent_definition with a short kebab-case name and a complete system prompt addressed to that agent.
Leave out the model, temperature and token limit unless the user names them.
Tools that an agent can be given: {tools}"""
_LEAVE = ("", "exit", "quit", "/exit", "/quit", "/cancel")


@tool
async def create_agent_definition(
    session: Session,
    name: str,
    system_prompt: str,
    description: str = "",
    model: str = "",
    temperature: float | None = None,
    max_tokens: int | None = None,
    allowed_tools: list[str] | None = None,
    denied_tools: list[str] | None = None,
) -> ToolResult:
    """Save the agent.

    Args:
        description: One sentence on when to use it
        allowed_tools: Leave out to allow all
    """
    fields = {"description": description, "model": model, "temperature": temperature, "max_tokens": max_tokens}
    fields |= {"tools": allowed_tools, "denied_tools": denied_tools}  # type: ignore[dict-item]
    try:
        definition = from_document(frontmatter.Document(fields, system_prompt.strip(), [], {}), name)
    except ValueError as error:
        raise ToolError(f"The agent was not saved: {error}.") from None
    narrow(session.child("check"), definition)
    path = config_dir() / "agents" / f"{definition.name}.md"
    existing = load_all(session).get(definition.name.lower())
    if existing and existing.scope == "user" and existing.path and existing.path.suffix == ".md":
        path = existing.path
    elif existing:
        raise ToolError(f"The name {definition.name} is taken. Choose another.")
    if path.exists() and not await session.ui.confirm(f"Replace {path}?"):
        raise ToolError(f"{path} exists and the user wants to keep it. Choose another name.")
    atomic_write(path, to_markdown(definition))
    return ToolResult(f"Saved {path}. Start it with `/agent use {definition.name}`.", data=definition.name, final=True)


async def converse(session: Session, wish: str) -> None:
    ui = session.ui
    if not (wish or ui.interactive):
        raise ConfigError("Say what the agent is for: /agent studio reviews SQL migrations and never writes files")
    if not session.rights.offers(create_agent_definition.name) or session.settings[core_settings.NO_TOOLS]:
        raise ConfigError("This session's tool limits exclude create_agent_definition. Lift them, or /agent clear.")
    prompt = PROMPT.format(tools=f"{', '.join(await session.toolbox.refresh()):.3000}")
    studio = session.child("studio", tools=[create_agent_definition], system_prompt=prompt, context_files=False)
    studio.restrict(allow=[create_agent_definition.name], reason="Agent Studio only creates agents")
    async with studio:
        line = wish or await ui.ask("What should the agent do? (An empty line leaves.)")
        while line and line.strip().lower() not in _LEAVE:
            result = await studio.run(line)
            ui.print(result.text, "markdown")
            if result.output:
                return
            line = await ui.ask("Your answer (an empty line leaves):")
    ui.print("Left Agent Studio without saving.", "dim")
