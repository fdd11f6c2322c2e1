"""OpenAI, and any server that speaks its Chat Completions protocol."""

from __future__ import annotations

from agent_core import ConfigError, Model, Provider, Settings, hookimpl

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_MODEL = "gpt-5.5"
_OWN_NAMES = ("openai/", "gpt-", "chatgpt-", "o1", "o3", "o4", "ft:gpt-")


def _resolve(name: str, settings: Settings) -> Model | None:
    from agent_core.kit.chat import ChatModel
    from agent_core.kit.endpoints import base_url, custom_url_key

    url = base_url(settings)
    if not (url or name.startswith(_OWN_NAMES)):
        return None
    if settings["protocol"] not in ("", "openai"):
        raise ConfigError(f"The protocol {settings['protocol']} needs the providers plugin. Install or enable it.")
    key = custom_url_key(settings)
    if not (url or key):
        raise ConfigError(f"The model {name} needs a key. Set OPENAI_API_KEY or pass -k.")
    return ChatModel(name, url or OPENAI_URL, key, wire_name=name.removeprefix("openai/"))


def _default_model(settings: Settings) -> str | None:
    at_openai = not settings["api_url"] or settings["api_url"].startswith("https://api.openai.com")
    return DEFAULT_MODEL if settings["api_key"] and at_openai else None


@hookimpl
def register_providers() -> list[Provider]:
    return [Provider("openai", _resolve, _default_model, priority=-100)]
