"""The Web API over HTTP: bodies, tokens, injected faults and answers."""

import asyncio
from email.utils import formatdate

from aiohttp import web

from tests.support.slack import controls, files, reading, writing
from tests.support.slack.calls import Call, Refusal

CONNECT = "apps.connections.open"


def _connect(fake, call):
    return {"url": f"{fake.url.replace('http', 'ws', 1)}/link/?ticket={fake.sockets.ticket()}"}


METHODS = reading.METHODS | writing.METHODS | files.METHODS | controls.METHODS | {CONNECT: _connect}


def hang_up(request):
    if request.transport:
        request.transport.abort()
    return web.Response(status=503)


class Api:
    def __init__(self, fake):
        self._fake = fake

    async def serve(self, request):
        try:
            params = await _params(request)
        except ConnectionError:
            return hang_up(request)
        token = params.pop("token", None)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or token
        call = Call(request.match_info["method"], params)
        self._fake.calls.append(call)
        if faults := self._fake.faults[call.method]:
            return await self._inject(faults.popleft(), request, call, token)
        return self._answer(call, token)

    async def _inject(self, how, request, call, token):
        if how in ("apply_then_drop", "mute"):
            self._answer(call, token)
        call.injected, call.outcome = True, how[0] if isinstance(how, tuple) else str(how)
        match how:
            case "apply_then_drop":
                return hang_up(request)
            case "hang" | "mute":
                while request.transport and not self._fake.down:
                    await asyncio.sleep(0.05)
                return hang_up(request)
            case int():
                return web.Response(status=how, text="<html>Something went wrong.</html>", content_type="text/html")
            case (error, seconds):
                return self._response(Refusal(error).body, seconds)
        return self._response(Refusal(how).body)

    def _answer(self, call, token):
        try:
            call.answer = {"ok": True, **self._apply(call, token)}
        except Refusal as refusal:
            call.outcome, call.answer = refusal.error, refusal.body
            self._fake.refusals.append(call)
            return self._response(call.answer, refusal.retry_after)
        call.outcome = "ok"
        if call.warnings:
            call.answer |= {"warning": ",".join(call.warnings), "response_metadata": {"warnings": call.warnings}}
            self._fake.refusals.append(call)
        return self._response(call.answer, scopes=call.method != CONNECT)

    def _apply(self, call, token):
        if call.method not in METHODS:
            raise Refusal("unknown_method", req_method=call.method)
        self._authenticate(call, token)
        if self._fake.limits:
            self._fake.limits.spend(call)
        return METHODS[call.method](self._fake, call)

    def _authenticate(self, call, token):
        fake = self._fake
        if not token:
            raise Refusal("not_authed")
        if token not in (fake.bot_token, fake.app_token):
            raise Refusal("invalid_auth")
        if token in fake.revoked:
            raise Refusal("token_revoked")
        if (token == fake.app_token) != (call.method == CONNECT):
            raise Refusal("not_allowed_token_type")

    def _response(self, body, retry_after=None, scopes=False):
        headers = {"Date": formatdate(self._fake.now(), usegmt=True)}
        if scopes:
            headers["x-oauth-scopes"] = ",".join(sorted(self._fake.scopes))
        if retry_after is not None:
            headers["Retry-After"] = str(retry_after)
        return web.json_response(body, status=200 if retry_after is None else 429, headers=headers)


async def _params(request):
    if request.content_type == "application/json" and request.can_read_body:
        return {**request.query, **await request.json()}
    return {**request.query, **await request.post()}
