"""Which names go through litellm. Deciding does not import it."""

from __future__ import annotations

from agent_core import Endpoint, Model, Settings
from agent_core.wire import (
    OPENAI_NAMES,
    base_url,
    custom_url_key,
    meant_for,
    provider_key,
)

from .catalog import Catalog

NO_KEY = "no-key"  # given a key, litellm does not go looking for one in the environment


def resolve(name: str, settings: Settings) -> Model | None:
    wire_name = name.removeprefix("litellm/")
    prefix, slash, _ = wire_name.partition("/")
    if wire_name == name:
        known = Catalog().has_provider(prefix) if slash else not name.startswith(OPENAI_NAMES) and Catalog().lists(name)
        if not known:
            return None

    def is_own(model: str) -> bool:
        return model.removeprefix("litellm/").partition("/")[0] == prefix

    if url := base_url(settings) if meant_for("api_url", is_own, settings) else "":
        owner, key = "", custom_url_key(settings) or NO_KEY
    else:
        owner, key = prefix, provider_key(prefix, [f"{prefix.upper()}_API_KEY"], is_own, settings)
    from .model import LiteLLMModel

    return LiteLLMModel(name, Endpoint(url, key, owner=owner, wire_name=wire_name))
