"""Slack's file objects as the port's attachments. Pure.

An attachment's source is a word and a value: `url` and the address, `stub` and the id, or `none` and the reason.
"""

from sidekicks_bridge.chat.events import Attachment
from sidekicks_slack.api import Json

URL, STUB, NONE = "url", "stub", "none"


def attachment(file: Json) -> Attachment:
    return Attachment(
        name=file.get("name") or file.get("title") or file.get("id") or "file",
        mime=file.get("mimetype") or "application/octet-stream",
        size=file.get("size") or 0,
        source=" ".join(_source(file)),
    )


def source_of(file: Attachment) -> tuple[str, str]:
    kind, _, value = file.source.partition(" ")
    return kind, value


def _source(file: Json) -> tuple[str, str]:
    mode, access = file.get("mode"), file.get("file_access", "visible")
    if mode == "tombstone" or access == "file_not_found":
        return NONE, "The file has been deleted."
    if mode == "hidden_by_limit":
        return NONE, "The file is hidden by the limits of the workspace's plan."
    if mode == "external" or file.get("is_external"):
        return NONE, "The file is kept outside Slack."
    if access == "check_file_info" and "id" in file:
        return STUB, file["id"]
    if url := file.get("url_private_download") or file.get("url_private"):
        return URL, url
    return NONE, "Slack does not let the app read the file."
