"""Files on their way to and from an agent."""

import base64
import random
import re
import struct
import zlib
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image, ImageFile

from sidekicks_bridge.chat.events import Attachment
from sidekicks_bridge.chat.port import RateLimited, Refused, Unavailable
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.turns import files
from sidekicks_bridge.turns.files import fetch_attachments, post_outbox
from sidekicks_bridge.turns.prompt import ThreadContext
from sidekicks_bridge.workspace.exchange import FileExchange


def picture(size, kind="PNG", mode="RGB", color="red", **options):
    data = BytesIO()
    Image.new(mode, size, color).save(data, kind, **options)
    return data.getvalue()


def claiming(width, height):
    """A small PNG whose header claims this size."""
    data = bytearray(picture((1, 1)))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


async def fetched(download, folder):
    context = ThreadContext(own=SimpleNamespace(files=(Attachment("a", "image/png", 0, ""),)))
    adapter, client = SimpleNamespace(download=download), SimpleNamespace(accepts=bool)
    return await fetch_attachments(context, adapter, client, FileExchange(LocalRuntime({}, {}), folder, "ab12"))


async def passed_on(data, folder):
    """The images that go inline, and whether the file was saved."""

    async def download(*_):
        return data

    passed = await fetched(download, folder)
    images = [Image.open(BytesIO(base64.b64decode(block["data"]))) for block in passed.blocks]
    assert [block["mimeType"] for block in passed.blocks] == [image.get_format_mimetype() for image in images]
    assert all(len(block["data"]) <= 5 * 2**20 for block in passed.blocks)
    saved = re.search("saved as (.*)", passed.lines[0])
    assert not saved or Path(saved[1]).read_bytes() == data
    return images, bool(saved)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
@pytest.mark.parametrize(("size", "shown"), [((2000, 9), (2000, 9)), ((90, 9000), (20, 2000)), ((9000, 1), (2000, 1))])
async def test_no_side_of_an_inline_image_is_over_2000_pixels(kind, size, shown, tmp_path):
    (image,), saved = await passed_on(picture(size, kind), tmp_path)
    assert (image.size, saved) == (shown, size != shown)


async def test_an_image_of_too_many_bytes_is_compressed(tmp_path):
    data = BytesIO()
    Image.frombytes("RGB", (1200, 1200), random.Random(1).randbytes(3 * 1200**2)).save(data, "PNG", compress_level=0)
    (image,), saved = await passed_on(data.getvalue(), tmp_path)
    assert (image.format, image.size, saved) == ("JPEG", (1200, 1200), True)


async def test_scaling_keeps_orientation_transparency_and_16_bit_greys(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    (photo,), _ = await passed_on(picture((4000, 20), "JPEG", exif=turned), tmp_path)
    (clear,), _ = await passed_on(picture((4000, 20), mode="RGBA", color=(0, 0, 0, 0)), tmp_path)
    (grey,), _ = await passed_on(picture((4000, 20), mode="I;16", color=0x8000), tmp_path)
    assert (photo.size, clear.getpixel((0, 0))[3], grey.getpixel((0, 0))) == ((10, 2000), 0, (128, 128, 128))


@pytest.mark.parametrize(
    "data",
    [picture((500, 500))[:-900], b"GIF89a", b"RIFF\n\0\0\0WEBP", b"WEBP or PNG?", picture((9, 9), "TIFF")],
    ids=["cut", "gif", "webp", "text", "tiff"],
)
async def test_what_a_model_would_refuse_is_a_file(data, tmp_path):
    assert await passed_on(data, tmp_path) == ([], True)


@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")  # Pytest resets the module's own filter.
@pytest.mark.parametrize("side", [6000, 9000, 100_000])
async def test_an_image_that_claims_a_huge_size_is_never_decoded(side, tmp_path, monkeypatch):
    data, decoded = claiming(side, side), []
    monkeypatch.setattr(ImageFile.ImageFile, "load", decoded.append)
    assert (await passed_on(data, tmp_path), decoded) == (([], True), [])


@pytest.mark.parametrize("error", [Unavailable("502"), RateLimited(3600), Refused("Gone.")])
async def test_a_download_that_keeps_failing_is_given_up_and_reported(error, tmp_path, monkeypatch):
    async def download(*_):
        raise error

    monkeypatch.setattr(files, "_RETRY_FOR", 0.3)
    passed = await fetched(download, tmp_path)
    assert passed.lines == [f"a: could not be fetched: {error}"]
    assert [problem.phrase.name for problem in passed.problems] == ["FILE_FAILED"]


async def test_a_download_outlasts_a_short_outage(tmp_path):
    errors = [Unavailable("502")]

    async def download(*_):
        if errors:
            raise errors.pop()
        return b"text"

    assert "saved as" in (await fetched(download, tmp_path)).lines[0]


async def test_every_file_that_is_refused_is_reported(tmp_path):
    exchange = FileExchange(LocalRuntime({}, {}), tmp_path, "ab12")
    exchange.prepare()
    for number in range(8):
        (exchange.outbox / f"link{number}").symlink_to("nowhere")
    events = []
    await post_outbox(exchange, events.append)
    assert [event.problem.phrase.name for event in events] == ["FILE_NOT_PLAIN"] * 8
