"""Which names go through litellm. Deciding does not import it."""

from __future__ import annotations

from agent_core import Model, Settings
from agent_core.wire.endpoints import (
    OPENAI_NAMES,
    base_url,
    checked_key,
    custom_url_key,
    explicit_key,
    meant_for,
)

from .catalog import Catalog

NO_KEY = "no-key"  # given a key, litellm does not go looking for one in the environment


def resolve(name: str, settings: Settings) -> Model | None:
    wire_name = name.removeprefix("litellm/")
    prefix, slash, _ = wire_name.partition("/")
    if wire_name == name:
        known = (
            Catalog().has_provider(prefix) if slash else not name.startswith(OPENAI_NAMES) and Catalog().lookup(name)
        )
        if not known:
            return None

    def is_own(model: str) -> bool:
        return model.removeprefix("litellm/").partition("/")[0] == prefix

    if url := base_url(settings) if meant_for("api_url", is_own, settings) else "":
        key = custom_url_key(settings) or NO_KEY
    else:
        variable = f"{prefix.upper()}_API_KEY"
        key = (
            (explicit_key(settings) if meant_for("api_key", is_own, settings) else "")
            or checked_key(settings.environ.get(variable, ""), variable)
            or checked_key(str(settings.get("api_keys", {}).get(prefix) or ""), f"api_keys.{prefix}")
        )
    from .model import LiteLLMModel

    return LiteLLMModel(name, url, key, wire_name)
