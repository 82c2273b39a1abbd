"""The `status` section of `bridge.yaml`."""

from sidekicks_bridge.config.fields import Secret, Text
from sidekicks_bridge.config.model import Model


class StatusSettings(Model):
    """Health, metrics and the status page."""

    listen: Text
    """HOST:PORT."""
    token: Secret | None = None
    """What a visitor must give. Needed on any address but loopback."""
