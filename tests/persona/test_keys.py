"""A file cannot ask for a provider's key: only the operator hands one on."""

import pytest

from sidekicks_bridge.persona.endpoints import OWN_KEY, endpoints
from tests.persona.model import call
from tests.persona.rig import AGENT, agent, setup_of, use, write
from tests.persona.test_hands import HAND, hand
from tests.persona.test_integrations import SMALL, facts
from tests.persona.test_models import provider

ENV = {name: f"value-of-{name}" for name in ("OPENAI_API_KEY", OWN_KEY, "ACME_KEY", "FORGE_KEY")}


@pytest.mark.parametrize("passed", [(), ("OPENAI_*",)])
async def test_a_hands_commands_get_a_providers_key_only_from_the_operator(start, model, passed):
    requires = [{"requirement_type": "api_key", "check_value": name} for name in ("OPENAI_API_KEY", "FORGE_KEY")]
    settings = [{"key": name, "env_var": name} for name in (OWN_KEY, "ACME_KEY")]
    own = {"system_prompt": "Hi.", "provider": "acme", "model": "m"}
    files = {
        HAND: hand("shell_exec", requires=requires, settings=settings, agent=own),
        "providers/acme.toml": provider(f"{model.url}/v1"),
        # A code host's token is also the key of its models, which this hand does not use.
        "providers/forge.toml": provider("https://forge.invalid", name="forge"),
    }
    client = await start(files, env=ENV, pass_env=passed)
    (listing,) = await use(client, model, call("shell_exec", command="env"))
    assert {name for name in ENV if f"{name}=" in listing} == {"FORGE_KEY", *(["OPENAI_API_KEY"] if passed else [])}
    assert ("--pass-env OPENAI_API_KEY" in model.last.system) != bool(passed)


async def test_an_integration_gets_a_providers_key_only_from_the_operator(start, model):
    files = {
        AGENT: agent(mcp_servers=["small"]),
        "mcp/small.toml": SMALL | {"required_env": [{"name": "OPENAI_API_KEY"}]},
    }
    reply = await (await start(files, env=ENV)).prompt("hi")
    assert "--pass-env OPENAI_API_KEY" in reply.text and not model.last.tools
    assert "OPENAI_API_KEY" in (await facts(await start(files, env=ENV, pass_env=("OPENAI_API_KEY",)), model))["env"]


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", OWN_KEY, "FORGE_KEY"])
def test_a_persona_cannot_send_one_providers_key_to_another(tmp_path, variable):
    files = {f"providers/{name}.toml": provider(f"https://{name}.invalid", name=name) for name in ("acme", "forge")}
    write(tmp_path, files | {AGENT: agent(model={"provider": "acme", "api_key_env": variable})})
    setup = setup_of(tmp_path / AGENT, ENV)
    assert endpoints(setup.persona.roles[0], setup)[0].key == ENV["ACME_KEY"]
    assert setup.persona.variables == ["ACME_KEY"]
