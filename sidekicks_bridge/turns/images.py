"""Fits an image to what models accept. One that a model refuses would fail every later turn of its session."""

import warnings
from dataclasses import dataclass
from io import BytesIO

from PIL import Image, ImageOps

MAX_BYTES = 5 * 1024 * 1024 * 3 // 4
"""5 MB once it is in base64."""
MAX_SIDE = 2000
"""Providers take up to 8,000 pixels, but only this many once a request holds many images, as a session's comes to."""
_MAX_DECODED = 25_000_000
"""Pixels, at four bytes each. A small file can claim any size."""
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")

# Pillow checks this as it opens a file. It admits a phone's 50-megapixel JPEG, which is decoded at a reduced size.
Image.MAX_IMAGE_PIXELS = 52_000_000
warnings.simplefilter("error", Image.DecompressionBombWarning)


@dataclass(frozen=True, slots=True)
class InlineImage:
    """An image that can go into a prompt."""

    mime: str
    data: bytes
    is_reduced: bool = False


def fit_image(data: bytes) -> InlineImage | None:
    """Return the image, scaled down if need be, or None if it is damaged or too large. This blocks."""
    try:
        with Image.open(BytesIO(data), formats=_FORMATS) as image:
            return _fit(image, data)
    except Exception:  # Pillow's decoders raise all kinds of errors for a damaged file.
        return None


def _fit(image: Image.Image, data: bytes) -> InlineImage | None:
    kind = "jpeg" if image.format == "MPO" else str(image.format).lower()  # MPO is a JPEG with more pictures after it.
    if max(image.size) <= MAX_SIDE and len(data) <= MAX_BYTES:
        image.load()
        return InlineImage(f"image/{kind}", data)
    scale = min(1, MAX_SIDE / max(image.size))
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    image.draft(None, size)
    if image.width * image.height > _MAX_DECODED:
        return None
    if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip to white.
        image = image.point(lambda grey: grey / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    small = ImageOps.exif_transpose(image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3))
    # PNG keeps a screenshot's text sharp. A photograph is too large in it.
    for output in ("jpeg",) if kind == "jpeg" else ("png", "jpeg"):
        encoded = BytesIO()
        (small if output == "png" else _on_white(small)).save(encoded, output, quality=85)
        if encoded.tell() <= MAX_BYTES:
            return InlineImage(f"image/{output}", encoded.getvalue(), is_reduced=True)
    return None


def _on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
