"""Tries, for `doctor --live`, each control that the bridge does without if Slack refuses it."""

import json
from collections.abc import Awaitable, Callable
from functools import partial

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.chat.outgoing import Author, Content, Form, FormField, Plan, PlanStep
from sidekicks_bridge.chat.port import Refused
from sidekicks_slack import outbound
from sidekicks_slack.api import SlackApi
from sidekicks_slack.forms import modal
from sidekicks_slack.status import set_status

_CODE = Content("1. Code with `<@name>` in a **list**\n\n```\n<@name>\n```\n\nText after it.")
_PLAN = Plan("1/3 Try", (PlanStep("Post", "completed"), PlanStep("Try", "in_progress"), PlanStep("Delete", "pending")))
_FIELDS = (
    FormField("Text", hint="A hint", is_required=True, initial=("a",)),
    FormField("Number", "integer", initial=("1",)),
    FormField("One", "one option", options=("a", "b"), initial=("0",)),
    FormField("Several", "several options", options=("a", "b"), initial=("0", "1")),
)
_FORM = Form("Doctor", "A question", _FIELDS, "Send", "Cancel")
_FIX = "Nothing is needed. To have it, check the workspace's plan and its rules for apps."


async def try_controls(api: SlackApi, thread: Thread, report: DoctorReport) -> None:
    """Try them on the thread's root, which is the bot's own. A refusal is a warning that names the fallback."""

    async def edit_to(*contents: Content) -> None:
        for content in contents:
            await api.write("chat.update", {"channel": thread.room, "ts": thread.root, **outbound.message(content)})

    async def status() -> None:
        await set_status(api, thread, Author("Doctor", "🩺"), "is testing…")
        await set_status(api, thread, None, "")

    async def form() -> None:
        """Only a click can open a form, so Slack is asked whether it is valid."""
        await api.read("blocks.validate", view=json.dumps(modal(_FORM)))

    async def attempt(what: str, call: Callable[[], Awaitable[None]], fallback: str) -> None:
        try:
            await call()
        except Refused as error:
            report.warn(f"Slack did not take {what}: {error}. {fallback}", _FIX)
        else:
            report.ok(f"Slack takes {what}.")

    code = partial(edit_to, _CODE, Content("Markdown again."))
    plan = partial(edit_to, Content(plan=_PLAN), Content(plan=_PLAN.halted()))
    for what, call, fallback in (
        ("the status line", status, 'A turn says "Working…" in a message instead.'),
        ("code as rich text", code, "A message with such code is shown without formatting."),
        ("the plan block", plan, "Plans are shown as lists."),
        ("a question's form", form, "If it does not open, questions are answered with !answer."),
    ):
        await report.step(f"Trying {what}", partial(attempt, what, call, fallback), _FIX)
