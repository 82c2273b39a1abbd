"""`sidekicks-bridge status`."""

import signal
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit
from sidekicks_bridge.cli.report_helpers import JsonOption, as_text, print_table
from sidekicks_bridge.status.chart import totals
from sidekicks_bridge.status.snapshot import StatusSnapshot, TurnStatus
from sidekicks_bridge.status.translations import PageTranslator
from sidekicks_bridge.status.unix_socket import ask

_TIMEOUT = 10
_NUMBERS = {"TURN", "TURNS", "SESSIONS", "MEMORY", "FOR", "LEFT", "TOOK", "ENDED"}

say = PageTranslator("en")


def status(*, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show what the running bridge is doing. Exits with 1 if none is running."""
    answer = _ask(load_or_exit(config).state_dir)
    try:
        now = TypeAdapter(StatusSnapshot).validate_json(answer)
    except ValidationError:
        fail("The bridge's answer cannot be read. It may be stopping, or be another version than this program.")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if as_json:
        print(answer.decode())
    else:
        _print_summary(now)
        _print_turns(now)


def _ask(state_dir: Path) -> bytes:
    try:
        return ask(state_dir, _TIMEOUT)
    except (FileNotFoundError, ConnectionRefusedError):
        fail(f"No bridge is running with the state in {state_dir}. `sidekicks-bridge run` starts one.")
    except TimeoutError:
        fail(f"The bridge is running, but did not answer within {_TIMEOUT} s. If it is paused, its log says why.")
    except OSError as error:
        fail(f"The bridge in {state_dir} cannot be asked: {error.strerror or error}. Is this the bridge's account?")


def _print_summary(now: StatusSnapshot) -> None:
    platforms = ", ".join(f"{name} {say('connected' if up else 'disconnected')}" for name, up in now.platforms.items())
    print(f"{say(f'bridge.{now.state}')}: {platforms}. Version {now.version}, up {say.span(now.at - now.started)}.")
    for period, days in (("Today", now.usage[-1:]), (f"Last {len(now.usage)} days", now.usage)):
        turns, costs = totals(days)
        amounts = (f"{say.number(turns.total())} turn{'' if turns.total() == 1 else 's'}", say.costs(costs))
        print(as_text(f"{period} (UTC): {', '.join(filter(None, amounts))}."))
    running = sum(agent.state != "stopped" for agent in now.agents)
    rows = [[a.name, a.state, str(a.turns), str(a.sessions), say.size(a.memory), a.runtime] for a in now.agents]
    headers = ["AGENT", "STATE", "TURNS", "SESSIONS", "MEMORY", "RUNTIME"]
    _section(f"Agents: {running} running, of at most {now.slots}", headers, rows)


def _print_turns(now: StatusSnapshot) -> None:
    def section(title: str, times: Sequence[str], rows: Iterable[list[str]], count: int) -> None:
        headers = ["TURN", "AGENT", "PERSON", "STATE", *times, "WHERE", "THREAD"]
        listed = list(rows)
        _section(f"{title}: {count or 'none'}", headers, listed)
        if count > len(listed):
            print(say("more", count=count - len(listed)))

    asked = (_cells(a.turn, a.kind, say.span(a.expires - now.at)) for a in now.approvals)
    section(say("approvals"), ["LEFT"], asked, now.counts.approvals)
    for title, turns, count in (("now", now.running, now.counts.running), ("line", now.waiting, now.counts.waiting)):
        section(say(title), ["FOR"], (_cells(t, say(f"turn.{t.state}"), _span(t)) for t in turns), count)
    ended = (_cells(t, t.state, _span(t), say("ago", time=say.span(now.at - t.at, rough=True))) for t in now.recent)
    section(say("recent"), ["TOOK", "ENDED"], ended, len(now.recent))


def _section(title: str, headers: Sequence[str], rows: list[list[str]]) -> None:
    print(f"\n{title}")
    if rows:
        print_table(headers, rows, right=_NUMBERS)


def _cells(turn: TurnStatus, *middle: str) -> list[str]:
    place = "direct" if turn.direct else ""
    if turn.channel:
        place = f"#{turn.channel}"
    return [str(turn.id), turn.agent, turn.person[:40], *middle, f"{turn.platform} {place}", turn.link or "-"]


def _span(turn: TurnStatus) -> str:
    return "-" if turn.seconds is None else say.span(turn.seconds)
