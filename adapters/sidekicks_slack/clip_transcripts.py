"""Reads the transcripts that Slack makes of audio and video clips. Pure."""

import re
from html import unescape

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.markdown import quoted, well_formed
from sidekicks_slack.api import Json

HEADING = "Slack's transcript of the attached clip:"


def is_clip(file: Json) -> bool:
    return file.get("subtype") in ("slack_audio", "slack_video")


def is_being_transcribed(file: Json) -> bool:
    return (file.get("transcription") or {}).get("status") == "processing"


def transcript_preview(file: Json) -> tuple[str, bool]:
    """Return the part of the transcript that a file object holds, and whether that is all of it."""
    match file.get("transcription"):
        case {"status": "complete", "preview": {"content": str(words)} as preview}:
            return words, not preview.get("has_more")
    return "", False


def words_in_vtt(vtt: str) -> str:
    """Return the words of a WebVTT file: in each cue, the lines after its times."""
    cues = re.split(r"\n{2,}", "\n".join(vtt.splitlines()))
    said = (cue.partition("-->")[2].partition("\n")[2].removeprefix("- ") for cue in cues)
    return " ".join(unescape(re.sub("<[^<>]*>", "", " ".join(said))).split())


def as_quotation(words: str) -> str:
    """Return a transcript as Markdown. It is quoted, so that a misheard word addresses no agent and is no command."""
    return quoted(f"{HEADING}\n{well_formed(words.replace(BOT, ''))}")
