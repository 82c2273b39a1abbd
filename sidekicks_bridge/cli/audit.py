"""`sidekicks-bridge audit`."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Annotated

from cyclopts import Parameter, validators
from pydantic import TypeAdapter

from sidekicks_bridge.cli.options import ConfigOption, fail
from sidekicks_bridge.cli.report_helpers import JsonOption, print_json, print_table, reporting
from sidekicks_bridge.config.duration import Duration
from sidekicks_bridge.store.audit import AuditEntry, AuditLog

_HEADERS = ("TIME (UTC)", "PERSON", "ACTION", "AGENT", "ROOM", "DETAIL")


def audit(
    *,
    last: Annotated[int, Parameter(name=["--last", "-n"], validator=validators.Number(gte=1))] = 50,
    everything: Annotated[bool, Parameter(name="--all", negative=())] = False,
    person: str | None = None,
    agent: str | None = None,
    action: str | None = None,
    since: str | None = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show who asked, approved, denied and changed what, the latest first.

    Args:
        last: How many records to show.
        everything: Show every record that matches.
        person: Only this user's id.
        agent: Only this agent.
        action: Only this action, such as approved.
        since: A date or time such as 2027-01-31T09:00, in UTC unless it has an offset, or a duration such as 24h.
    """
    start = None if since is None else _parse_time(since)
    with reporting(config) as db:
        records = AuditLog(db).latest(
            None if everything else last, person=person, agent=agent, action=action, since=start
        )
        if as_json:
            print_json(map(_fields, records))
        elif first := next(records, None):
            print_table(_HEADERS, map(_cells, chain([first], records)))
        else:
            print("No records.")


def _parse_time(text: str) -> float:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    try:
        return time.time() - TypeAdapter[float](Duration).validate_python(text)
    except ValueError:
        fail("--since is neither a time nor a duration. Write it like 2027-01-31, 2027-01-31T09:00 or 24h.", 2)


def _cells(record: AuditEntry) -> tuple[str, ...]:
    at = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(record.at))
    room = record.thread.room if record.thread else "-"
    return at, record.person or "-", record.action, record.agent or "-", room, record.detail


def _fields(record: AuditEntry) -> dict[str, object]:
    thread = record.thread
    return {
        "id": record.id,
        "at": datetime.fromtimestamp(record.at, UTC).isoformat(timespec="milliseconds"),
        "person": record.person,
        "action": record.action,
        "agent": record.agent,
        "thread": thread and {"platform": thread.platform, "room": thread.room, "root": thread.root},
        "detail": record.detail,
    }
