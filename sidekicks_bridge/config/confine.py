"""An agent's `confine` key in `bridge.yaml`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from sidekicks_bridge.config.fields import Text
from sidekicks_bridge.config.model import ConfigModel


class ConfineSettings(ConfigModel):
    """What a confined agent may reach besides its room's work."""

    read: list[Text] = Field(default=[])
    """Files and folders that it may read."""
    write: list[Text] = Field(default=[])
    """Files and folders that it may read and change."""


def _from_switch(value: object) -> object:
    """Turn `true` into settings with no additions, and `false` into None."""
    if value is True:
        return {}
    if value is False:
        return None
    if not isinstance(value, dict | ConfineSettings):
        raise ValueError("is not a value that this key takes. Write true, false or {read: [PATH], write: [PATH]}")
    return value


Confine = Annotated[
    ConfineSettings | None, BeforeValidator(_from_switch, json_schema_input_type=bool | ConfineSettings)
]
"""None when confinement is off."""
