"""Gives an agent's account its display name and its avatar."""

import json
from hashlib import sha256
from io import BytesIO

import anyio

from sidekicks_bridge.chat.port import AgentProfile, Host
from sidekicks_matrix.api import MatrixClient
from sidekicks_matrix.media import upload

_SIZE = 192
_EMOJI_FONT, _EMOJI_SIZE = "NotoColorEmoji.ttf", 109
"""The font holds pictures of that one size."""
_CELLS = 5


async def publish_profile(client: MatrixClient, agent: AgentProfile, host: Host) -> None:
    """Set what has changed in the configuration since the last time, so that an admin's own picture stays."""
    user = client.user_id
    key = f"profile {user}"
    title, icon = json.loads(host.recall(key) or "[null, null]")
    if title != agent.title:
        await client.call("PUT", "profile", user, "displayname", body={"displayname": agent.title})
    if icon != agent.icon:
        url = await upload(client, await anyio.to_thread.run_sync(draw_avatar, agent), "image/png")
        await client.call("PUT", "profile", user, "avatar_url", body={"avatar_url": url})
    if (title, icon) != (agent.title, agent.icon):
        host.remember(key, json.dumps([agent.title, agent.icon]))


def draw_avatar(agent: AgentProfile) -> bytes:
    """Return a PNG of the agent's icon. If that cannot be drawn, it shows a pattern that the name decides."""
    from PIL import Image, ImageDraw, ImageFont  # Slow to load, and needed once in an account's life.

    digest = sha256(agent.name.encode()).digest()
    hue = int.from_bytes(digest[:2]) % 360
    image = Image.new("RGB", (_SIZE, _SIZE), f"hsl({hue}, 65%, 85%)")
    pen = ImageDraw.Draw(image)
    try:
        font = ImageFont.truetype(_EMOJI_FONT, _EMOJI_SIZE)
        if font.getlength(agent.icon) <= _SIZE:
            pen.text((_SIZE / 2, _SIZE / 2), agent.icon, font=font, anchor="mm", embedded_color=True)
    except OSError:
        pass
    if image.getcolors(1):
        side = _SIZE // (_CELLS + 3)
        for row in range(_CELLS):
            for column in range(_CELLS):
                if digest[2 + row] >> min(column, _CELLS - 1 - column) & 1:
                    left, top = (column + 1.5) * side, (row + 1.5) * side
                    pen.rectangle((left, top, left + side, top + side), f"hsl({hue}, 60%, 35%)")
    picture = BytesIO()
    image.save(picture, "PNG")
    return picture.getvalue()
