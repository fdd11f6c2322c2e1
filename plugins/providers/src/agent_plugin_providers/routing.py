"""From a model's name to a protocol, a URL and a key. A provider's key goes to that provider's endpoint alone."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import urlsplit

from agent_core import ConfigError, Model, ModelInfo, Settings, is_private_host
from agent_core.wire.endpoints import (
    OPENAI_URL,
    base_url,
    checked_key,
    checked_url,
    custom_url_key,
    explicit_key,
    meant_for,
    openai_endpoint,
)

from .presets import PRESETS, Preset, preset_of

_FREE = ModelInfo(input_price=0, output_price=0)
_BEFORE_OPENAI = ("openrouter", "anthropic")


def preset_model(preset: Preset, name: str, settings: Settings) -> Model:
    def is_own(model: str) -> bool:
        return preset_of(model) is preset

    name = name if "/" in name else f"{preset.name}/{name}"
    protocol = (meant_for("protocol", is_own, settings) and settings["protocol"]) or preset.protocol
    url = _own_url(preset, settings)
    if meant_for("api_url", is_own, settings) or _runs_locally(preset, settings):
        url = base_url(settings) or url
    if url != _own_url(preset, settings):
        if host := _preset_at(url):  # another provider's own URL, where the whole name is the model's id
            return _build(host.protocol, name, url, _key_at(host, settings), name, host.quirks)
        key = custom_url_key(settings)
    else:
        key = (meant_for("api_key", is_own, settings) and explicit_key(settings)) or _own_key(preset, settings)
        if not key and url == base_url(settings):
            key = custom_url_key(settings)
        if not key and preset.key_variables and url == preset.url:
            raise ConfigError(f"The model {name} needs a key. Set {preset.key_variables[0]} or pass -k.")
    model = _build(protocol, name, url, key, _wire_name(preset, name), preset.quirks)
    if not preset.key_variables or name == "openrouter/free" or name.endswith(":free"):
        model.info = _FREE
    return model


def other_model(name: str, settings: Settings) -> Model | None:
    """A name with no preset's prefix. Chat Completions at a URL of the user's own is left to the core."""
    protocol, url = settings["protocol"], base_url(settings)
    wire_name = name.removeprefix("openai/")
    if name.startswith("openai/responses/"):
        protocol, wire_name = "responses", wire_name.removeprefix("responses/")
    if host := _preset_at(url):
        whole = _wire_name(host, f"{host.name}/{name}")
        return _build(protocol or host.protocol, name, url, _key_at(host, settings), whole, host.quirks)
    if url in ("", OPENAI_URL) and protocol != "openai":
        if protocol == "anthropic" and not url and not name.startswith(("openai/", "gpt-")):
            return preset_model(PRESETS["anthropic"], f"anthropic/{name}", settings)
        protocol = "responses"  # the only protocol on which OpenAI's models keep their reasoning between calls
    if protocol in ("", "openai") or not (endpoint := openai_endpoint(name, settings)):
        return None
    return _build(protocol, name, *endpoint, wire_name, ())


def default_model(preset: Preset, settings: Settings) -> str | None:
    if url := base_url(settings):  # the user chose where their text goes
        return preset.default_model or None if url == preset.url else None
    if explicit_key(settings) or (settings["api_key"] and preset.name not in _BEFORE_OPENAI):
        return None
    has_key = any(map(settings.environ.get, preset.key_variables)) or settings["api_keys"].get(preset.name)
    return preset.default_model or None if has_key else None


def _build(protocol: str, name: str, url: str, key: str, wire_name: str, quirks: Sequence[str]) -> Model:
    if protocol == "anthropic":
        from .anthropic import AnthropicModel

        return AnthropicModel(name, url, key, wire_name=wire_name, quirks=quirks)
    if protocol == "responses":
        from .responses import ResponsesModel

        return ResponsesModel(name, url, key, wire_name=wire_name, quirks=quirks)
    if url.startswith(PRESETS["openrouter"].url) or name.startswith("openrouter/"):
        from .openrouter import OpenRouterModel

        return OpenRouterModel(name, url, key, wire_name=wire_name, quirks=quirks)
    from agent_core.wire.chat import ChatModel

    return ChatModel(name, url, key, wire_name=wire_name, quirks=quirks)


def _wire_name(preset: Preset, name: str) -> str:
    """Ids at OpenRouter and NVIDIA always name an owner, and their own models are named after them."""
    rest = name.partition("/")[2]
    owner = {"openrouter": "openrouter", "nvidia_nim": "nvidia"}.get(preset.name)
    return f"{owner}/{rest}" if owner and "/" not in rest else rest


def _own_url(preset: Preset, settings: Settings) -> str:
    """A provider's own variables move its endpoint, and its key goes along."""
    for variable in (f"{preset.name.upper()}_BASE_URL", f"{preset.name.upper()}_API_BASE"):
        if url := checked_url(settings.environ.get(variable, ""), variable):
            return url
    if preset.name == "ollama" and (host := settings.environ.get("OLLAMA_HOST")):
        url = checked_url(host if "://" in host else f"http://{host}", "OLLAMA_HOST")
        parts = urlsplit(url)
        return url if parts.port or "://" in host else parts._replace(netloc=f"{parts.netloc}:11434").geturl()
    return preset.url


def _own_key(preset: Preset, settings: Settings) -> str:
    for variable in preset.key_variables:
        if key := settings.environ.get(variable):
            return checked_key(key, variable)
    return checked_key(str(settings["api_keys"].get(preset.name) or ""), f"api_keys.{preset.name}")


def _key_at(preset: Preset, settings: Settings) -> str:
    return explicit_key(settings) or _own_key(preset, settings) or custom_url_key(settings)


def _preset_at(url: str) -> Preset | None:
    return next((preset for preset in PRESETS.values() if preset.key_variables and preset.url == url), None)


def _runs_locally(preset: Preset, settings: Settings) -> bool:
    """A preset that needs no key takes a private base URL from any source, unless its own variable is set."""
    if preset.key_variables or _own_url(preset, settings) != preset.url or not (url := base_url(settings)):
        return False
    return is_private_host(urlsplit(url).hostname or "")
