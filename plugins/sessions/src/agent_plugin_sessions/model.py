"""A resumed conversation goes on with the model that it last used."""

from __future__ import annotations

from agent_core import ConfigError, Notice, Session, core_settings

from .declarations import MODEL_ENTRY


def _choice(session: Session) -> dict[str, str]:
    settings = session.settings
    variables = (settings.environ.get(name, "") for name in settings.setting(core_settings.MODEL).variables)
    return {
        "name": settings[core_settings.MODEL],
        "endpoint": settings[core_settings.API_URL].partition("?")[0].rpartition("@")[2],  # without any credentials
        "environment": next(filter(None, variables), ""),
    }


async def record_model(session: Session) -> None:
    choice, recorded = _choice(session), session.entries(MODEL_ENTRY)
    if (lost := session.state.get("sessions")) and session.settings.origin(core_settings.MODEL).kind != "session":
        raise ConfigError(
            f"This conversation used {lost}, so it is unclear whose key you gave. Name the model: -m {lost}."
        )
    changed = recorded[-1].data != choice if recorded else choice["name"]
    if changed:
        await session.append(MODEL_ENTRY, choice)


def restore_model(session: Session) -> None:
    """A name means something only at its own endpoint, and a variable that has changed since is a new choice."""
    if not (recorded := session.entries(MODEL_ENTRY)):
        return
    then, now = recorded[-1].data, _choice(session)
    if then["name"] in ("", now["name"]) or now["environment"] not in ("", then["environment"]):
        return
    if session.models.given:
        return
    try:
        if then["endpoint"] != now["endpoint"]:
            raise ConfigError("The base URL has changed.")
        session.models.resolve(then["name"])
    except ConfigError as error:
        from agent_core.wire import explicit_key

        session.emit(Notice(f"This conversation used {then['name']}, which is not restored. {error}"))
        if then["endpoint"] == now["endpoint"] and explicit_key(session.settings):
            session.state["sessions"] = then["name"]  # the key may be that model's, and must not go to another
    else:
        session.model = then["name"]
