"""Which URL a provider calls and which key it sends there. Every rule for where a key may go is here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from .._base.errors import ConfigError
from .._config import core_settings
from .._contracts.providers import Endpoint

if TYPE_CHECKING:
    from .._config.settings import Settings

URL_CONSENT = "api_url"
"""The topic for `trust.give_consent` that lets a project's base URL receive the user's key."""
OPENAI_URL = "https://api.openai.com/v1"
"""The base URL of OpenAI's own API."""
OPENAI_NAMES = ("openai/", "gpt-", "chatgpt-", "o1", "o3", "o4", "ft:gpt-")
"""How the names of OpenAI's models begin."""
_PLACEHOLDER = (
    r"(?i)(sk-)?(<.*>|\.\.\.|…|x{4,}|.*your[-_].*key.*|.*key[-_]here|change[-_]?me|replace[-_]?(me|with.*)|\$.*)"
)


def base_url(settings: Settings) -> str:
    """The configured URL (`-u`), with `/v1` added if it has no path. Empty when none is set.

    Raises:
        ConfigError: It is not an HTTP or HTTPS URL.
    """
    return checked_url(settings[core_settings.API_URL], settings.origin(core_settings.API_URL))


def checked_url(url: str, source: object) -> str:
    """A base URL without its last slash, and with `/v1` added if it has no path.

    Args:
        url: The URL as the user gave it. An empty one stays empty.
        source: Where it came from, such as a variable's name, for the error.

    Raises:
        ConfigError: It is not an HTTP or HTTPS URL.
    """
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
        settings.origin(core_settings.API_URL).kind == "project"
        and settings.origin(core_settings.API_KEY).kind not in ("project", "default")
        and not settings.trust.has_consent(URL_CONSENT, settings[core_settings.API_URL])
    )


def custom_url_key(settings: Settings) -> str:
    """The key for OpenAI or the configured URL: `-k`, an `OPENAI_` variable or `api_key`, never another provider's.

    Raises:
        ConfigError: The key is mistyped, or a project chose the URL and the user has not agreed to it.
    """
    if url_needs_consent(settings):
        raise _no_consent(settings)
    return checked_key(settings[core_settings.API_KEY], f"api_key ({settings.origin('api_key')})")


def _no_consent(settings: Settings) -> ConfigError:
    return ConfigError(
        f"This project's settings would send your API key to {settings['api_url']}. "
        "Allow that with `agent trust --base-url`, or choose a URL yourself with -u."
    )


def prefixed_url_key(owner: str, variables: Iterable[str], is_own: Callable[[str], bool], settings: Settings) -> str:
    """The key for the configured URL, when the model's prefix names a provider other than OpenAI.

    It is `api_key` if that was given with this URL or for this provider, and otherwise the provider's own key.

    Args:
        owner: The provider's name, which is that of its entry in `api_keys`.
        variables: The environment variables that may hold its key, in order.
        is_own: Whether a model's name is this provider's.
        settings: The settings that `Provider.resolve` was given.

    Raises:
        ConfigError: The key is mistyped, or a project chose the URL and the user has not agreed to it.
    """
    url_from, key_from = (settings.origin(name).kind for name in ("api_url", "api_key"))
    in_one_file = url_from == key_from and url_from in ("user", "project")
    both_openais = _from_openai_variable("api_url", settings) and _from_openai_variable("api_key", settings)
    if (in_one_file or both_openais or meant_for("api_key", is_own, settings)) and (key := custom_url_key(settings)):
        return key
    key = provider_key(owner, variables, is_own, settings)
    if key and url_from == "project" and not settings.trust.has_consent(URL_CONSENT, settings[core_settings.API_URL]):
        raise _no_consent(settings)
    return key


def explicit_key(settings: Settings) -> str:
    """The key given for this very run (`-k`, `AGENT_API_KEY` or in the session), or empty.

    It is for whichever provider was chosen with it, which `meant_for` tells.

    Raises:
        ConfigError: As `custom_url_key` does.
    """
    stored = settings.origin(core_settings.API_KEY).kind not in ("argument", "session", "env")
    return "" if stored or _from_openai_variable("api_key", settings) else custom_url_key(settings)


