"""resolve_conflict: a prompt for a conversation that is busy elsewhere waits its turn, and does not fail."""

from agent_core import Session, hookimpl


@hookimpl
async def resolve_conflict(session: Session) -> bool:
    session.ui.print("Waiting for the other turn to end.", "dim")
    async with session.log.writing(wait=True):
        return True
