"""A persona opens a session whatever its model's state, so the model is looked for from here."""

from anyio import to_thread

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.onboarding import ollama
from sidekicks_bridge.onboarding.personas import persona_of
from sidekicks_bridge.persona.endpoints import Endpoint, endpoints
from sidekicks_bridge.persona.providers import OLLAMA


async def check_persona_model(launch: AgentLaunch, report: DoctorReport) -> list[str]:
    """Gives the variables that it needs. An agent that is no persona has none."""
    try:
        if not (found := persona_of(launch.agent)):
            return []
        persona, arguments = found
        choices = endpoints(persona.roles[0], arguments.resolve(persona, launch.variables()))
    except (ValueError, ConfigError):  # Its start has failed, and said why.
        return []
    faults = [await to_thread.run_sync(_endpoint_problem, endpoint) for endpoint in choices]
    if usable := [endpoint for endpoint, fault in zip(choices, faults, strict=True) if not fault]:
        report.ok(f"Its prompts go to {usable[0]}.")
    if fault := faults[0]:
        (report.warn if usable else report.fail)(*fault)
    return arguments.variables(persona, launch.offered)


def _endpoint_problem(endpoint: Endpoint) -> tuple[str, str] | None:
    another = "choose another model with --model in its args."
    if endpoint.problem:
        return f"Its model cannot be used: {endpoint.problem}.", f"Give it that, or {another}"
    if endpoint.provider != OLLAMA:
        return None
    url, wanted = endpoint.url.removesuffix("/v1"), endpoint.model.id
    models = ollama.list_models(url)
    if models is None:
        return f"No Ollama answers at {url}.", f"Start it, or give the agent OLLAMA_HOST, or {another}"
    if not models or (wanted and {wanted, f"{wanted}:latest"}.isdisjoint(models)):
        return f"Ollama lacks {wanted or 'a model'}.", f"Run `ollama pull {wanted or 'MODEL'}`, or {another}"
    return None
