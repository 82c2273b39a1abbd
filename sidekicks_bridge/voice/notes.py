"""Makes the words of a voice note part of the request that it came with."""

from dataclasses import dataclass, replace

from sidekicks_bridge.chat.events import Message
from sidekicks_bridge.chat.markdown import plain, quoted
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.routing.mentions import is_agent_command
from sidekicks_bridge.routing.route import AgentRequest
from sidekicks_bridge.voice.phrases import VoicePhrase
from sidekicks_bridge.voice.transcriber import Transcriber

_MARK = "(Voice note, transcribed)"
"""It tells the agent that a word may be misheard, and keeps a leading slash from being a command."""
_PLATFORMS_OWN = "transcript of the attached clip:"
"""The end of the heading under which an adapter passes on its platform's transcript."""


@dataclass(frozen=True, slots=True)
class HeardRequest:
    """What became of a request that has a voice note."""

    message: Message
    request: AgentRequest | None
    """None if the note was all there was, and it gave no words."""
    notice: str
    """What to post in the thread: the transcript, or why there is none."""


class VoiceNoteReader:
    """Works on a message that is routed already, so that speech can address, approve and command nothing."""

    def __init__(self, transcriber: Transcriber, say: Translator) -> None:
        self._transcriber = transcriber
        self._say = say

    async def hear(self, message: Message, request: AgentRequest) -> HeardRequest | None:
        """Transcribe the message's first audio file. Return None if the message is to go on as it is."""
        note = next((file for file in message.files if file.mime.startswith("audio/")), None)
        if note is None or not request.agents or is_agent_command(request.prompt) or _PLATFORMS_OWN in message.text:
            return None
        others = tuple(file for file in message.files if file is not note)
        settings = self._transcriber.usable_settings()
        if settings is None:
            return None if request.prompt else HeardRequest(message, request, self._say(VoicePhrase.NOT_SET_UP))
        try:
            words = await self._transcriber.words_in(note, message.sender, settings)
        except UserFacingError as refusal:
            return HeardRequest(message, request if request.prompt or others else None, refusal.translated(self._say))

        def with_words(text: str) -> str:
            return f"{text}\n\n{_MARK} {words}".strip()

        files = message.files if request.prompt else others  # A caption may be about the file itself.
        return HeardRequest(
            replace(message, text=with_words(message.text), files=files),
            replace(request, prompt=with_words(request.prompt)),
            self._say(VoicePhrase.TRANSCRIPT, who=plain(message.sender_name), words=quoted(plain(words))),
        )
