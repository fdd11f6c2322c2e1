"""Which URL a provider calls and which key it sends there."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from .._base.errors import ConfigError

if TYPE_CHECKING:
    from .._config.settings import Settings

URL_CONSENT = "api_url"
OPENAI_URL = "https://api.openai.com/v1"
OPENAI_NAMES = ("openai/", "gpt-", "chatgpt-", "o1", "o3", "o4", "ft:gpt-")
_PLACEHOLDER = (
    r"(?i)(sk-)?(<.*>|\.\.\.|…|x{4,}|.*your[-_].*key.*|.*key[-_]here|change[-_]?me|replace[-_]?(me|with.*)|\$.*)"
)


def base_url(settings: Settings) -> str:
    """The configured URL, with `/v1` added if it has no path. Empty when none is set."""
    return checked_url(settings["api_url"], settings.source("api_url"))


def checked_url(url: str, source: str) -> str:
    if not (url := url.strip().rstrip("/")):
        return ""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ConfigError(f"The base URL {url!r} ({source}) must look like https://host/v1.")
    return url if parts.path else parts._replace(path="/v1").geturl()


def host_of(url: str) -> str:
    """The host and port, without any password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def join_url(base: str, path: str) -> str:
    """Add an API's path, unless the user typed it already. A query stays at the end."""
    address, mark, query = base.partition("?")
    return address.rstrip("/").removesuffix(path) + path + mark + query


def url_needs_consent(settings: Settings) -> bool:
    """Whether the project chose the URL, and the user has not agreed to send their key there."""
    return (
        settings.source("api_url") == "project"
        and settings.source("api_key") not in ("project", "default")
        and not settings.trust.has_consent(URL_CONSENT, settings["api_url"])
    )


def custom_url_key(settings: Settings) -> str:
    """The key for OpenAI or a configured URL: `-k`, `api_key` or an `OPENAI_` variable, and no other provider's."""
    if url_needs_consent(settings):
        raise ConfigError(
            f"This project's settings would send your API key to {settings['api_url']}. "
            "Allow that with `agent trust --base-url`, or choose a URL yourself with -u."
        )
    return checked_key(settings["api_key"], f"api_key ({settings.source('api_key')})")


def explicit_key(settings: Settings) -> str:
    """A key given for this very run, which is meant for whichever provider was chosen."""
    explicit = settings.source("api_key") in ("argument", "session", "env AGENT_API_KEY")
    return custom_url_key(settings) if explicit else ""


def meant_for(setting: str, is_own: Callable[[str], bool], settings: Settings) -> bool:
    """Whether a URL, key or protocol was given together with a model whose name `is_own` accepts.

    So what was given for one provider never follows a fallback or a change of model to another.
    """
    source = settings.source(setting)
    if source in ("user", "project"):
        return is_own(str(settings.stored("user" if source == "user" else "project").get("model") or ""))
    if source == "default" or source.startswith("env OPENAI_"):
        return False
    # A key with neither a model nor a URL is for the default model, which is OpenAI's.
    unnamed = "" if setting == "api_key" and not settings["api_url"] else settings["model"]
    if source == "session" and setting != "api_key":  # as with /provider, which is for the model in use
        return is_own(settings["model"])
    return is_own(settings.model_given_with(setting) or unnamed)


def openai_endpoint(name: str, settings: Settings) -> tuple[str, str] | None:
    """The URL and key for one of OpenAI's models or, with a base URL, for any name."""
    url = base_url(settings)
    if not (url or name.startswith(OPENAI_NAMES)):
        return None

    def is_own(model: str) -> bool:
        if not url:
            return not model or model.startswith(OPENAI_NAMES)
        prefix, slash, _ = model.partition("/")
        given_together = not settings.source("api_url").startswith("env OPENAI_")
        return given_together or not slash or prefix in ("openai", name.partition("/")[0])

    key = custom_url_key(settings)
    if explicit_key(settings) and not meant_for("api_key", is_own, settings):
        key = checked_key(settings.environ.get("OPENAI_API_KEY", ""), "OPENAI_API_KEY")
    if not (url or key):
        raise ConfigError(f"The model {name} needs a key. Set OPENAI_API_KEY or pass -k.")
    return url or OPENAI_URL, key


def checked_key(key: str, source: str) -> str:
    """Catch the usual slips before a request is made. The key itself is never shown."""
    if key.lstrip().lower().startswith("bearer "):
        raise ConfigError(f"The key in {source} starts with 'Bearer '. Give only the key.")
    if re.fullmatch(_PLACEHOLDER, key[:200]):
        raise ConfigError(f"The key in {source} is still a placeholder. Replace it with your real key.")
    if re.search(r"[^!-~]", key):
        raise ConfigError(f"The key in {source} holds whitespace or a character that no key has. Copy it again.")
    return key
