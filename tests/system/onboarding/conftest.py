"""These need no system program, but start the bridge too often for `make test`."""

from tests.onboarding.machine import machine, on_slack

__all__ = ["machine", "on_slack"]
