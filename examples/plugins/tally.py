"""lifespan and on_event: count a conversation's tool calls, and report when it closes."""

from collections.abc import Iterator

from agent_core import Event, Notice, Session, ToolEnded, hookimpl


@hookimpl
def lifespan(session: Session) -> Iterator[None]:
    session.state["tally"] = 0
    yield
    session.emit(Notice(f"Tool calls: {session.state['tally']}", "info"))


@hookimpl
def on_event(session: Session, event: Event) -> None:
    if isinstance(event, ToolEnded):
        session.state["tally"] += 1
