"""Why an agent could not be used, where callers treat the reasons differently."""

from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, UserFacingError


class AgentError(UserFacingError):
    """The agent answered a call with an error."""


class SessionNotFound(UserFacingError):
    """The agent no longer has the session open, for instance because a process inside it has died."""


class PromptTooLong(AgentError):
    """The conversation no longer fits the model's context."""


class NeedsRestart(UserFacingError):
    """A failure that this process would repeat, and a new one may not."""


class SignInRequired(NeedsRestart):
    """The agent is not signed in. It is no `AgentError`, since callers that try another way must not hide it."""


class UnsafeSettingsFile(NeedsRestart):
    """One of the agent's own files would let it act without asking. A restart resets those in a room's HOME."""

    def __init__(self, path: str, product: str) -> None:
        super().__init__(Phrase.BYPASS_REFUSED, setting=code(path), product=product)
        self.path = path
