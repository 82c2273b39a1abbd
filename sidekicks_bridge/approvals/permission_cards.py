"""The cards for a permission request and for a host. Pure."""

from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

from sidekicks_bridge.agents.updates import PermissionOption, PermissionRequest, ToolCall
from sidekicks_bridge.approvals.card import CardChoice, GrantScope, RequestCard
from sidekicks_bridge.approvals.details import command_of, details_of, plan_of, title_of
from sidekicks_bridge.approvals.grants import digest
from sidekicks_bridge.approvals.phrases import RequestPhrase
from sidekicks_bridge.approvals.rules import shell_command, subject_of
from sidekicks_bridge.chat.markdown import code, plain, quoted, shorten
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.routing.commands import Verb


@dataclass(frozen=True, slots=True)
class PermissionGrant:
    """An approval: the option to answer with, and whether it covers that kind of call for the rest of the turn."""

    option: str
    for_turn: bool = False


def rejection(request: PermissionRequest) -> str | None:
    """Return the id of the option that rejects a request, if there is one."""
    options = request.of_kind("reject_once") or request.of_kind("reject_always")
    return options[0].id if options else None


def permission_card(
    request: PermissionRequest, agent: str, cwd: Path, where: str, say: Translator, mask: Masker, *, admins_only: bool
) -> RequestCard:
    """Build the card that shows a request, with the words that approve it. `where` names its folder and branch."""
    call = request.call
    plan = plan_of(call)
    once = request.of_kind("allow_once")
    always = request.of_kind("allow_always")

    def named(option: PermissionOption, *, advertised: bool = True, for_admins: bool = False) -> CardChoice:
        name = shorten(mask(option.name or option.id), 60)
        return CardChoice(
            PermissionGrant(option.id), name if advertised else "", plain(name), Phrase.APPROVED_AS, for_admins
        )

    choices = {}
    if len(once) == 1:
        choices[""] = CardChoice(PermissionGrant(once[0].id), say(Phrase.APPROVE))
        if shell_command(call) and not admins_only:
            choices["thread"] = _for_thread(PermissionGrant(once[0].id), say)
        if not (admins_only or call.kind == "switch_mode"):
            choices["turn"] = CardChoice(
                PermissionGrant(once[0].id, for_turn=True), say(Phrase.APPROVE_TURN), told=Phrase.APPROVED_TURN
            )
    else:
        choices |= dict(zip(ascii_lowercase[:10], map(named, once), strict=False))
    words = ["always"] if len(always) == 1 else [f"always {letter}" for letter in ascii_lowercase[:10]]
    # "Always" binds everyone, so it is for admins, and is advertised only when there is no other way to allow.
    choices |= {
        word: named(option, advertised=not once, for_admins=True) for word, option in zip(words, always, strict=False)
    }
    title = title_of(call, mask)
    heading = say(Phrase.ASKS, agent=plain(agent), title=title)
    details = "\n\n".join(filter(None, (details_of(call, mask, cwd), where)))
    if plan:
        title, heading = say(RequestPhrase.PLAN_TITLE), say(RequestPhrase.PLAN, agent=plain(agent))
        details = quoted(mask(plan))
    return RequestCard(
        title=title,
        heading=heading,
        details=details,
        verb=Verb.APPROVE,
        choices=choices,
        needs="any admin" if admins_only else "anyone" if once else "admin",
        record=record_of(call),
        subject=subject_of(call, cwd) if len(once) == 1 else "",
    )


def host_card(address: str, agent: str, say: Translator) -> RequestCard:
    """Build the card for a host. One approval lasts for the turn, since a program makes many connections."""
    choices = {
        "": CardChoice(True, say(Phrase.APPROVE), scope=GrantScope.TURN),
        "thread": _for_thread(True, say),
        "always": CardChoice(
            True,
            say(RequestPhrase.APPROVE_ALWAYS),
            told=RequestPhrase.APPROVED_ALWAYS,
            admins_only=True,
            scope=GrantScope.ALWAYS,
        ),
    }
    title = code(address)
    heading = say(RequestPhrase.HOST, agent=plain(agent), host=title)
    record = f"connect to {address}"
    return RequestCard(
        title, heading, "", Verb.APPROVE, choices, record=record, subject=digest("host", address), outlives_turn=True
    )


def _for_thread(value: object, say: Translator) -> CardChoice:
    label = say(RequestPhrase.APPROVE_THREAD)
    return CardChoice(value, label, told=RequestPhrase.APPROVED_THREAD, scope=GrantScope.THREAD)


def record_of(call: ToolCall) -> str:
    """Return what the audit log says of a call."""
    words = (call.title or call.kind, command_of(call), *(call.paths or ()))
    return shell_command(call) or " ".join(filter(None, words))
