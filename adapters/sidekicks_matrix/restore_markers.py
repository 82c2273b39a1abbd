"""Puts the host's stamp on the bridge's events, and reads stamps back so that the host can notice a restored state."""

from contextlib import suppress
from uuid import uuid4

from sidekicks_bridge.chat.port import Host, Refused, Unavailable
from sidekicks_matrix.api import Json, MatrixClient, compact

_FIELD = "sidekicks.stamp"
_LATEST_EVENTS = 10
"""More than one, since sends overtake each other."""


def stamped(content: Json, host: Host) -> Json:
    """Add the stamp to an event's content, after any encryption: a restored state may lack the key."""
    return content | {_FIELD: host.stamp()}


async def check_stamps(client: MatrixClient, host: Host) -> None:
    """Show the host the stamps of the account's latest events. Call it before the device's keys are used."""
    stamps = []
    for room in await _rooms_with_news(client, host):
        own = {"senders": [client.user_id], "types": ["m.room.message", "m.room.encrypted"]}
        query = {"dir": "b", "limit": _LATEST_EVENTS, "filter": compact(own)}
        with suppress(Refused, Unavailable):  # One room that keeps failing must not stop the start.
            for event in (await client.call("GET", "rooms", room, "messages", query=query)).get("chunk", []):
                if event.get("sender") == client.user_id:
                    stamps.append(str(event.get("content", {}).get(_FIELD, "")))
    host.check_stamps(stamps)


async def _rooms_with_news(client: MatrixClient, host: Host) -> list[str]:
    """Return the rooms in which anything was said since the state's last sync."""
    since = host.recall(f"sync {client.user_id}")
    if since is None:
        return []
    nothing = {"not_types": ["*", uuid4().hex]}  # Unique, or Synapse may answer from its cache.
    room = {"state": nothing, "ephemeral": nothing, "account_data": nothing, "timeline": {"limit": 1}}
    wanted = compact({"presence": nothing, "account_data": nothing, "room": room})
    try:
        response = await client.call("GET", "sync", query={"since": since, "timeout": 0, "filter": wanted})
    except Refused:
        return []
    return list(response.get("rooms", {}).get("join", {}))
