"""Runs the plugins' hooks."""

import json
import sys
from contextlib import suppress
from tempfile import NamedTemporaryFile

import anyio
from pydantic_ai.messages import ModelResponse

from sidekicks_bridge.persona.agent.history import is_prompt, text_of
from sidekicks_bridge.persona.agent.model_call import PersonaTurnError
from sidekicks_bridge.persona.agent.processes import interpreter, run
from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.session_client import Json
from sidekicks_bridge.persona.parts.plugin import Plugin

_RUNTIMES = {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node"}
_MAX_RECALLED = 20_000
_MAX_MESSAGES = 200


async def ingest(session: PersonaSession, message: str) -> str:
    """Run the `ingest` hooks, and return the memories that they recall for this message."""
    answers = await _call_all(session, "ingest", {"message": message})
    lists = [answer["memories"] for answer in answers if isinstance(answer.get("memories"), list)]
    lines = [f"- {item.get('content')}" for memories in lists for item in memories if isinstance(item, dict)]
    return session.context.mask("\n".join(lines))[:_MAX_RECALLED]


async def after_turn(session: PersonaSession) -> None:
    """Run the `after_turn` hooks, with what people and the persona have said but without tool calls."""
    if not session.context.setup.plugins:
        return
    messages = []
    for message in session.history.messages[-_MAX_MESSAGES:]:
        if is_prompt(message):
            messages.append({"role": "user", "content": text_of(message)})
        elif isinstance(message, ModelResponse) and message.text:
            messages.append({"role": "assistant", "content": message.text})
    await _call_all(session, "after_turn", {"messages": messages})


async def _call_all(session: PersonaSession, hook: str, fields: Json) -> list[Json]:
    request = json.dumps({"type": hook, "agent_id": session.agent_id, **fields})
    answers = []
    for plugin in session.context.setup.plugins:
        answer = await _call(session, plugin, hook, request) if hook in plugin.scripts else {}
        if isinstance(answer, dict):
            answers.append(answer)
            continue
        complaint = session.context.mask(f"The {hook} hook of the plugin {plugin.manifest.name} failed. {answer}")
        if plugin.manifest.on_hook_failure == "abort":
            raise PersonaTurnError(complaint)
        if plugin.manifest.on_hook_failure != "skip":
            print(complaint, file=sys.stderr)
    return answers


async def _call(session: PersonaSession, plugin: Plugin, hook: str, request: str) -> Json | str:
    """Run one hook, with its retries. Return its answer, or a string that says why there is none."""
    manifest = plugin.manifest
    script = plugin.scripts[hook]
    env = session.context.extension_environment
    if failure := plugin.script_problem(hook):
        return failure
    argv = [interpreter(_RUNTIMES.get(script.suffix, "shell"), env), str(script)]
    with NamedTemporaryFile("w", dir=session.context.store.folder, suffix=".json") as config:
        json.dump({name: item.default for name, item in manifest.config.items()}, config, default=str)
        config.flush()
        env = env | {"LIBREFANG_PLUGIN_CONFIG": config.name}
        for attempt in range(manifest.max_retries + 1):
            await anyio.sleep(manifest.retry_delay_ms / 1000 if attempt else 0)
            try:
                outcome = await run(argv, session.cwd, env, manifest.hook_timeout_secs, request)
            except OSError as error:
                return str(error)
            failure = outcome.failure
            answer = last_json_object(outcome.output)
            if not failure and answer is not None:
                return answer
    return failure or "It printed no JSON object."


def last_json_object(output: str) -> Json | None:
    """Return the JSON object that a script printed, alone or on its last line."""
    for text in (output, output.rstrip().rpartition("\n")[2]):
        with suppress(ValueError, RecursionError):
            if isinstance(answer := json.loads(text), dict):
                return answer
    return None
