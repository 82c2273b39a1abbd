"""The card for a permission request, and which requests need none. Pure."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

from sidekicks_bridge.agents.updates import PermissionOption, PermissionRequest, ToolCall
from sidekicks_bridge.approvals.card import CardChoice, RequestCard
from sidekicks_bridge.approvals.details import command_of, details_of, title_of
from sidekicks_bridge.chat.markdown import plain, shorten
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.routing.commands import Verb

_KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")


@dataclass(frozen=True, slots=True)
class PermissionGrant:
    """An approval: the option to answer with, and whether it covers that kind of call for the rest of the turn."""

    option: str
    for_turn: bool = False


def kind_of(call: ToolCall) -> str:
    """Return the kind of call that `!approve turn` allows."""
    if call.kind and call.kind in _KINDS and call.kind != "other":
        return call.kind
    # Some agents call every tool "other", and begin the title with its name.
    first_word = "".join((call.title or "").split()[:1])
    return f"other {first_word}"


def is_listed(call: ToolCall, auto_approve: Collection[str]) -> bool:
    """Say whether `autoApprove` names the call's kind or its exact command."""
    if call.kind in _KINDS and call.kind in auto_approve:
        return True
    command = command_of(call)
    return command not in ("", *_KINDS) and command in auto_approve


def rejection(request: PermissionRequest) -> str | None:
    """Return the id of the option that rejects a request, if there is one."""
    options = request.of_kind("reject_once") or request.of_kind("reject_always")
    return options[0].id if options else None


def permission_card(
    request: PermissionRequest, agent: str, cwd: Path, say: Translator, mask: Masker, *, admins_only: bool
) -> RequestCard:
    """Build the card that shows a request, with the words that approve it."""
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
        if not admins_only:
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
    title = title_of(request.call, mask)
    return RequestCard(
        title=title,
        heading=say(Phrase.ASKS, agent=plain(agent), title=title),
        details=details_of(request.call, mask, cwd),
        verb=Verb.APPROVE,
        choices=choices,
        needs="any admin" if admins_only else "anyone" if once else "admin",
        record=record_of(request.call),
    )


def record_of(call: ToolCall) -> str:
    """Return what the audit log says of a call."""
    return command_of(call) or " ".join([call.title or call.kind or "", *(call.paths or ())])
