"""Gets the words of a voice note, within the limits."""

from collections import Counter

import anyio
import structlog

from sidekicks_bridge.chat.events import BOT, Attachment, UserId
from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.chat.port import ChatAdapter, Refused, TooLarge
from sidekicks_bridge.config.extras import how_to_install
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.voice import VoiceSettings
from sidekicks_bridge.language import UserFacingError, duration
from sidekicks_bridge.relay.relay import MAX_FILE
from sidekicks_bridge.voice.endpoint import BYTES_PER_SECOND, transcribe_remotely
from sidekicks_bridge.voice.errors import NoteTooLong, NoteUnreadable, TranscriberFailed
from sidekicks_bridge.voice.local import is_installed, transcribe_locally
from sidekicks_bridge.voice.phrases import VoicePhrase

_MAX_WAITING = 5
_CHARACTERS_PER_SECOND = 40
"""About twice the pace of fast speech."""
_ONE_MODEL = anyio.CapacityLimiter(1)
"""For all platforms, since a model takes hundreds of megabytes."""

log = structlog.get_logger()


class Transcriber:
    """Downloads a note and has it transcribed."""

    def __init__(self, config: LiveConfig, adapter: ChatAdapter) -> None:
        self._config = config
        self._adapter = adapter
        self._waiting: Counter[UserId] = Counter()

    def usable_settings(self) -> VoiceSettings | None:
        """Return the settings, or None if there are none or the extra that they need is missing."""
        settings = self._config.current.bridge.voice
        if settings and not (settings.url or is_installed()):
            log.error("voice notes need the voice extra", fix=how_to_install("voice"))
            return None
        return settings

    async def words_in(self, note: Attachment, sender: UserId, settings: VoiceSettings) -> str:
        """Return the words on one line, or raise with what to tell the sender. A platform's outage is raised too."""
        if self._waiting[sender] >= _MAX_WAITING:
            raise UserFacingError(VoicePhrase.TOO_MANY, limit=_MAX_WAITING)
        self._waiting[sender] += 1
        try:
            text = await self._transcribe(note, settings)
        except (NoteTooLong, TooLarge):
            raise UserFacingError(VoicePhrase.TOO_LONG, time=duration(settings.max_length)) from None
        except NoteUnreadable:
            raise UserFacingError(VoicePhrase.UNREADABLE) from None
        except (TranscriberFailed, Refused) as error:
            log.error("a voice note could not be transcribed", reason=str(error))
            raise UserFacingError(VoicePhrase.FAILED) from None
        finally:
            self._waiting -= Counter([sender])
        words = " ".join(well_formed(text).replace(BOT, "").split())
        if not words:
            raise UserFacingError(VoicePhrase.NO_WORDS)
        return words

    async def _transcribe(self, note: Attachment, settings: VoiceSettings) -> str:
        if not settings.url:
            audio = await self._adapter.download(note, MAX_FILE)
            async with _ONE_MODEL:
                return await transcribe_locally(audio, settings, self._config.current)
        audio = await self._adapter.download(note, min(MAX_FILE, int(settings.max_length * BYTES_PER_SECOND)))
        text = await transcribe_remotely(audio, note.mime, settings)
        if len(text) > settings.max_length * _CHARACTERS_PER_SECOND:
            raise NoteTooLong
        return text
