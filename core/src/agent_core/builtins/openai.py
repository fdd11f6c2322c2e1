"""OpenAI, and any server that speaks its Chat Completions protocol."""

from __future__ import annotations

from agent_core import Endpoint, Model, Provider, Settings, WireProtocol, core_settings, hookimpl

_MODELS = ("gpt-6.2-sol", "gpt-6-luna", "gpt-6.3-astra", "gpt-5.5")


def _resolve(name: str, settings: Settings) -> Endpoint | None:
    from agent_core.wire import openai_endpoint

    return openai_endpoint(name, settings)


def _chat_model(name: str, endpoint: Endpoint) -> Model:
    from agent_core.wire import ChatModel

    return ChatModel(name, endpoint)


def _at_openai(settings: Settings) -> bool:
    return not settings[core_settings.API_URL] or f"{settings['api_url']}/".startswith("https://api.openai.com/")


def _default_model(settings: Settings) -> str | None:
    stands_in = settings.origin(core_settings.API_URL).variable in core_settings.API_URL.env  # for OpenAI itself
    return _MODELS[0] if settings[core_settings.API_KEY] and (stands_in or _at_openai(settings)) else None


def _models(settings: Settings) -> tuple[str, ...]:
    return _MODELS if _at_openai(settings) else ()


@hookimpl
def register_providers() -> list[Provider]:
    return [Provider("openai", _resolve, _default_model, ("OPENAI_API_KEY",), -100, _models)]


@hookimpl
def register_protocols() -> list[WireProtocol]:
    return [WireProtocol("openai", _chat_model)]
