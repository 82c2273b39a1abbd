"""Real LibreFang and Forge files, and the three formats' own definitions."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

from sidekicks_bridge.persona.check import check
from sidekicks_bridge.persona.options import PersonaOptions
from sidekicks_bridge.persona.readers import find
from tests.persona.model import scripted_model
from tests.persona.rig import in_process, setup_of, write
from tests.persona.test_shellb import ATLAS

SHARED = Path(os.environ.get("SIDEKICKS_SHARED", "absent"))
DOCS = Path(__file__).parents[2] / "docs/personas.md"
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="SIDEKICKS_SHARED does not name the folder of samples")


@pytest.mark.parametrize("month", ["03", "05", "06"])
def test_every_file_of_a_registry_is_read(month):
    root = SHARED / f"samples/librefang/2026-{month}-registry"
    found = find(root)
    lines, problems = check(found, PersonaOptions(), {})
    assert not problems
    expected = {f"{path.parent.name[:-1]} {path.name}" for path in (*root.glob("agents/*"), *root.glob("hands/*"))}
    assert {line.partition(":")[0] for line in lines if line.startswith(("agent ", "hand "))} == expected
    parts = found.registry
    read = sum(len(loader.all()) for loader in (parts.providers, parts.integrations, parts.skills, parts.plugins))
    assert read + len(expected) == sum(path.is_file() for path in root.rglob("*"))
    # The March files are in the format's own shape, so none of their keys is unknown.
    assert month != "03" or not [line for line in lines if "ignored" in line]
    assert all("1." in item.how_to_set_up({}) for item in parts.integrations.all() if item.required_env)


async def test_every_sample_answers(tmp_path):
    samples = SHARED / "samples"
    paths = [
        *samples.glob("librefang/*/agents/*"),
        *samples.glob("librefang/*/hands/*"),
        *samples.glob("forge/*/forge*"),
    ]
    assert len(paths) >= 27
    async with scripted_model() as model:
        for path in paths:
            # Without a PATH, no sample's integration can be started.
            setup = setup_of(path, {"PATH": ""}, base_url=f"{model.url}/v1", state_dir=tmp_path / "state")
            async with in_process(setup, tmp_path) as client:
                assert (await client.prompt("Hello")).text.endswith("Done."), path
                assert model.last.system.startswith(setup.persona.roles[0].prompt)
                assert setup.forge.workflow.custom_rules in model.last.system
                for name, command in setup.forge.commands.items():
                    await client.prompt(f"/{name}")
                    assert model.last.said("user")[-1] == (command.prompt or command.description).strip()


def test_the_shellb_agent_of_the_tests_is_valid_and_has_every_field(tmp_path):
    schema = json.loads((SHARED / "formats/shellb-agent.schema.json").read_text())
    file = ATLAS | {"id": "atlas", "systemPrompt": ATLAS["systemPrompt"] * 3}
    jsonschema.validate(file, schema)
    assert file.keys() == schema["properties"].keys()
    (persona,) = find(write(tmp_path, {"agent.json": file})).personas
    assert persona.id == "atlas" and not [note for note in persona.unused if "ignored" in note]


def test_the_docs_name_every_field_of_the_three_formats():
    shellb, forge = (
        json.loads((SHARED / f"formats/{name}.schema.json").read_text()) for name in ("shellb-agent", "forge")
    )
    fields = {name for table in (shellb, forge, *forge["$defs"].values()) for name in table.get("properties", ())}
    fields |= set(re.findall(r"(?m)^#? *(\w+) += ", (SHARED / "formats/librefang-schema.txt").read_text()))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", DOCS.read_text()))))
    assert len(fields) > 90 and fields - named == {"param_name"}
