"""The requirements, settings and metrics of a LibreFang hand."""

import math

from pydantic import Field

from sidekicks_bridge.persona.parts.files import LenientModel, Scalar, Table

_BOOLEAN_WORDS = {"true": "true", "on": "true", "yes": "true", "false": "false", "off": "false", "no": "false"}


class LibreFangRequirement(LenientModel):
    """A program, package, service or variable that a hand needs."""

    key: str = ""
    label: str = ""
    requirement_type: str = "binary"
    check_value: str = ""
    optional: bool = False
    description: str = ""
    install: Table = Field(default_factory=dict)

    @property
    def variables(self) -> list[str]:
        """The variables that it asks for. Any one of them is enough."""
        named = self.requirement_type in ("api_key", "env_var", "any_env_var")
        return (self.check_value or self.key).replace(",", " ").split() if named else []


class LibreFangSettingOption(LenientModel):
    """One of the values that a setting offers."""

    value: Scalar
    label: str = ""


class LibreFangSetting(LenientModel):
    """A setting that a hand lets people change."""

    key: str
    label: str = ""
    description: str = ""
    setting_type: str = "text"
    default: Scalar = ""
    options: list[LibreFangSettingOption] = Field(default_factory=list)
    env_var: str = ""
    """Marks a credential, which comes from the environment and stays out of the prompt."""

    @property
    def choices(self) -> dict[str, str]:
        """Labels by value. Empty when the value is free."""
        if self.setting_type == "toggle":
            return {"true": "On", "false": "Off"}
        return {option.value: option.label or option.value for option in self.options}

    @property
    def initial(self) -> str:
        return _BOOLEAN_WORDS.get(self.default.lower(), "false") if self.setting_type == "toggle" else self.default

    def accept(self, value: str) -> str:
        """Return the value in the form in which it is stored. Raise `ValueError` if the setting does not take it."""
        if self.setting_type == "toggle":
            value = _BOOLEAN_WORDS.get(value.lower(), value)
        if self.choices and value not in self.choices:
            raise ValueError(f"{self.key} takes one of: {', '.join(self.choices)}")
        if self.setting_type == "number" and not is_number(value):
            raise ValueError(f"{self.key} takes a number")
        return value


class DashboardMetric(LenientModel):
    """A key of the memory that `/dashboard` shows."""

    label: str
    memory_key: str
    format: str = "number"


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
