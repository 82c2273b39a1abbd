import asyncio
from dataclasses import replace

import pytest
from acp import RequestError

from sidekicks_bridge.persona.endpoints import endpoints
from sidekicks_bridge.persona.providers import DEFAULT_MODELS, KEY_VARIABLES
from tests.persona.model import Held, Refusal, call, scripted_model
from tests.persona.rig import AGENT, IMAGE, agent, setup_of, write
from tests.support.waiting import until

KEYS = {variable: f"key-of-{name}" for name, variable in KEY_VARIABLES.items()}
OLLAMA = "http://127.0.0.1:11434/v1"
BIG = {"id": "big-1", "aliases": ["big"], "display_name": "Big", "supports_tools": True}


def provider(url, *models, name="acme"):
    return {"provider": {"id": name, "base_url": url, "api_key_env": f"{name.upper()}_KEY"}, "models": list(models)}


@pytest.fixture
def acme(start, model):
    """An agent on a provider of the registry, with one model."""

    def acme(facts, files=None, own=None, **more):
        file = agent("file_list", model={"provider": "acme", "model": "big", **(own or {})}, **more)
        listed = provider(f"{model.url}/v1", BIG | facts, {"id": "small-1"}, {"id": "draw", "modality": "image"})
        env = {"ACME_KEY": "acme-secret", "OTHER_KEY": "other-secret"}
        return start({AGENT: file, "providers/acme.toml": listed, **(files or {})}, env=env)

    return acme


@pytest.mark.parametrize(
    ("own", "options", "expected"),
    [
        ({"api_key_env": "GEMINI_API_KEY"}, {}, (OLLAMA, "", "")),
        ({"model": "big"}, {}, (OLLAMA, "big", "")),
        ({}, {"model": "gpt-5"}, (OLLAMA, "gpt-5", "")),
        ({}, {"model": "qwen3:30b"}, (OLLAMA, "qwen3:30b", "")),
        ({}, {"model": "mistral:latest"}, (OLLAMA, "mistral:latest", "")),
        ({}, {"model": "mistral:7b-instruct"}, (OLLAMA, "mistral:7b-instruct", "")),
        ({}, {"model": "openai:gpt-5"}, ("https://api.openai.com/v1", "gpt-5", "key-of-openai")),
        ({}, {"model": "acme:huge"}, ("https://acme.invalid", "big-1", "")),
        ({"provider": "xai"}, {"model": "ollama:phi4"}, (OLLAMA, "phi4", "")),
        (
            {"provider": "xai", "api_key_env": "OPENAI_API_KEY"},
            {},
            ("https://api.x.ai/v1", DEFAULT_MODELS["xai"], "key-of-xai"),
        ),
        (
            {"provider": "xai"},
            {"base_url": "https://x.invalid/v1/"},
            ("https://x.invalid/v1", DEFAULT_MODELS["xai"], ""),
        ),
        ({}, {"base_url": "http://api.x.ai/v1", "model": "xai:g"}, ("http://api.x.ai/v1", "g", "")),
        ({}, {"base_url": "https://api.x.ai/v1", "model": "g"}, ("https://api.x.ai/v1", "g", "key-of-xai")),
        ({}, {"base_url": "https://x.invalid", "model": "big"}, ("https://x.invalid", "big-1", "")),
    ],
)
def test_a_prompt_goes_only_to_a_named_provider_and_a_key_only_to_its_own(tmp_path, own, options, expected):
    files = {AGENT: agent(model=own), "providers/acme.toml": provider("https://acme.invalid", BIG)}
    setup = setup_of(write(tmp_path, files | {"aliases.toml": {"aliases": {"huge": "big-1"}}}) / AGENT, KEYS, **options)
    (endpoint,) = endpoints(setup.persona.roles[0], setup)
    assert (endpoint.url, endpoint.model.id, endpoint.key) == expected


def test_the_operators_provider_rules_out_the_personas_fallbacks_elsewhere(tmp_path):
    write(tmp_path, {AGENT: agent(fallback_models=[{"provider": "groq"}, {"model": "phi4"}])})
    setup = setup_of(tmp_path / AGENT, KEYS, model="ollama:qwen3")
    assert list(map(str, endpoints(setup.persona.roles[0], setup))) == ["qwen3 at ollama", "phi4 at ollama"]


async def test_base_url_gets_only_its_own_key(start, model):
    for env, sent in ((KEYS, "none"), (KEYS | {"SIDEKICKS_AGENT_API_KEY": "own"}, "own")):
        await (await start(env=env, base_url=f"{model.url}/v1", model="openai:gpt-5")).prompt("hi")
        assert (model.last.headers["Authorization"], model.last.body["model"]) == (f"Bearer {sent}", "gpt-5")


