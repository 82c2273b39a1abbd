"""The `voice` section of `bridge.yaml`."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.duration import PositiveDuration
from sidekicks_bridge.config.fields import Text, Token, matching
from sidekicks_bridge.config.model import ConfigModel
from sidekicks_bridge.config.paths import exists, is_folder
from sidekicks_bridge.config.problems import ConfigProblem

_URL = matching(
    r"https?://[^\s/?#@]+(/[^\s?#]*)?",
    "is not an API's address. Write it like https://api.openai.com/v1, with no password",
)
_LANGUAGE = matching(r"[a-z]{2,3}", "is not a language's code. Write one such as en or fr")


class VoiceSettings(ConfigModel):
    """How voice notes are transcribed."""

    model: Text | None = None
    """A faster-whisper model's name or folder; with url, the endpoint's name for one. Default: base, or whisper-1."""
    url: Annotated[Text, _URL] | None = None
    """An OpenAI-style API, up to its /v1. Default: notes are transcribed on this machine, with the voice extra."""
    api_key: Token | None = None
    """The key for url."""
    language: Annotated[Text, _LANGUAGE] | None = None
    """The language that people speak, as an ISO 639 code. Default: it is detected for each note."""
    max_length: PositiveDuration = Field(default="5m", validate_default=True)
    """How long a note may be."""

    @model_validator(mode="after")
    def _key_has_a_url(self) -> Self:
        if self.api_key and not self.url:
            raise ValueError("has an apiKey but no url. Add url, or remove apiKey")
        return self


def model_problems(voice: VoiceSettings | None, bridge: ConfigDocument) -> Iterator[ConfigProblem]:
    """Yield a problem if `model` is a path, or names a folder, that holds no converted model."""
    if voice is None or voice.url or voice.model is None:
        return
    folder = bridge.locate(voice.model)
    is_path = voice.model.startswith(("/", ".", "~")) or is_folder(folder)
    if is_path and not all(exists(folder / name) for name in ("model.bin", "tokenizer.json")):
        text = f"{folder} lacks model.bin or tokenizer.json. Give a folder in CTranslate2's format, or a name like base"
        yield bridge.problem(("voice", "model"), text)
