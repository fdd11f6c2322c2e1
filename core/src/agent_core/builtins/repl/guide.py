"""Lets `/model` and `/trust` ask the questions of a first visit again."""

from __future__ import annotations

from agent_core import Session

from . import onboarding


class OnboardingGuide:
    async def pick_model(self, session: Session, known: list[str]) -> str | None:
        served = await onboarding.served_models(session)
        return await onboarding.pick_model(session.ui, [*known[:1], *served, *known[1:]])

    async def ask_about_trust(self, session: Session) -> bool:
        return await onboarding.ask_about_trust(session.settings, session.ui)

    async def ask_about_url(self, session: Session) -> None:
        await onboarding.ask_about_url(session.settings, session.ui)