async def test_a_providers_file_gives_address_key_alias_limits_and_prices(acme, model):
    facts = {"max_output_tokens": 500, "context_window": 9000, "input_cost_per_m": 3.0, "output_cost_per_m": 15.0}
    client = await acme(facts, own={"max_tokens": 4096, "temperature": 0.3})
    await client.prompt("one")
    reply = await client.prompt("two")
    sent = model.last.body
    assert (sent["model"], sent["max_tokens"], sent["temperature"]) == ("big-1", 500, 0.3)
    assert model.last.headers["Authorization"] == "Bearer acme-secret"
    assert model.last.system.startswith("You are the test agent.")
    (usage,) = reply.of("usage_update")
    assert (usage["used"], usage["size"], usage["cost"]) == (1100, 9000, {"amount": 0.009, "currency": "USD"})
    assert reply.answer["usage"] == {"totalTokens": 1100, "inputTokens": 1000, "outputTokens": 100}
    later = await acme(facts, own={"api_key_env": "OTHER_KEY"})
    await later.open("session/resume", sessionId=client.session)
    assert (await later.prompt("three")).of("usage_update")[0]["cost"]["amount"] == 0.0135
    assert model.last.headers["Authorization"] == "Bearer other-secret"
    offered = later.opened["configOptions"][1]["options"]
    assert offered == [{"value": "big-1", "name": "Big"}, {"value": "small-1", "name": "small-1"}]
    await later.choose("model", "small-1")
    await later.prompt("four")
    assert model.last.body["model"] == "small-1"


async def test_a_model_is_sent_only_what_it_supports(acme, model):
    client = await acme({"supports_tools": False, "supports_streaming": False, "supports_thinking": False})
    await client.open()
    await client.choose("effort", "high")
    reply = await client.prompt("Look.", IMAGE)
    assert reply.text == "⚠️ The image is left out: big-1 cannot see images.\n\nDone."
    assert not model.last.body.get("stream") and not {"tools", "reasoning_effort"} & set(model.last.body)
    assert IMAGE["data"] not in str(model.last.body) and "no tools at all" in model.last.system


@pytest.mark.parametrize(("policy", "echoed"), [("echo", True), ("strip", False)])
async def test_thoughts_are_streamed_apart_and_sent_back_by_the_models_policy(acme, model, policy, echoed):
    client = await acme({"reasoning_echo_policy": policy})
    model.replies.append("<think> Pondering. </think> Yes.")
    reply = await client.prompt("one")
    await client.prompt("two")
    assert reply.text.strip() == "Yes." and "Pondering" in str(reply.of("agent_thought_chunk"))
    assert ("Pondering" in str(model.last.body)) == echoed


@pytest.mark.parametrize(("facts", "own"), [({"context_window": 400}, {}), ({}, {"max_history_messages": 4})])
async def test_the_oldest_turns_give_way_to_the_limits(acme, model, facts, own):
    client = await acme(facts, **own)
    for letter in "abc":
        await client.prompt(letter * 400)
    assert [text[0] for text in model.last.said("user")] == ["b", "c"]


async def test_a_fallback_answers_unless_words_have_gone_out(acme, model, cleanup):
    spare = await cleanup.enter_async_context(scripted_model())
    files = {"providers/other.toml": provider(f"{spare.url}/v1", {"id": "spare"}, name="other")}
    client = await acme({}, files, fallback_models=[{"provider": "groq"}, {"provider": "other"}])
    model.replies += [Refusal(500), held := Held("Cut off.", broken=True), Refusal(401, "acme-secret is wrong")]
    spare.replies += ["From the spare.", Refusal(429, "slow down")]
    assert (await client.prompt("one")).text == "From the spare."
    assert (spare.last.body["model"], spare.last.headers["Authorization"]) == ("spare", "Bearer other-secret")
    turn = asyncio.create_task(client.prompt("two"))
    await until(lambda: "Cut" in str(client.heard("agent_message_chunk")))
    held.gate.set()
    with pytest.raises(RequestError, match="did not answer"):
        await turn
    assert len(spare.requests) == 1
    with pytest.raises(RequestError, match=r"(?s)GROQ_API_KEY.*401.*••• is wrong.*429.*slow down"):
        await client.prompt("three")


@pytest.mark.parametrize(
    ("resources", "usage"),
    [
        ({"max_llm_tokens_per_hour": 2000}, True),
        ({"max_cost_per_hour_usd": 0.002}, True),
        ({"max_llm_tokens_per_hour": 1500}, False),
    ],
)
async def test_the_hourly_budget_holds_across_sessions_and_processes(acme, model, resources, usage):
    model.usage = model.usage if usage else None
    for _ in range(2):
        await (await acme({"input_cost_per_m": 1.0}, resources=resources)).prompt("word " * 800)
    with pytest.raises(RequestError, match=r"hourly budget .* in 60 min"):
        await (await acme({"input_cost_per_m": 1.0}, resources=resources)).prompt("more")
    assert len(model.requests) == 2


async def test_a_missing_key_or_a_broken_provider_file_is_named_at_once(start):
    with pytest.raises(RequestError, match="needs the variable GROQ_API_KEY") as refusal:
        await (await start(model="groq:llama")).open()
    assert refusal.value.code == -32000
    files = {AGENT: agent(model={"provider": "groq"}), "providers/groq.toml": "[provider"}
    with pytest.raises(RequestError, match=r"groq\.toml: is not valid TOML"):
        await (await start(files, env=KEYS)).open()


