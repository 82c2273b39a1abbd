from tests.onboarding.machine import machine, on_slack

__all__ = ["machine", "on_slack"]
