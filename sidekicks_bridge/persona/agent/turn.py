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
from sidekicks_bridge.persona.agent.history import MessageHistory
from sidekicks_bridge.persona.agent.instructions import instructions
from sidekicks_bridge.persona.agent.model_call import ModelCall, PersonaTurnError
from sidekicks_bridge.persona.agent.sampling import SamplingSettings
from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.spending import PersonaUsageMeter
from sidekicks_bridge.persona.agent.tools import tools_of
from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation
from sidekicks_bridge.persona.definition import PersonaRole

_DEFAULT_MAX_ITERATIONS = 50
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


@dataclass(slots=True)
class PersonaTurn:
    """One prompt's loop of model requests and tool calls, those of its delegates included."""

    session: PersonaSession
    meter: PersonaUsageMeter
    missing: list[str] = field(default_factory=list)
    recalled: str = ""
    """The memories that the plugins recalled for this prompt."""
    requests: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    async def run(self, role: PersonaRole, history: MessageHistory) -> str:
        """Run a role, and return ACP's stop reason. Tools run in series, so people are asked one thing at a time."""
        session = self.session
        workflow = self.session.context.setup.forge.workflow
        for _ in range(role.max_iterations or workflow.max_requests_per_turn or _DEFAULT_MAX_ITERATIONS):
            if workflow.max_requests_per_turn is not None and self.requests >= workflow.max_requests_per_turn:
                break
            self.requests += 1
            tools = tools_of(session, role) if workflow.tool_supported else {}
            response = await self._call_model(role, history, tools)
            if not response.tool_calls or response.finish_reason in _STOP_REASONS:
                return _STOP_REASONS.get(response.finish_reason or "", "end_turn")
            for part in response.tool_calls:
                history.add_tool_result(part, await self._call_tool(role, tools.get(part.tool_name), part))
                count = self.failures[part.tool_name]
                limit = workflow.max_tool_failure_per_turn
                if limit is not None and count >= max(1, limit):
                    times = "1 time" if count == 1 else f"{count} times"
                    await self.note(f"Stopped: the tool {part.tool_name} failed {times}.")
                    return "end_turn"
        return "max_turn_requests"

    async def note(self, text: str) -> None:
        """Send a note of the agent's own, as a message apart from the model's."""
        await self.session.client.say(f"{text}\n\n", messageId=uuid4().hex)

    async def _delegate(self, role: PersonaRole, task: str) -> str:
        history = MessageHistory()
        history.add_prompt([task])
        try:
            stop = await self.run(role, history)
        except PersonaTurnError as failure:
            raise ToolError(str(failure)) from None
        last = history.messages[-1]
        answer = (last.text or "") if isinstance(last, ModelResponse) else ""
        return answer if stop == "end_turn" else f"{answer}\n({role.name} did not finish: {stop})".strip()

    async def _call_model(
        self, role: PersonaRole, history: MessageHistory, tools: dict[str, PersonaTool]
    ) -> ModelResponse:
        session = self.session
        message = uuid4().hex
        pieces = list[str]()

        async def on_text(text: str, is_thought: bool) -> None:
            """Stream text to the client. A delegate's text goes as thoughts: only the lead role replies."""
            if role is session.lead_role and not is_thought:
                pieces.append(text)
                await session.client.say(text, messageId=message)
            else:
                await session.client.say(text, "agent_thought_chunk", messageId=message)

        self.meter.refuse_if_spent(role)
        await self._compact(role, history)
        request = ModelCall(
            instructions(session, role, self.missing, self.recalled),
            history,
            self._sampling(role),
            on_text,
            partial(self.meter.charge, role),
            [tool.definition for tool in tools.values()],
            role.max_history,
            self.note,
        )
        response = None
        try:
            response = await request.send(await session.endpoints_for(role), session.context.clients)
            return response
        finally:
            # What people have read stays in the history, also when it was cut off.
            kept = response or ModelResponse([TextPart("".join(pieces))])
            if kept.text or kept.tool_calls:
                history.add(kept)
            with anyio.move_on_after(1, shield=True):
                await self.meter.report()

    def _sampling(self, role: PersonaRole) -> SamplingSettings:
        workflow = self.session.context.setup.forge.workflow
        effort = self.session.effort or role.effort
        return SamplingSettings(
            role.temperature if workflow.temperature is None else workflow.temperature,
            workflow.top_p,
            workflow.top_k,
            workflow.max_tokens or role.max_tokens,
            None if effort in ("", "default") else effort,
        )

    async def _call_tool(self, role: PersonaRole, tool: PersonaTool | None, part: ToolCallPart) -> str:
        call = ToolInvocation(self.session, role, part.args_as_dict(), self._delegate)
        result, failed = await call.perform(tool or _unavailable_tool(part.tool_name))
        self.failures[part.tool_name] += failed
        return result

    async def _compact(self, role: PersonaRole, history: MessageHistory) -> None:
        """Summarize the oldest messages if Forge's rule says so. If that fails, the turn goes on with all of them."""
        session = self.session
        forge = self.session.context.setup.forge
        rule = forge.workflow.compact
        if not rule:
            return
        counted_tokens = session.context_tokens if role is session.lead_role else 0
        count = compaction.count_to_summarize(history, rule, counted_tokens)
        if not count:
            return
        asked = MessageHistory()
        endpoints = await session.endpoints_for(role)
        asked.add_prompt([compaction.transcript(history, count)])
        sampling = SamplingSettings(max_tokens=rule.max_tokens)
        charge = partial(self.meter.charge, role)
        request = ModelCall(compaction.summary_prompt(forge, rule), asked, sampling, _discard_text, charge)
        try:
            cheaper = [endpoints[0].with_model(rule.model)] if rule.model else []
            response = await request.send([*cheaper, *endpoints], session.context.clients)
        except PersonaTurnError as failure:
            print(session.context.mask(f"The conversation was not compacted. {failure}"), file=sys.stderr)
        else:
            compaction.replace_with_summary(history, count, well_formed(response.text or ""), rule)
            session.save()


def _unavailable_tool(name: str) -> PersonaTool:
    async def refuse(_: ToolInvocation) -> str:
        raise ToolError(f"The tool {name} is not available here.")

    return PersonaTool(name, "", {}, "other", refuse)


async def _discard_text(text: str, is_thought: bool) -> None:
    pass
