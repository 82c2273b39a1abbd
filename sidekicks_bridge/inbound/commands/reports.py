"""Commands that only tell."""

import re
import time
from itertools import islice

from sidekicks_bridge.chat.markdown import code, code_block, listed, plain, shorten
from sidekicks_bridge.inbound.commands.context import CommandContext
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.budgets import budget_statuses, period_start
from sidekicks_bridge.turns.budgets import PERIODS, amount, holder
from sidekicks_bridge.turns.checkouts import folder_of, unusable
from sidekicks_bridge.turns.files import MAX_FILE
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.worktrees import changes

_STATES = {None: Phrase.STATE_STOPPED, False: Phrase.STATE_IDLE, True: Phrase.STATE_BUSY}
_PATCH_SHOWN = 6000
_BOOKKEEPING = re.compile(r"^diff --git .*\nindex .*\n(?=--- )", re.MULTILINE)
"""Lines that only repeat the file names below them."""


def show_help(scene: CommandContext) -> str:
    say, access = scene.services.say, scene.heard.access
    agent = scene.command.argument.lower().removeprefix("@") or next(iter(scene.command.agents), "")
    if not agent:
        for_admins = [say(Phrase.HELP_ADMINS)] if access.role is Role.ADMIN else []
        return "\n".join([say(Phrase.HELP, agent=next(iter(access.agents), "agent")), *for_admins])
    if agent not in access.agents:
        raise UserFacingError(Phrase.NAME_ONE_OF, names=listed(access.agents))
    if not (commands := scene.services.offers.of(agent).commands):
        return say(Phrase.NO_OWN_COMMANDS, agent=code(f"@{agent}"), example=code(f"!{agent}:…"))
    lines = [
        f"- {code(f'!{agent}:{name}')} {plain(shorten(scene.services.mask(about), 100))}"
        for name, about in commands.items()
    ]
    return "\n".join([say(Phrase.OWN_COMMANDS, agent=code(f"@{agent}")), "", *lines[:200]])


def agents(scene: CommandContext) -> str:
    services = scene.services
    if not scene.heard.access.agents:
        raise UserFacingError(Phrase.NO_AGENTS)
    lines = [services.say(Phrase.AGENTS), ""]
    for agent in (services.config.agents[name] for name in scene.heard.access.agents):
        about = ": ".join(filter(None, (f"{agent.icon} {agent.title}", agent.description)))
        lines.append(
            f"- `@{agent.name}` {plain(about)} ({services.say(_STATES[services.supervisor.busy(agent.name)])})"
        )
    return "\n".join(lines)


def status(scene: CommandContext) -> str:
    """The thread's turns or, outside one, the room's. Of other rooms it gives only a count."""
    services, heard, everything = scene.services, scene.heard, list(scene.turns)
    running = sum(services.supervisor.busy(agent) is not None for agent in services.config.agents)
    limit = services.config.sidekicks.limits.max_running_agents
    in_room = [turn for turn in everything if turn.row.thread.room == heard.thread.room]
    lines = []
    for turn in islice(in_room if heard.outside_threads else scene.turns.open_in(heard.thread), 30):
        phrase = (
            Phrase.STATUS_ASKING if turn.asking else Phrase.STATUS_RUNNING if turn.dialogue else Phrase.STATUS_QUEUED
        )
        lines.append(services.say(phrase, agent=code(f"@{turn.row.agent}"), who=plain(turn.row.requester_name)))
    summary = services.say(Phrase.STATUS, running=running, limit=limit, count=len(everything))
    return "\n".join([*(lines or [services.say(Phrase.NOTHING_RUNNING)]), "", summary])


def usage(scene: CommandContext) -> str:
    services, heard, say, now = scene.services, scene.heard, scene.services.say, time.time()
    total, lines = services.store.usage.total, []
    for who, person, channel in (
        (say(Phrase.YOU), heard.sender, None),
        (code(f"#{heard.channel}"), None, heard.channel),
    ):
        for per in ("day", "month") if person or channel else ():
            used = total(period_start(per, now), person=person, channel=channel)
            amounts = [amount(used.turns, "", say), *(amount(cost, unit, say) for unit, cost in used.costs.items())]
            lines.append(say(Phrase.SPENT, who=who, period=say(PERIODS[per]), amount=", ".join(amounts)))
    for agent, channel in heard.access.agents.items():
        for cap in budget_statuses(services.config.bridge.budgets, heard.sender, channel, agent, now, total):
            used_up = f"{cap.used:.2f}" if cap.currency else int(cap.used)
            limit, period = amount(cap.limit, cap.currency, say), say(PERIODS[cap.per])
            lines.append(
                say(Phrase.BUDGET, who=holder(cap, heard.sender_name), period=period, used=used_up, limit=limit)
            )
    return "\n".join(dict.fromkeys(lines))


def diff(scene: CommandContext) -> None:
    services, thread, name = scene.services, scene.target(), scene.agent()
    agent, channel = services.config.agents[name], scene.heard.access.agents[name]
    runtime = services.supervisor.runtime(name)

    async def report() -> str:
        try:
            folder = await folder_of(thread, agent, channel, runtime)
            if not await runtime.do(runtime.first_existing, [folder]):
                return services.say(Phrase.NO_CHANGES)
            found = await changes(runtime, folder, MAX_FILE, _PATCH_SHOWN)
        except WorkspaceError as error:
            raise unusable(error, services) from error
        if not found or not found.patch:
            return services.say(Phrase.NO_CHANGES if found else Phrase.NOT_GIT)
        if len(found.patch) <= _PATCH_SHOWN:
            return code_block(_BOOKKEEPING.sub("", found.patch), "diff")
        refused = services.say(Phrase.UPLOAD_REFUSED, name=code("changes.diff"))
        scene.chat.relay.upload(
            PostDraft(scene.heard.thread, if_refused=refused), "changes.diff", found.patch.encode(errors="replace")
        )
        stat = "\n".join(found.stat.splitlines()[-40:])
        return f"{code_block(stat)}\n{services.say(Phrase.DIFF_CUT if found.cut else Phrase.DIFF_ATTACHED)}"

    scene.later(report)