def provider_key(owner: str, variables: Iterable[str], is_own: Callable[[str], bool], settings: Settings) -> str:
    """The key for a provider's own server: `-k` if it was meant for it, then its variables, then `api_keys`.

    Args:
        owner: The provider's name, which is that of its entry in `api_keys`.
        variables: The environment variables that may hold its key, in order.
        is_own: Whether a model's name is this provider's.
        settings: The settings that `Provider.resolve` was given.

    Returns:
        The key, or empty if there is none.

    Raises:
        ConfigError: The key is mistyped.
    """
    if meant_for("api_key", is_own, settings) and (key := explicit_key(settings)):
        return key
    for variable in variables:
        if key := settings.environ.get(variable, ""):
            return checked_key(key, variable)
    return checked_key(str(settings[core_settings.API_KEYS].get(owner) or ""), f"api_keys.{owner}")


def _from_openai_variable(setting: str, settings: Settings) -> bool:
    """Such a variable is shared with other programs, so it says nothing about the model that was chosen here."""
    return settings.origin(setting).variable in settings.setting(setting).env


def meant_for(setting: str, is_own: Callable[[str], bool], settings: Settings) -> bool:
    """Whether a URL, key or protocol was given together with one of a provider's models.

    What was given for one provider must not follow a fallback or a change of model to another.

    Args:
        setting: "api_url", "api_key" or "protocol".
        is_own: Whether a model's name is this provider's.
        settings: The settings that `Provider.resolve` was given.
    """
    kind = settings.origin(setting).kind
    if kind in ("user", "project"):
        return is_own(str(settings.stored("user" if kind == "user" else "project").get("model") or ""))
    if kind == "default" or _from_openai_variable(setting, settings):
        return False
    # A key with neither a model nor a URL is for the default model, which is OpenAI's.
    unnamed = "" if setting == "api_key" and not settings[core_settings.API_URL] else settings[core_settings.MODEL]
    if kind == "session" and setting != "api_key":  # as with /provider, which is for the model in use
        return is_own(settings[core_settings.MODEL])
    return is_own(settings.model_given_with(setting) or unnamed)


def openai_endpoint(name: str, settings: Settings) -> Endpoint | None:
    """The endpoint for one of OpenAI's models or, with a base URL, for any name.

    Returns:
        An endpoint with the protocol of `-P`, or else Chat Completions. None if the name is neither.

    Raises:
        ConfigError: OpenAI itself would be called with no key, or `custom_url_key` refuses.
    """
    url = base_url(settings)
    if not (url or name.startswith(OPENAI_NAMES)):
        return None

    def is_own(model: str) -> bool:
        if not url:
            return not model or model.startswith(OPENAI_NAMES)
        prefix, slash, _ = model.partition("/")
        given_together = not _from_openai_variable("api_url", settings)
        return given_together or not slash or prefix in ("openai", name.partition("/")[0])

    key = custom_url_key(settings)
    if explicit_key(settings) and not meant_for("api_key", is_own, settings):
        key = checked_key(settings.environ.get("OPENAI_API_KEY", ""), "OPENAI_API_KEY")
    if not (url or key):
        raise ConfigError(f"The model {name} needs a key. Set OPENAI_API_KEY or pass -k.")
    url = url or OPENAI_URL
    owner = "openai" if url == OPENAI_URL else ""
    protocol = settings[core_settings.PROTOCOL].lower() or "openai"
    return Endpoint(url, key, protocol, owner, name.removeprefix("openai/"), cache_header="session-id" if owner else "")


def checked_key(key: str, source: str) -> str:
    """The key, if it shows none of the usual slips.

    Args:
        key: The key, which no error shows. An empty one passes.
        source: Where it came from, such as a variable's name, for the error.

    Raises:
        ConfigError: It starts with "Bearer ", is a placeholder, or holds whitespace or a character outside ASCII.
    """
    if key.lstrip().lower().startswith("bearer "):
        raise ConfigError(f"The key in {source} starts with 'Bearer '. Give only the key.")
    if re.fullmatch(_PLACEHOLDER, key[:200]):
        raise ConfigError(f"The key in {source} is still a placeholder. Replace it with your real key.")
    if re.search(r"[^!-~]", key):
        raise ConfigError(f"The key in {source} holds whitespace or a character that no key has. Copy it again.")
    return key