async def test_ollama_serves_a_local_model_that_it_has_and_says_how_to_get_another(start, model):
    model.installed = ["nomic-embed-text:latest", "gpt-oss:120b-cloud", "phi4:latest"]
    client = await start(env=KEYS)
    await client.prompt("hi")
    assert (model.last.body["model"], model.last.headers["Authorization"]) == ("phi4:latest", "Bearer none")
    model.replies.append(Refusal(404))
    with pytest.raises(RequestError, match="ollama pull phi4:latest"):
        await client.prompt("hi")


async def test_anthropic_is_spoken_to_in_its_own_api(start, model):
    own = {"provider": "anthropic", "model": "claude-sonnet-4-6", "temperature": 1.5, "max_tokens": 9000}
    files = {AGENT: agent("file_list", model=own), "providers/anthropic.toml": provider(model.url, name="anthropic")}
    client = await start(files, env={"ANTHROPIC_KEY": "dummy"}, forge={"top_k": 5})
    model.replies += [call("file_list"), "Nothing here."]
    assert (await client.prompt("Look.", IMAGE)).text == "Nothing here."
    sent = model.last
    assert (sent.path, sent.headers["Authorization"], model.results) == ("/v1/messages", "Bearer dummy", ["(empty)"])
    assert (sent.body["temperature"], sent.body["top_k"], sent.body["max_tokens"]) == (1, 5, 9000)
    await client.choose("effort", "low")
    await client.prompt("Think.")
    assert "thinking" in model.last.body and "temperature" not in model.last.body


async def test_openai_is_spoken_to_in_the_responses_api_and_priced_without_a_registry(start, model, monkeypatch):
    def on_loopback(role, setup):
        return [replace(endpoint, url=f"{model.url}/v1") for endpoint in endpoints(role, setup)]

    monkeypatch.setattr("sidekicks_bridge.persona.agent.model_clients.endpoints", on_loopback)
    client = await start(env=KEYS, model="openai:")
    model.replies += [call("file_list"), "Nothing here."]
    reply = await client.prompt("Look.")
    assert (reply.text, model.last.path, model.last.body["store"]) == ("Nothing here.", "/v1/responses", False)
    assert model.results == ["(empty)"] and reply.of("usage_update")[-1]["cost"]["amount"] > 0


@pytest.mark.parametrize(
    ("listed", "asked", "sent"),
    [
        ("acme/lab/big", "acme/lab/big", "lab/big"),
        ("acme/lab/big", "lab/big", "lab/big"),
        ("acme/auto", "acme/auto", "acme/auto"),
    ],
)
async def test_a_routers_own_name_before_a_models_is_not_sent(acme, model, listed, asked, sent):
    reply = await (await acme({"id": listed, "input_cost_per_m": 1.0}, own={"model": asked})).prompt("hi")
    assert (model.last.body["model"], reply.of("usage_update")[0]["cost"]["amount"]) == (sent, 0.001)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", OLLAMA),
        ('"[::]:11434"', OLLAMA),
        (":8080", "http://127.0.0.1:8080/v1"),
        ("box/ollama", "http://box:11434/ollama/v1"),
        ("[::1]:1/v1/", "http://[::1]:1/v1"),
        ("https://box", "https://box:443/v1"),
        ("box:port", ""),
    ],
)
def test_ollama_host_as_people_set_it(host, url):
    setup = setup_of("assistant", {"OLLAMA_HOST": host})
    (endpoint,) = endpoints(setup.persona.roles[0], setup)
    assert endpoint.url == url and ("OLLAMA_HOST" in endpoint.problem) == (not url)


async def test_an_image_that_the_server_refuses_does_not_end_the_conversation(start, model):
    client = await start()
    model.replies.append(Refusal(400, "Invalid content type: image_url"))
    assert (await client.prompt("Look.", IMAGE)).text.startswith("⚠️ The image is left out: llama3.2 refused it.")
    assert (await client.prompt("Never mind.")).text == "Done."
    await client.prompt("And this?", IMAGE)
    assert [str(request.body).count(IMAGE["data"]) for request in model.requests] == [1, 0, 0, 1]


async def test_a_conversation_that_outgrows_an_unknown_context_loses_its_oldest_turns(start, model):
    client, too_long = await start(), Refusal(400, "This model's maximum context length is 100 tokens")
    for word in "abcd":
        await client.prompt(word)
    model.replies.append(too_long)
    assert "The oldest turns are left out" in (await client.prompt("e")).text and model.last.said("user") == ["d", "e"]
    model.replies += [too_long] * 2
    with pytest.raises(RequestError, match="maximum context length"):
        await client.prompt("f")
    assert model.last.said("user") == ["f"] and not model.replies
    await client.prompt("g")
    assert model.last.said("user") == ["d", "e", "f", "g"]
