"""Posts and edits messages, in a plainer form if Slack refuses their blocks."""

import time

import structlog

from sidekicks_bridge.chat.outgoing import Content
from sidekicks_slack import outbound
from sidekicks_slack.api import Json, SlackApi, SlackForbidden, SlackRefused
from sidekicks_slack.forms import FormDialogs

_BAD_BLOCKS = ("invalid_blocks", "invalid_blocks_format", "block_mismatch")
_PLAN_RETRY = 3600.0
"""After a refusal, plans are lists for this many seconds, so that each costs one call and not two."""

log = structlog.get_logger()


class MessageWriter:
    """Adds a message's content to a call. Slack refuses blocks by rules that it does not publish."""

    def __init__(self, api: SlackApi, forms: FormDialogs) -> None:
        self._api = api
        self._forms = forms
        self._no_plans_until = 0.0

    async def write(self, method: str, body: Json, content: Content) -> Json:
        self._forms.remember(content.buttons)
        if content.plan is None:
            return await self._write_text(method, body, content)
        as_list = outbound.plan_as_list(content.plan, content.author)
        if time.monotonic() < self._no_plans_until:
            return await self._write_text(method, body, as_list)
        try:
            return await self._api.write(method, body | outbound.message(content))
        except SlackForbidden:
            raise
        except SlackRefused as error:
            answer = await self._write_text(method, body, as_list)  # If this fails too, the block was not the cause.
            log.info("Slack refuses the plan block, so plans are shown as lists", reason=str(error))
            self._no_plans_until = time.monotonic() + _PLAN_RETRY
            return answer

    async def _write_text(self, method: str, body: Json, content: Content) -> Json:
        try:
            return await self._api.write(method, body | outbound.message(content))
        except SlackRefused as error:
            if error.code not in _BAD_BLOCKS:
                raise
        return await self._api.write(method, body | outbound.unformatted(content))
