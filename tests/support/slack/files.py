"""Files: their methods, and the addresses that their bytes go to and come from."""

import asyncio
from dataclasses import dataclass, field
from mimetypes import guess_type
from urllib.parse import quote

from aiohttp import web

from tests.support.slack.access import need
from tests.support.slack.calls import Refusal
from tests.support.slack.workspace import BOT_USER, TEAM, new_id
from tests.support.slack.writing import author_of, thread_of

UPLOAD = "upload"
"""Among the faults, the request that carries a file's bytes."""
LOGIN_PAGE = "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in to Home</body></html>"


@dataclass
class File:
    name: str
    mime: str
    size: int
    user: str
    data: bytes | None = None
    id: str = field(default_factory=lambda: new_id("F"))
    complete: bool = False
    deleted: bool = False
    shares: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)
    """Further fields of its file object, such as a clip's `transcription`."""
    redirect: str | None = None
    """Where its next download is sent on to."""


class Files:
    def __init__(self, fake):
        self._fake = fake
        self.by_id = {}
        self.share_delay = 0
        """Reported: a file is shared some time after its upload is completed."""
        self.pause = 0
        """Seconds before each of the two halves of a download."""

    def add(self, name, data, mime="text/plain", user=BOT_USER):
        """A file that a person has uploaded."""
        file = File(name, mime, len(data), user, data, complete=True)
        self.by_id[file.id] = file
        return file

    def describe(self, file):
        place, name = f"{self._fake.url}/files-pri/{TEAM}-{file.id}", quote(file.name, safe="")
        return {
            "id": file.id,
            "name": file.name,
            "title": file.name,
            "mimetype": file.mime,
            "size": file.size,
            "user": file.user,
            "mode": "hosted",
            "is_external": False,
            "file_access": "visible",
            "url_private": f"{place}/{name}",
            "url_private_download": f"{place}/download/{name}",
            **file.more,
        }

    async def download(self, request):
        """Reported: without access, the answer is a login page with status 200."""
        fake = self._fake
        allowed = "files:read" in fake.scopes and fake.bot_token not in fake.revoked
        if not allowed or request.headers.get("Authorization") != f"Bearer {fake.bot_token}":
            return web.Response(text=LOGIN_PAGE, content_type="text/html")
        file = self.by_id.get(request.match_info["id"])
        if not file or file.deleted or not file.complete:
            raise web.HTTPNotFound
        if target := file.redirect:
            file.redirect = None
            raise web.HTTPFound(target)
        # Assumed: only the download address marks the file as one to save.
        saved = {"Content-Disposition": "attachment"} if request.match_info["rest"].startswith("download/") else {}
        return web.Response(body=self._halves(file.data), headers={"Content-Type": file.mime, **saved})

    async def _halves(self, data):
        for half in (data[: len(data) // 2], data[len(data) // 2 :]):
            await asyncio.sleep(self.pause)
            yield half

    async def upload(self, request):
        """Assumed: the bytes must be as many as were announced. The fake takes them raw, not as a form."""
        file, data = self.by_id.get(request.match_info["id"]), await request.content.read()
        if faults := self._fake.faults[UPLOAD]:
            how = faults.popleft()
            while how == "hang" and request.transport and not self._fake.down:
                await asyncio.sleep(0.05)
            return web.Response(status=500)
        if not file or file.complete or len(data) != file.size:
            raise web.HTTPBadRequest
        file.data = data
        return web.Response(text=f"OK - {len(data)}")


def info(fake, call):
    need(fake, "files:read")
    file = fake.files.by_id.get(call.required("file"))
    if not file or not file.complete:  # Assumed: an unfinished upload is not known.
        raise Refusal("file_not_found")
    if file.deleted:
        raise Refusal("file_deleted")
    return {"file": fake.files.describe(file) | {"shares": file.shares}}


def get_upload_url(fake, call):
    need(fake, "files:write")
    name, length = call.required("filename"), str(call.required("length"))
    if not length.isdigit() or not int(length):  # Reported: an empty file is refused.
        raise Refusal("invalid_arguments", "length must be a positive number")
    file = File(name, guess_type(name)[0] or "application/octet-stream", int(length), BOT_USER)
    fake.files.by_id[file.id] = file
    return {"upload_url": f"{fake.url}/upload/v1/{file.id}", "file_id": file.id}


def complete_upload(fake, call):
    need(fake, "files:write")
    call.required("files")
    files = [fake.files.by_id.get(entry.get("id")) for entry in call.structure("files", list, "invalid_arguments")]
    # Documented: an upload completes once. Assumed: the error.
    if not all(file and file.data and not file.complete for file in files):
        raise Refusal("file_not_found")
    channel, thread = _destination(fake, call), thread_of(call)
    body = author_of(fake, call) | {"subtype": "file_share", "user": BOT_USER, "text": ""}
    for file in files:
        file.complete = True
    if channel and fake.files.share_delay:
        asyncio.get_running_loop().call_later(fake.files.share_delay, _share, fake, files, channel, body, thread)
    elif channel:
        _share(fake, files, channel, body, thread)
    return {"files": [{"id": file.id, "title": file.name} for file in files]}


def _destination(fake, call):
    """Documented: without a channel, the file stays private."""
    if "channel_id" not in call.params:
        return None
    if not (channel := fake.workspace.channels.get(call.params["channel_id"])):
        raise Refusal("channel_not_found")
    if BOT_USER not in channel.members:
        raise Refusal("not_in_channel")
    if channel.archived or channel.read_only:
        raise Refusal("posting_to_channel_denied")
    return channel


def _share(fake, files, channel, body, thread):
    message = fake.workspace.post(channel, body | {"files": [fake.files.describe(file) for file in files]}, thread)
    for file in files:
        file.shares = {"public" if channel.kind == "channel" else "private": {channel.id: [{"ts": message.ts}]}}


METHODS = {
    "files.info": info,
    "files.getUploadURLExternal": get_upload_url,
    "files.completeUploadExternal": complete_upload,
}
