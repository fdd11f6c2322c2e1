"""Lets `/model` and `/trust` ask the questions of a first visit again."""

from __future__ import annotations

from agent_core import Session, core_settings

from . import onboarding


class OnboardingGuide:
    def __init__(self) -> None:
        self._served: dict[str, list[str]] = {}

    async def served_models(self, session: Session) -> list[str]:
        if (url := session.settings[core_settings.API_URL]) not in self._served:
            self._served[url] = await onboarding.served_models(session)
        return self._served[url]

    async def pick_model(self, session: Session, known: list[str]) -> str | None:
        served = await onboarding.served_models(session)
        return await onboarding.pick_model(session.ui, [*known[:1], *served, *known[1:]])

    async def ask_about_trust(self, session: Session) -> bool:
        return await onboarding.ask_about_trust(session.settings, session.ui)

    async def ask_about_url(self, session: Session) -> None:
        await onboarding.ask_about_url(session.settings, session.ui)
