"""The `!log` command."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code, code_block, plain, shorten
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.evidence import CallRecord, EvidenceStore, LoggedCall
from sidekicks_bridge.turns.phrases import WorkPhrase

_MAX_CALLS = 2000
_MAX_LISTED = 20
_MAX_FAILURES_SHOWN = 3
_LINES_SHOWN, _CHARACTERS_SHOWN = 8, 600
_LONGEST_TITLE = 100
_MARKS = {"passed": "✓", "failed": "✗", "denied": "🚫", "background": "…", "unfinished": "…"}
_REMARKS = {
    "denied": WorkPhrase.LOG_DENIED,
    "background": WorkPhrase.LOG_BACKGROUND,
    "unfinished": WorkPhrase.LOG_UNFINISHED,
}


class LogCommand:
    """Shows what a thread's last turn ran, and attaches what does not fit."""

    def __init__(self, config: LiveConfig, evidence: EvidenceStore, relay: Relay, say: Translator) -> None:
        self._config = config
        self._evidence = evidence
        self._relay = relay
        self._say = say
        self.handlers: dict[Verb, CommandHandler] = {Verb.LOG: self._log}

    def _log(self, context: CommandContext) -> str | None:
        thread, wanted = context.target_thread(), context.command.argument.lower()
        if wanted not in ("", "all"):
            raise UserFacingError(WorkPhrase.LOG_USAGE)
        reachable = context.source.access.agents
        agents = [agent for agent in context.command.agents or reachable if agent in reachable]
        token = context.command.token  # A button names the turn that it is under.
        turn = int(token) if token.isdecimal() else self._evidence.last_turn_with_calls(thread, agents)
        calls = [
            call for call in self._evidence.calls(thread, _MAX_CALLS, None if wanted else turn) if call.agent in agents
        ]
        if not calls:
            raise UserFacingError(WorkPhrase.NOTHING_LOGGED)
        if not wanted:
            listing, is_whole = self._list(calls)
            self._relay.say(context.source.thread, listing)
            if is_whole:
                return None
        self._attach(context.source.thread, calls)
        return None

    def _list(self, calls: Sequence[LoggedCall]) -> tuple[str, bool]:
        """Return the listing, and whether it shows all that is stored. Reads and edits are left out of a long one."""
        records = [call.record for call in calls]
        listed = records
        if len(records) > _MAX_LISTED:
            listed = [record for record in records if record.kind != "tool" or record.outcome != "passed"] or records
            listed = listed[-_MAX_LISTED:]
        failures = [record for record in listed if record.outcome == "failed" and record.output.strip()]
        with_output = {id(record) for record in failures[-_MAX_FAILURES_SHOWN:]}
        agent = self._config.current.agents[calls[0].agent]
        blocks = [self._say(WorkPhrase.LOG_HEADING, agent=plain(agent.title)), ""]
        is_whole = len(listed) == len(records)
        if not is_whole:
            blocks.append(f"- {self._say(WorkPhrase.LOG_OTHERS, count=len(records) - len(listed))}")
        for record in listed:
            output = record.output.strip()
            shown = (
                "\n".join(output.splitlines()[-_LINES_SHOWN:])[-_CHARACTERS_SHOWN:] if id(record) in with_output else ""
            )
            title = code(shorten(record.title, _LONGEST_TITLE))
            blocks.append(f"- {_MARKS[record.outcome]} {title} {self._remarks(record)}".rstrip())
            if shown:
                blocks += ["", code_block(shown), ""]
            is_whole &= shown == output and len(record.title) <= _LONGEST_TITLE
        return "\n".join(blocks).strip(), is_whole

    def _remarks(self, record: CallRecord) -> str:
        remarks = []
        if record.kind == "check":
            remarks.append(self._say(WorkPhrase.LOG_CHECK))
        if record.exit_code:
            remarks.append(self._say(WorkPhrase.LOG_STATUS, status=record.exit_code))
        if phrase := _REMARKS.get(record.outcome):
            remarks.append(self._say(phrase))
        return f"({', '.join(remarks)})" if remarks else ""

    def _attach(self, thread: Thread, calls: Sequence[LoggedCall]) -> None:
        """Each line of output is indented, so that none can pass for a call."""
        lines = []
        for _, group in groupby(calls, key=lambda call: call.turn):
            of_turn = list(group)
            lines.append(f"== @{of_turn[0].agent}, {datetime.fromtimestamp(of_turn[0].at, UTC):%Y-%m-%d %H:%M} UTC")
            for record in (call.record for call in of_turn):
                title = record.title.replace("\n", "\n  ")
                lines.append(f"\n{_MARKS[record.outcome]} {title} {self._remarks(record)}".rstrip())
                if output := record.output.strip():
                    lines.append("    " + output.replace("\n", "\n    "))
            lines.append("")
        self._relay.upload(PostDraft(thread), "log.txt", "\n".join(lines).encode(errors="replace"))
