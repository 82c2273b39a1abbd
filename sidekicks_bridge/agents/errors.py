"""The errors with which an agent answers a call."""

from sidekicks_bridge.language import UserFacingError


class AgentError(UserFacingError):
    """The agent answered a call with an error."""
