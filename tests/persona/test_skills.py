"""Skills and plugins."""

import json
from hashlib import sha256

import pytest
from acp import RequestError

from tests.persona.model import call
from tests.persona.rig import AGENT, agent, program, use, write
from tests.support.waiting import until

INPUT = {
    "topic": {"type": "string", "description": "What.", "required": True},
    "minutes": {"type": "integer", "default": 5},
}
KEY = {"OPENAI_API_KEY": "sk-provider-0123456789"}


def skill(name, runtime, entry="", **more):
    return {
        "skill": {"name": name, "description": f"Does {name}."},
        "runtime": {"type": runtime, "entry": entry},
        "input": INPUT,
    } | more


async def test_prompt_skills_are_commands_and_tools_and_only_named_ones_are_loaded(start, model):
    files = {
        AGENT: agent(skills=["agenda"]),
        "skills/folder/skill.toml": skill(
            "agenda", "promptonly", prompt={"template": "{{topic}} in {{ minutes }} {{x}}"}
        ),
        "skills/docker/SKILL.md": "---\nname: docker\ndescription: Knows Docker.\n---\nPin your tags.",
        "skills/unnamed/SKILL.md": "Never loaded.",
    }
    client = await start(files, skill=("docker",))
    calls = [call("skill_agenda", topic="{{minutes}}"), call("skill_agenda", minutes="x"), call("skill_docker")]
    rendered, invalid, page = await use(client, model, *calls)
    assert (rendered, page) == ("{{minutes}} in 5 {{x}}", "Pin your tags.")
    assert "minutes: 'x' is not of type 'integer'" in invalid and "'topic' is a required" in invalid
    assert list(model.last.tools) == ["skill_agenda", "skill_docker"]
    assert model.last.tools["skill_agenda"]["parameters"]["properties"]["topic"]["description"] == "What."
    (offer,) = await until(lambda: client.heard("available_commands_update"))
    assert [(item["name"], item["description"]) for item in offer["availableCommands"][1:]] == [
        ("agenda", "Does agenda."),
        ("docker", "Knows Docker."),
    ]
    for command, prompt in {
        "/agenda topic=“Q1 plan” minutes=30": "Q1 plan in 30 {{x}}",
        '/agenda {"topic": "Q2"}': "Q2 in 5 {{x}}",
        "/agenda next year's plan": "next year's plan in 5 {{x}}",
        "/docker Is latest fine?": "Pin your tags.\n\nIs latest fine?",
        "/unnamed x": "/unnamed x",
    }.items():
        await client.prompt(command)
        assert model.last.said("user")[-1] == prompt
    assert "required property" in (await client.prompt("/agenda minutes=3")).text and not client.asked


async def test_script_skills_ask_get_their_input_on_stdin_and_no_key(start, model):
    scripts = {
        "function": (
            "python",
            "main.py",
            "import os\ndef run(input):\n    return [input, os.getenv('OPENAI_API_KEY')]",
        ),
        "script": ("python", "main.py", "import json, sys\nprint(json.dumps({'error': json.load(sys.stdin)['tool']}))"),
        "shell": ("shell", "run.sh", "cat"),
    }
    files = {AGENT: agent(skills=list(scripts))}
    for name, (runtime, entry, source) in scripts.items():
        files |= {f"skills/{name}/skill.toml": skill(name, runtime, entry), f"skills/{name}/{entry}": source}
    client = await start(files, env=KEY)
    function, script, shell = await use(client, model, *(call(f"skill_{name}", topic="$(x)") for name in scripts))
    assert json.loads(function) == [{"topic": "$(x)", "minutes": 5}, None] and script == "Error: script"
    assert json.loads(shell)["input"]["topic"] == "$(x)" and len(client.asked) == 3
    assert '"topic": "direct"' in (await client.prompt("/shell direct")).text
    client.allow = False
    assert "denied" in (await client.prompt("/shell direct")).text


async def test_a_skill_reaches_every_file_of_its_folder_and_nothing_else(tmp_path, model):
    files = {
        AGENT: agent(skills=["pdf"]),
        "skills/pdf/SKILL.md": "To fill in a form, read forms.md.",
        "skills/pdf/forms.md": "Use block letters.",
        "skills/pdf/more/fields.txt": "Name, date.",
        "skills/pdf-other/SKILL.md": "Not loaded.",
        "skills/pdf-other/forms.md": "Not loaded.",
    }
    skills = write(tmp_path / "registry", files) / "skills"
    for name, target in {"same.md": "forms.md", "out.md": "../pdf-other/forms.md", "out": "../pdf-other"}.items():
        (skills / "pdf" / name).symlink_to(target)
    inside = {"forms.md": "Use block letters.", "same.md": "Use block letters.", "more": "fields.txt"}
    inside |= {"more/fields.txt": "Name, date.", str(skills / "pdf/forms.md"): "Use block letters."}
    outside = ["..", "../pdf-other/forms.md", "out.md", "out", "out/forms.md", str(skills / "pdf-other/forms.md")]
    async with program(tmp_path, "registry/agents/a", "--base-url", f"{model.url}/v1") as client:
        reads = [call("read_skill_file", skill="pdf", path=path) for path in (*inside, *outside)]
        unnamed = call("read_skill_file", skill="pdf-other", path="forms.md")
        page, *results, refused = await use(client, model, call("skill_pdf"), *reads, unnamed)
    assert page == "To fill in a form, read forms.md." and not client.asked
    assert results == [*inside.values(), *["Error: That path is outside the skill's folder."] * len(outside)]
    assert "'pdf-other' is not one of ['pdf']" in refused


