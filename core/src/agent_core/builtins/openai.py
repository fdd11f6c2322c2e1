"""OpenAI, and any server that speaks its Chat Completions protocol."""

from __future__ import annotations

from agent_core import Endpoint, Model, Provider, Setting, Settings, WireProtocol, hookimpl

_MODELS = ("gpt-5.5", "gpt-5.4-mini", "gpt-6-sol", "gpt-6-luna")


def _resolve(name: str, settings: Settings) -> Endpoint | None:
    from agent_core.wire import openai_endpoint

    return openai_endpoint(name, settings)


def _chat_model(name: str, endpoint: Endpoint) -> Model:
    from agent_core.wire import ChatModel

    return ChatModel(name, endpoint)


def _at_openai(settings: Settings) -> bool:
    return not settings["api_url"] or f"{settings['api_url']}/".startswith("https://api.openai.com/")


def _default_model(settings: Settings) -> str | None:
    return _MODELS[0] if settings["api_key"] and _at_openai(settings) else None


def _models(settings: Settings) -> tuple[str, ...]:
    return _MODELS if _at_openai(settings) else ()


@hookimpl
def register_providers() -> list[Provider]:
    return [Provider("openai", _resolve, _default_model, ("OPENAI_API_KEY",), -100, _models)]


@hookimpl
def register_protocols() -> list[WireProtocol]:
    return [WireProtocol("openai", _chat_model)]


@hookimpl
def register_settings() -> list[Setting]:
    return [
        Setting("api_keys", dict, None, "Keys by provider name.", secret=True, merge=True),
        Setting("model_options", dict, None, "Request fields by model pattern; null removes one.", merge=True),
        Setting("text_tool_calls", bool, False, "Describe tools in the prompt, for a model with no tool calling."),
    ]
