"""Socket Mode: connections, envelopes, acks and retries."""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from aiohttp import WSMsgType, web

from tests.support.slack.workspace import APP


@dataclass
class Delivery:
    """One payload, however often it is sent. Awaiting it gives whether it was acked before Slack gave up."""

    kind: str
    payload: dict
    acked: float | None = None
    task: asyncio.Task | None = field(default=None, repr=False)
    answered: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    def __await__(self):
        yield from asyncio.shield(self.task).__await__()
        return self.acked is not None


@dataclass
class Envelope:
    id: str
    delivery: Delivery
    attempt: int
    sent: float = field(default_factory=time.time)
    acked: float | None = None

    @property
    def payload(self):
        return self.delivery.payload


class Sockets:
    def __init__(self, fake):
        self._fake = fake
        self._tickets = set()
        self._tasks = set()
        self.open = {}
        self.envelopes = {}

    def ticket(self):
        self._tickets.add(ticket := uuid4().hex)
        return ticket

    async def serve(self, request):
        # Documented: an app has at most ten connections.
        if request.query.get("ticket") not in self._tickets or len(self.open) >= 10:
            return web.Response(status=401)
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(compress=False, timeout=1)
        await socket.prepare(request)
        self.open[socket] = request.transport
        try:
            hello = {"type": "hello", "num_connections": len(self.open), "connection_info": {"app_id": APP}}
            await _send(socket, hello | {"debug_info": {"host": "fake", "approximate_connection_time": 18060}})
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._ack(json.loads(frame.data).get("envelope_id"))
        except ConnectionError:
            pass  # The client left while its ping was being answered.
        finally:
            self.open.pop(socket, None)
        return socket

    def push(self, payload, kind):
        delivery = Delivery(kind, payload)
        connected = bool(self.open)
        delivery.task = self._spawn(self._deliver(delivery, connected, self._fake.retries, self._fake.deliver_twice))
        return delivery

    def drop(self):
        while self.open:
            self.open.popitem()[1].abort()

    def disconnect(self, reason):
        for socket in list(self.open):
            self._spawn(self._disconnect(socket, reason))

    async def close(self):
        self.drop()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work):
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _ack(self, id):
        if envelope := self.envelopes.get(id):
            envelope.acked = time.time()
            envelope.delivery.acked = envelope.delivery.acked or envelope.acked
            envelope.delivery.answered.set()

    async def _disconnect(self, socket, reason):
        await _send(socket, {"type": "disconnect", "reason": reason, "debug_info": {"host": "fake"}})
        if reason == "warning":  # Documented: it comes about ten seconds ahead.
            await asyncio.sleep(10)
        await socket.close()

    async def _deliver(self, delivery, connected, retries, twice):
        # Assumed: only events are retried, and a click that nobody acks is lost.
        delays = self._fake.retry_delays if retries and delivery.kind == "events_api" else ()
        attempt = 0
        if connected:
            await self._attempt(delivery, attempt)
        while attempt < len(delays) and not await _answered(delivery, delays[attempt]):
            attempt += 1
            await self._attempt(delivery, attempt)
        if twice and delivery.acked:
            await self._transmit(delivery, attempt + 1)

    async def _attempt(self, delivery, attempt):
        if await self._transmit(delivery, attempt):
            await _answered(delivery, self._fake.ack_timeout)

    async def _transmit(self, delivery, attempt):
        if not self.open:
            return False
        # Documented: to any one connection. Assumed: a retry has a new envelope id.
        socket = list(self.open)[len(self.envelopes) % len(self.open)]
        envelope = Envelope(str(uuid4()), delivery, attempt)
        self.envelopes[envelope.id] = envelope
        frame = {"envelope_id": envelope.id, "type": delivery.kind, "accepts_response_payload": False}
        if delivery.kind == "events_api":
            frame |= {"retry_attempt": attempt, "retry_reason": "timeout" if attempt else ""}
        await _send(socket, frame | {"payload": delivery.payload})
        return True


async def _answered(delivery, seconds):
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await delivery.answered.wait()
    return delivery.answered.is_set()


async def _send(socket, frame):
    with suppress(ConnectionError):
        await socket.send_json(frame)