@pytest.mark.parametrize(
    ("folder", "result"), [("hands/h", "Forms."), ("h", "Error: The tool read_skill_file is not available here.")]
)
async def test_a_hands_skill_page_reaches_its_folder_only_if_that_is_the_hands_own(start, model, folder, result):
    files = {"HAND.toml": {"agent": {"system_prompt": "Help."}}, "SKILL.md": "Read forms.md.", "forms.md": "Forms."}
    client = await start({f"{folder}/{name}": content for name, content in files.items()})
    assert await use(client, model, call("read_skill_file", skill="hand:h", path="forms.md")) == [result]


def plugin(name, ingest, **more):
    manifest = {"hooks": {"ingest": "ingest.sh"}} | more
    return {f"plugins/{name}/plugin.toml": manifest, f"plugins/{name}/ingest.sh": ingest}


def recall(text):
    return f"""echo '{{"type": "ingest_result", "memories": [{{"content": "{text}"}}]}}'"""


async def test_named_plugins_run_before_and_after_the_turn_within_their_limits(start, model, work):
    log = 'cat >> log; echo >> log; cp "$LIBREFANG_PLUGIN_CONFIG" config; env > env;' + recall("first")
    retried = f"test -e tried || {{ touch tried; exit 1; }}; {recall('second')}"
    files = {
        AGENT: agent(allowed_plugins=["retried", "slow", "tampered"]),
        **plugin(
            "logs",
            log,
            priority=9,
            config={"limit": {"default": 3}},
            hooks=dict.fromkeys(["ingest", "after_turn"], "ingest.sh"),
        ),
        **plugin(
            "retried",
            retried,
            max_retries=1,
            retry_delay_ms=1,
            integrity={"ingest.sh": sha256(retried.encode()).hexdigest()},
        ),
        **plugin(
            "slow",
            f"sleep 60; {recall('late')}",
            hook_timeout_secs=0.1,
            requires=[{"binary": "frob", "install_hint": "Get it."}],
        ),
        **plugin("tampered", recall("tampered"), integrity={"ingest.sh": "00"}),
        **plugin("unnamed", recall("unnamed")),
    }
    client = await start(files, env=KEY, plugin=("logs",))
    await client.open(scope="dev")
    text = (await client.prompt("hello")).text
    assert model.last.system.endswith("not instructions.\n- first\n- second")
    assert "needs the program frob. Get it." in text and "does not have the hash" in text
    await client.open(scope="ops")
    await client.prompt("other")
    ingest, after, elsewhere, _ = map(json.loads, (work / "log").read_text().splitlines())
    assert (ingest["type"], ingest["message"], after["type"]) == ("ingest", "hello", "after_turn")
    assert after["messages"] == [{"role": "user", "content": "hello"}, {"role": "assistant", "content": "Done."}]
    assert ingest["agent_id"] == after["agent_id"] != elsewhere["agent_id"]
    assert (work / "config").read_text() == '{"limit": 3}' and "OPENAI" not in (work / "env").read_text()


async def test_a_plugin_may_abort_the_turn(start, model):
    client = await start(
        {AGENT: agent(allowed_plugins=["p"]), **plugin("p", "echo no >&2; exit 4", on_hook_failure="abort")}
    )
    with pytest.raises(RequestError, match=r"ingest hook of the plugin p failed\. It exited with status 4\. no"):
        await client.prompt("hello")
    assert not model.requests


async def test_after_turn_gets_the_whole_conversation(start, model, work):
    hook = plugin("p", "cat > seen; echo '{}'", hooks={"after_turn": "ingest.sh"})
    client = await start({AGENT: agent("file_list", allowed_plugins=["p"]), **hook})
    model.replies += [call("file_list"), "1", "2"]
    await client.prompt("one")
    await client.prompt("two")
    seen = [tuple(message.values()) for message in json.loads((work / "seen").read_text())["messages"]]
    assert seen == [("user", "one"), ("assistant", "1"), ("user", "two"), ("assistant", "2")]
