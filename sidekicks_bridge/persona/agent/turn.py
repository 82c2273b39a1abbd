"""Asks the model and runs its tools until it has answered."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import anyio
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.persona.agent import compaction
from sidekicks_bridge.persona.agent.history import History
from sidekicks_bridge.persona.agent.instructions import instructions
from sidekicks_bridge.persona.agent.request import Failure, Request
from sidekicks_bridge.persona.agent.sampling import Sampling
from sidekicks_bridge.persona.agent.session import Session
from sidekicks_bridge.persona.agent.spending import Meter
from sidekicks_bridge.persona.agent.tools import tools_of
from sidekicks_bridge.persona.agent.tools.call import Call, Tool, ToolError
from sidekicks_bridge.persona.definition import Role

_USUAL_ITERATIONS = 50
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


@dataclass(slots=True)
class Turn:
    session: Session
    meter: Meter
    missing: list[str] = field(default_factory=list)
    recalled: str = ""
    """By the plugins."""
    requests: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    async def run(self, role: Role, history: History) -> str:
        """Gives the stop reason. Tools run one after another, so that people are asked one thing at a time."""
        session, workflow = self.session, self.session.shared.setup.forge.workflow
        for _ in range(role.max_iterations or workflow.max_requests_per_turn or _USUAL_ITERATIONS):
            if workflow.max_requests_per_turn is not None and self.requests >= workflow.max_requests_per_turn:
                break
            self.requests += 1
            tools = tools_of(session, role) if workflow.tool_supported else {}
            response = await self._ask(role, history, tools)
            if not response.tool_calls or response.finish_reason in _STOP_REASONS:
                return _STOP_REASONS.get(response.finish_reason or "", "end_turn")
            for part in response.tool_calls:
                history.answer(part, await self._use(role, tools.get(part.tool_name), part))
                count, limit = self.failures[part.tool_name], workflow.max_tool_failure_per_turn
                if limit is not None and count >= max(1, limit):
                    await self.note(f"Stopped: the tool {part.tool_name} failed {count} time{'s' * (count > 1)}.")
                    return "end_turn"
        return "max_turn_requests"

    async def note(self, text: str) -> None:
        """The agent's own words, as a message apart from the model's."""
        await self.session.link.say(f"{text}\n\n", messageId=uuid4().hex)

    async def _delegate(self, role: Role, task: str) -> str:
        history = History()
        history.ask([task])
        try:
            stop = await self.run(role, history)
        except Failure as failure:
            raise ToolError(str(failure)) from None
        last = history.messages[-1]
        answer = (last.text or "") if isinstance(last, ModelResponse) else ""
        return answer if stop == "end_turn" else f"{answer}\n({role.name} did not finish: {stop})".strip()

    async def _ask(self, role: Role, history: History, tools: dict[str, Tool]) -> ModelResponse:
        session, message, pieces = self.session, uuid4().hex, list[str]()

        async def hear(text: str, is_thought: bool) -> None:
            """A delegate's words are the lead's to pass on, so the client gets them as thoughts."""
            spoken = role is session.lead and not is_thought
            pieces.extend([text] if spoken else [])
            await session.link.say(text, "agent_message_chunk" if spoken else "agent_thought_chunk", messageId=message)

        self.meter.refuse_if_spent(role)
        await self._compact(role, history)
        request = Request(
            instructions(session, role, self.missing, self.recalled),
            history,
            self._sampling(role),
            hear,
            partial(self.meter.charge, role),
            [tool.definition for tool in tools.values()],
            role.max_history,
            self.note,
        )
        response = None
        try:
            response = await request.send(await session.chain(role), session.shared.clients)
            return response
        finally:
            # What people have read stays in the history, also when it was cut off.
            kept = response or ModelResponse([TextPart("".join(pieces))])
            if kept.text or kept.tool_calls:
                history.add(kept)
            with anyio.move_on_after(1, shield=True):
                await self.meter.report()

    def _sampling(self, role: Role) -> Sampling:
        workflow, effort = self.session.shared.setup.forge.workflow, self.session.effort or role.effort
        return Sampling(
            role.temperature if workflow.temperature is None else workflow.temperature,
            workflow.top_p,
            workflow.top_k,
            workflow.max_tokens or role.max_tokens,
            None if effort in ("", "default") else effort,
        )

    async def _use(self, role: Role, tool: Tool | None, part: ToolCallPart) -> str:
        call = Call(self.session, role, part.args_as_dict(), self._delegate)
        result, failed = await call.perform(tool or _absent(part.tool_name))
        self.failures[part.tool_name] += failed
        return result

    async def _compact(self, role: Role, history: History) -> None:
        """If no summary can be had, the turn goes on with all its messages."""
        session, forge = self.session, self.session.shared.setup.forge
        rule = forge.workflow.compact
        if not rule or not (count := compaction.evictable(history, rule, session.context * (role is session.lead))):
            return
        asked, chain = History(), await session.chain(role)
        asked.ask([compaction.transcript(history, count)])
        sampling, charge = Sampling(max_tokens=rule.max_tokens), partial(self.meter.charge, role)
        request = Request(compaction.summarizer(forge, rule), asked, sampling, _unheard, charge)
        try:
            cheaper = [chain[0].with_model(rule.model)] if rule.model else []
            response = await request.send([*cheaper, *chain], session.shared.clients)
        except Failure as failure:
            print(session.shared.mask(f"The conversation was not compacted. {failure}"), file=sys.stderr)
        else:
            compaction.replace_with(history, count, well_formed(response.text or ""), rule)
            session.save()


def _absent(name: str) -> Tool:
    async def refuse(_: Call) -> str:
        raise ToolError(f"The tool {name} is not available here.")

    return Tool(name, "", {}, "other", refuse)


async def _unheard(text: str, is_thought: bool) -> None:
    pass
