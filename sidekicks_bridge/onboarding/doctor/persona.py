"""Checks that a persona's model can be reached. Opening a session does not show that: it works without a model."""

from anyio import to_thread

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.onboarding import ollama
from sidekicks_bridge.onboarding.personas import persona_of
from sidekicks_bridge.persona.endpoints import ModelEndpoint, endpoints
from sidekicks_bridge.persona.providers import OLLAMA


async def check_persona_model(launch: AgentLaunch, report: DoctorReport) -> list[str]:
    """Report on a persona's model, and return the variables that it needs. Other agents need none."""
    try:
        found = persona_of(launch.agent)
        if not found:
            return []
        persona, arguments = found
        choices = endpoints(persona.roles[0], arguments.resolve(persona, launch.variables()))
    except (ValueError, ConfigError):  # Its start has failed, and said why.
        return []
    problems = [await to_thread.run_sync(_endpoint_problem, endpoint) for endpoint in choices]
    usable = [endpoint for endpoint, problem in zip(choices, problems, strict=True) if not problem]
    if usable:
        report.ok(f"Its prompts go to {usable[0]}.")
    if problems[0]:
        report_problem = report.warn if usable else report.fail
        report_problem(*problems[0])
    return arguments.variables(persona, launch.offered)


def _endpoint_problem(endpoint: ModelEndpoint) -> tuple[str, str] | None:
    """Return the problem and its fix, or None if the model can be used."""
    another = "choose another model with --model in its args."
    if endpoint.problem:
        return f"Its model cannot be used: {endpoint.problem}.", f"Give it that, or {another}"
    if endpoint.provider != OLLAMA:
        return None
    url = endpoint.url.removesuffix("/v1")
    wanted = endpoint.model.id
    models = ollama.list_models(url)
    if models is None:
        return f"No Ollama answers at {url}.", f"Start it, or give the agent OLLAMA_HOST, or {another}"
    if not models or (wanted and {wanted, f"{wanted}:latest"}.isdisjoint(models)):
        return f"Ollama lacks {wanted or 'a model'}.", f"Run `ollama pull {wanted or 'MODEL'}`, or {another}"
    return None
