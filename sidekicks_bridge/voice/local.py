"""Transcribes on this machine, in a process for each note, so that the idle bridge holds no model."""

import sys
from importlib.util import find_spec

from sidekicks_bridge.config.paths import is_folder, locate
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.config.voice import VoiceSettings
from sidekicks_bridge.runtimes.environment import matching, offered
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.voice import whisper_program
from sidekicks_bridge.voice.errors import NoteTooLong, NoteUnreadable, TranscriberFailed

_DEFAULT_MODEL = "base"
_LIMITS = CommandLimits(size=1024 * 1024, time=15 * 60)
"""The first note also waits for the model's download."""


def is_installed() -> bool:
    return find_spec("faster_whisper") is not None


async def transcribe_locally(audio: bytes, settings: VoiceSettings, config: Config) -> str:
    model = settings.model or _DEFAULT_MODEL
    folder = locate(model, config.path.parent)
    downloads = str(config.state_dir / "voice")
    arguments = [str(folder) if is_folder(folder) else model, downloads, str(settings.max_length)]
    argv = [sys.executable, "-P", whisper_program.__file__, *arguments, settings.language or ""]
    variables = offered(config)
    hub = {"HF_HOME": downloads, "HF_HUB_DISABLE_TELEMETRY": "1", **matching(variables, ("HF_*",))}
    try:
        output = await run(LocalRuntime(variables, {}), argv, config.state_dir, hub, _LIMITS, stdin=audio)
    except OSError as error:
        raise TranscriberFailed(str(error) or "Whisper took too long.") from error
    if output.status == whisper_program.TOO_LONG:
        raise NoteTooLong
    if output.status == whisper_program.UNREADABLE:
        raise NoteUnreadable
    if output.status:
        last_line = output.complaint.strip().rpartition("\n")[2]
        raise TranscriberFailed(f"Whisper ended with status {output.status}. {last_line}")
    return output.data.decode(errors="replace")
