"""What a session lets its client choose."""

from dataclasses import dataclass
from typing import Any, Literal

from sidekicks_bridge.agents.updates import Json, objects

Category = Literal["mode", "model", "thought_level"]


@dataclass(frozen=True, slots=True)
class SessionSetting:
    """A session's mode, model or effort: its current value, and those on offer."""

    id: str | None
    """None for a mode or a model that is offered only in the older way, outside the config options."""
    current: str
    names: dict[str, str]
    """The name of each value on offer."""

    def value_for(self, wanted: str) -> str | None:
        """Return the value that a person means, who may write it or its name, in any case."""
        if wanted in self.names:
            return wanted
        return next(
            (value for value, name in self.names.items() if wanted.lower() in (value.lower(), name.lower())), None
        )


def read_settings(holder: Any) -> dict[Category, SessionSetting]:
    """Read the settings from the answer to a session's set-up or to a change, or from an update."""
    settings: dict[Category, SessionSetting] = {}
    match holder:
        case {"modes": {"currentModeId": str(current), "availableModes": modes}}:
            settings["mode"] = SessionSetting(
                None, current, {str(mode.get("id")): str(mode.get("name")) for mode in objects(modes)}
            )
    match holder:
        case {"models": {"currentModelId": str(current), "availableModels": models}}:
            settings["model"] = SessionSetting(
                None, current, {str(model.get("modelId")): str(model.get("name")) for model in objects(models)}
            )
    options = list(objects(holder.get("configOptions")))
    category: Category
    for category in ("mode", "model", "thought_level"):
        # An agent may put several options in one category; the one that is named after it is the main one.
        names = (category, "thinking") if category == "thought_level" else (category,)  # The second is vibe's.
        candidates = (option for key in ("id", "category") for option in options if option.get(key) in names)
        if option := next(candidates, None):
            settings[category] = SessionSetting(str(option.get("id")), str(option.get("currentValue")), _names(option))
    return settings


def _names(option: Json) -> dict[str, str]:
    flat = (item for entry in objects(option.get("options")) for item in objects(entry.get("options", [entry])))
    return {str(item.get("value")): str(item.get("name")) for item in flat}
