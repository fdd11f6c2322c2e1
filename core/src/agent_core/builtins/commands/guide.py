"""The questions that `/model` and `/trust` leave to whichever plugin talks to a person."""

from __future__ import annotations

from typing import Protocol

from agent_core import Session


class Guide(Protocol):
    """A service. Without it, those commands only show what is set."""

    async def pick_model(self, session: Session, known: list[str]) -> str | None:
        """The chosen name, if any. `known` starts with the current model."""

    async def served_models(self, session: Session) -> list[str]:
        """The names that the configured server lists. Quick enough to ask at each key."""

    async def ask_about_trust(self, session: Session) -> bool:
        """Whether a decision was made."""

    async def ask_about_url(self, session: Session) -> None:
        """Ask whether the project's URL may receive the user's key, if that is still open."""


def find_guide(session: Session) -> Guide | None:
    return session.find_service(Guide) if session.ui.interactive else None
