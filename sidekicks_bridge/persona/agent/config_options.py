"""The mode, model, effort and hand settings that a client may change, as ACP's config options."""

from collections.abc import Mapping

from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.session_client import Json
from sidekicks_bridge.persona.parts.librefang_hand import LibreFangSetting

MODE = "ask"
_EFFORTS = ("default", "off", "low", "medium", "high")


async def config_options(session: PersonaSession, *, booleans: bool) -> list[Json]:
    """Return a session's config options.

    ACP has no option for free text, so such a setting shows its value as the only choice, and accepts any other.
    """
    effort = session.effort or session.lead_role.effort or "default"
    models = await _models(session)
    options = [
        _select("mode", "Mode", MODE, {MODE: "Ask before acting"}) | {"category": "mode"},
        _select("model", "Model", next(iter(models)), models) | {"category": "model"},
        _select("effort", "Effort", effort, {name: name for name in _EFFORTS}) | {"category": "thought_level"},
    ]
    for name, setting in _settings(session).items():
        value = session.settings[setting.key]
        label = setting.label or setting.key
        option = _select(name, label, value, setting.choices)
        if booleans and setting.setting_type == "toggle":
            option = {"id": name, "name": label, "type": "boolean", "currentValue": value == "true"}
        options.append(option | {"description": setting.description})
    return options


async def choose(session: PersonaSession, option: str, value: str) -> None:
    """Set an option. Raise `ValueError` if the value is not offered.

    Chat cannot choose a provider, or a model whose price is not listed.
    """
    if setting := _settings(session).get(option):
        session.changed_settings[setting.key] = setting.accept(value)
    elif option == "model":
        models = await _models(session)
        name = (await session.endpoints_for(session.lead_role))[0].with_model(value).model.id
        session.model = _one_of(value if value in models else name, list(models))
    elif option == "effort":
        session.effort = _one_of(value, list(_EFFORTS))
    elif option == "mode":
        _one_of(value, [MODE])
    else:
        raise ValueError(f"There is no setting {option}")
    session.save()


def _settings(session: PersonaSession) -> dict[str, LibreFangSetting]:
    offered = (setting for setting in session.context.setup.persona.settings if setting.key in session.settings)
    return {f"hand_{item.key}" if item.key in ("mode", "model", "effort") else item.key: item for item in offered}


async def _models(session: PersonaSession) -> dict[str, str]:
    """Return the display names of the models on offer by their ids, the current model first."""
    clients = session.context.clients
    current = (await session.endpoints_for(session.lead_role))[0]
    usual = (await clients.endpoints_for(session.lead_role))[0]
    names = [current.model.id, usual.model.id, *await clients.offered(usual)]
    return {name: usual.with_model(name).model.display_name or name for name in names}


def _one_of(value: str, offered: list[str]) -> str:
    if value not in offered:
        raise ValueError(f"{value} is not offered. Choose one of: {', '.join(offered)}")
    return value


def _select(name: str, label: str, current: str, names: Mapping[str, str]) -> Json:
    names = names if current in names else {current: current or "(not set)", **names}
    choices = [{"value": value, "name": text} for value, text in names.items()]
    return {"id": name, "name": label, "type": "select", "currentValue": current, "options": choices}
