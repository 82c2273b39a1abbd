"""An entry of an agent's `hosts`."""

from sidekicks_bridge.config.fields import ShortText

HostPattern = ShortText
