"""Files on their way to and from an agent."""

from types import SimpleNamespace

import pytest

from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.turns.files import fetch_attachments, post_outbox
from sidekicks_bridge.turns.prompt import ThreadContext
from sidekicks_bridge.workspace.exchange import FileExchange

LARGEST = 3_932_160
"""5 MB once it is in base64."""


@pytest.mark.parametrize(
    ("start", "size", "mimes"),
    [
        (b"\x89PNG", LARGEST, ["image/png"]),
        (b"\x89PNG", LARGEST + 1, []),
        (b"RIFF\n\0\0\0WEBP", 99, ["image/webp"]),
        (b"GIF89a", 99, ["image/gif"]),
        (b"WEBP or PNG?", 99, []),
        (b"Convert WEBP", 99, []),
    ],
)
async def test_only_an_image_that_a_model_will_take_is_content(start, size, mimes, tmp_path):
    async def download(*_):
        return start.ljust(size)

    context = ThreadContext(own=SimpleNamespace(files=(Attachment("a", "image/png", 0, ""),)))
    adapter, client = SimpleNamespace(download=download), SimpleNamespace(accepts=bool)
    passed = await fetch_attachments(context, adapter, client, FileExchange(LocalRuntime({}, {}), tmp_path, "ab12"))
    assert [block["mimeType"] for block in passed.blocks] == mimes
    assert passed.lines == [
        "a: included with this message" if mimes else f"a: saved as {tmp_path}/.sidekicks/files/ab12/inbox/a"
    ]


async def test_every_file_that_is_refused_is_reported(tmp_path):
    exchange = FileExchange(LocalRuntime({}, {}), tmp_path, "ab12")
    exchange.prepare()
    for number in range(8):
        (exchange.outbox / f"link{number}").symlink_to("nowhere")
    events = []
    await post_outbox(exchange, events.append)
    assert [event.problem.phrase.name for event in events] == ["FILE_NOT_PLAIN"] * 8
