import pytest

from tests.persona.model import Refusal, call
from tests.persona.rig import use

FILE = "agents/atlas/agent.json"
ATLAS = {
    "name": "Atlas",
    "title": "Travel planner",
    "avatar": "🧭",
    "color": ["#112233", "#445566"],
    "description": "Plans trips.",
    "systemPrompt": "You plan trips. Keep {{braces}}.",
    "model": "mistral:nemo",
    "needs": ["tools", "vision"],
    "temperature": 0.2,
    "effort": "high",
    "tools": ["read_document", "run_code", "create_artifact", "scrape", "memory_save", "memory_search", "ocr"],
    "author": "The travel team",
    "license": "CC0-1.0",
    "version": "2.1",
    "tags": ["travel"],
    "homepage": "https://example.org/atlas",
}


async def test_every_field_reaches_the_model_or_the_people(start, model):
    model.capabilities = ["completion", "tools", "thinking"]
    client = await start({FILE: ATLAS}, env={"MISTRAL_API_KEY": "not-for-this"})
    reply = await client.prompt("hi")
    assert reply.text == "⚠️ The persona needs a model with vision, which mistral:nemo lacks.\n\nDone."
    sent = model.last
    assert (sent.body["model"], sent.body["temperature"], sent.body["reasoning_effort"]) == (
        "mistral:nemo",
        0.2,
        "high",
    )
    assert sent.system.startswith(ATLAS["systemPrompt"]) and "whatever is said above: ocr" in sent.system
    assert sorted(sent.tools) == [
        "file_list",
        "file_read",
        "file_write",
        "memory_recall",
        "memory_store",
        "shell_exec",
        "web_fetch",
    ]
    assert client.hello["agentInfo"]["name"] == "sidekicks-agent"
    assert client.hello["agentInfo"]["title"] == "🧭 Atlas (Travel planner)"
    about = (await client.prompt("/about")).text
    for key in ("name", "title", "avatar", "description", "author", "license", "version", "homepage"):
        assert ATLAS[key] in about
    assert "Tags: travel" in about and "missing: tools: ocr" in about and "unused: color" in about
    assert (await client.prompt("again")).text == "Done."


@pytest.mark.parametrize(
    ("own", "capabilities", "effort"),
    [({}, ["thinking"], "medium"), ({"effort": "off"}, ["thinking"], "none"), ({"effort": "high"}, ["tools"], None)],
)
async def test_defaults_apply_and_effort_is_for_thinking_models(start, model, own, capabilities, effort):
    model.capabilities = capabilities
    await (await start({FILE: {"name": "A", "systemPrompt": "Hello."} | own})).prompt("hi")
    assert (model.last.body["temperature"], model.last.body.get("reasoning_effort")) == (0.6, effort)


async def test_an_effort_that_the_server_refuses_is_not_sent_again(start, model):
    client = await start({FILE: ATLAS})
    model.replies.append(Refusal(400, '"mistral" does not support thinking'))
    assert (await client.prompt("one")).text == (await client.prompt("two")).text == "Done."
    assert ["reasoning_effort" in request.body for request in model.requests] == [True, False, False]


async def test_ask_agent_reaches_a_neighbour(start, model):
    neighbour = {"name": "Chef", "systemPrompt": "You cook.", "model": "other"}
    client = await start({FILE: ATLAS | {"tools": ["ask_agent"]}, "agents/chef/agent.json": neighbour})
    await use(client, model, call("agent_send", agent="chef", message="Soup?"), "Leek.")
    asked = model.requests[1]
    assert asked.system.startswith("You cook.") and asked.body["model"] == "mistral:nemo"
    assert model.results == ["Leek."]
