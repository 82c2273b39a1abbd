"""Slack's file objects as the port's attachments. Pure.

An attachment's source is a word and a value: `url` and the address, `stub` and the id, or `none` and the reason.
A stub is a file about which Slack has more to say, such as a clip whose transcript did not come with it.
"""

from sidekicks_bridge.chat.events import Attachment
from sidekicks_slack.api import Json
from sidekicks_slack.clip_transcripts import is_clip, transcript_preview

URL, STUB, NONE = "url", "stub", "none"


def attachment(file: Json, *, looked_up: bool = False) -> Attachment:
    """`looked_up` says that the file object is from `files.info`."""
    return Attachment(
        name=file.get("name") or file.get("title") or file.get("id") or "file",
        mime=file.get("mimetype") or "application/octet-stream",
        size=file.get("size") or 0,
        source=" ".join(_source(file, looked_up)),
    )


def source_of(file: Attachment) -> tuple[str, str]:
    kind, _, value = file.source.partition(" ")
    return kind, value


def external_link(file: Json) -> str:
    """Return the address of a file that is kept outside Slack, as on Google Drive. Empty for any other."""
    return str(file.get("external_url") or file.get("url_private") or "") if _is_external(file) else ""


def _is_external(file: Json) -> bool:
    return bool(file.get("mode") == "external" or file.get("is_external"))


def _source(file: Json, looked_up: bool) -> tuple[str, str]:
    mode, access = file.get("mode"), file.get("file_access", "visible")
    if mode == "tombstone" or access == "file_not_found":
        return NONE, "The file has been deleted."
    if mode == "hidden_by_limit":
        return NONE, "The file is hidden by the limits of the workspace's plan."
    if _is_external(file):
        return NONE, "The file is kept outside Slack, so only its link is passed on."
    lacks_transcript = is_clip(file) and not looked_up and not transcript_preview(file)[1]
    if (access == "check_file_info" or lacks_transcript) and "id" in file:
        return STUB, file["id"]
    if url := file.get("url_private_download") or file.get("url_private"):
        return URL, url
    return NONE, "Slack does not let the app read the file."
