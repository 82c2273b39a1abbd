"""Transcribes through an OpenAI-style `/audio/transcriptions`."""

import json
import mimetypes

import aiohttp

from sidekicks_bridge.chat.http_session import http_session
from sidekicks_bridge.config.voice import VoiceSettings
from sidekicks_bridge.voice.errors import NoteTooLong, TranscriberFailed

BYTES_PER_SECOND = 32_000
"""Nothing decodes the note here, so its size stands for its length. This is the rate of uncompressed speech."""

_DEFAULT_MODEL = "whisper-1"
_TIMEOUT = aiohttp.ClientTimeout(total=300, connect=15)
_MAX_ANSWER = 1024 * 1024
# Endpoints go by the file's extension, and a sender's name for a note often has none.
_EXTENSIONS = {"ogg": ".ogg", "opus": ".ogg", "webm": ".webm", "mp4": ".m4a", "x-m4a": ".m4a", "wav": ".wav"}


async def transcribe_remotely(audio: bytes, mime: str, settings: VoiceSettings) -> str:
    assert settings.url
    extension = _EXTENSIONS.get(mime.partition("/")[2]) or mimetypes.guess_extension(mime) or ""
    form = aiohttp.FormData({"model": settings.model or _DEFAULT_MODEL})
    if settings.language:
        form.add_field("language", settings.language)
    form.add_field("file", audio, filename=f"note{extension}")
    headers = {"Authorization": f"Bearer {settings.api_key.get_secret_value()}"} if settings.api_key else {}
    url = f"{settings.url.rstrip('/')}/audio/transcriptions"
    try:
        async with (
            http_session(_TIMEOUT) as session,
            session.post(url, data=form, headers=headers, allow_redirects=False) as response,
        ):
            answer = await _read(response)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise TranscriberFailed(f"voice.url does not answer: {str(error) or 'time ran out'}") from error
    if response.status == 413:
        raise NoteTooLong
    if response.status != 200:
        raise TranscriberFailed(f"voice.url answered {response.status}: {answer[:300].decode(errors='replace')}")
    return _text_in(answer)


async def _read(response: aiohttp.ClientResponse) -> bytes:
    answer = bytearray()
    async for chunk in response.content.iter_any():
        answer += chunk
        if len(answer) > _MAX_ANSWER:
            raise TranscriberFailed("voice.url answered with more than 1 MB.")
    return bytes(answer)


def _text_in(answer: bytes) -> str:
    try:
        text = json.loads(answer)["text"]
    except (ValueError, LookupError, TypeError, RecursionError):
        text = None
    if not isinstance(text, str):
        raise TranscriberFailed("voice.url answered with no JSON that has a text.")
    return text
