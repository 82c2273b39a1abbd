import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from sidekicks_bridge.config.env_file import read_env_file
from sidekicks_bridge.config.parse import parse
from sidekicks_bridge.onboarding.importing.yaml_insert import YamlAnchorError, add
from sidekicks_bridge.onboarding.init.file_contents import secrets_text
from sidekicks_bridge.onboarding.yaml_writer import block

DATA = {"agents": [{"name": "a", "args": ["x"]}], "channels": [{"name": "c", "agents": ["a"]}, {"name": "d"}], "m": {}}
LAYOUTS = [
    "# top\nagents:\n  - name: a  # one\n    args: [x]\n    # title: A\n\n# next\nchannels:\n  - name: c\n"
    "    agents:\n      - a # first\n  - name: d\nm: {}\n# end",
    "---\nm: { }\nchannels:\n- name: c\n  agents: [ a ]\n-\n  name: d\nagents:\n- name: a\n  args:\n  - x\n...\n",
    "agents:\n    -   name: a\n        args:\n            - |-\n                x\n\n\nchannels:\n"
    "    - {name: c, agents: [a,]}\n    - {name: d}\nm: {}",
    "agents: [\n  {name: &n a, args: [x]},  # one\n]\nm: {}\nchannels: &unused\n  - name: c\n    agents:\n"
    "      - *n\n  - name: d",
    "agents: [\n  {name: a, args: [x]}  # one\n]\nchannels: [{name: c, agents: [a]}, {name: d}]\nm: {\n  # none\n}\n",
    json.dumps(DATA),
    json.dumps(DATA, separators=(",", ":")),
    json.dumps(DATA, indent=4) + "\n",
    json.dumps(DATA, indent="\t"),
]
TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8) | st.sampled_from(
    ["no", "Null", "1e3", "a: b", "a #b", "- a", "*a", "a,b", "~", " a", "a\x85b", "a\u2028b", "👩‍💻", "--x", "a\n"]
)


def loaded(text, folder):
    (folder / "file").write_text(text)
    document, faults = parse(folder / "file")
    assert not faults
    return document.data


@pytest.mark.parametrize("before", LAYOUTS)
@settings(max_examples=6)
@given(text=TEXTS)
def test_additions_read_back_and_every_character_stays(tmp_path_factory, before, text):
    agents = [{"name": "b", "title": text, "args": [text]}, {"name": "e"}]
    after = add(before, ("agents",), agents)
    after = add(after, ("channels", 0, "agents"), ["b", text])
    after = add(after, ("channels", 1, "agents"), ["e"])
    after = add(after, ("m",), {"b": {"aliases": [text]}, "e": {"x": 1}})
    after = add(after, ("new",), {"b": {"aliases": [text]}})

    expected = {
        "agents": DATA["agents"] + agents,
        "channels": [{"name": "c", "agents": ["a", "b", text]}, {"name": "d", "agents": ["e"]}],
        "m": {"b": {"aliases": [text]}, "e": {"x": 1}},
        "new": {"b": {"aliases": [text]}},
    }
    assert loaded(after, tmp_path_factory.getbasetemp()) == expected
    assert not before.startswith("{") or json.loads(after) == expected
    remaining = iter(after)
    assert all(character in remaining for character in before)


def test_comments_stay_with_their_entries():
    after = add(LAYOUTS[0], ("agents",), [{"name": "b"}])
    assert "    args: [x]\n    # title: A\n  - name: b\n\n# next\n" in after
    assert "{name: a, args: [x]},  # one\n  {name: b}\n]" in add(LAYOUTS[4], ("agents",), [{"name": "b"}])


def test_json_keeps_its_indentation():
    expected = DATA | {"agents": [*DATA["agents"], {"name": "b", "args": ["y"]}], "m": {"b": {"x": 1}}}
    after = add(add(LAYOUTS[7], ("agents",), [{"name": "b", "args": ["y"]}]), ("m",), {"b": {"x": 1}})
    assert after == json.dumps(expected, indent=4) + "\n"


@pytest.mark.parametrize("index", [0, 1, 2])
def test_a_list_that_channels_share_is_not_added_to(index):
    text = "channels:\n- &c {name: a, agents: &all [x]}\n- {name: b, agents: *all}\n- {<<: *c, name: c}\n"
    with pytest.raises(YamlAnchorError):
        add(text, ("channels", index, "agents"), ["y"])


@given(TEXTS)
def test_any_text_is_written_as_text(text):
    value = {"key": text, "list": [{text: [text]}]}
    assert YAML(typ="safe", pure=True).load("\n".join(block(value))) == value


@given(st.lists(TEXTS | st.text("\\\"'$ #\n\rn{}A"), min_size=2, max_size=2))
def test_any_secret_reads_back(tmp_path_factory, values):
    path, variables = tmp_path_factory.getbasetemp() / "secrets.env", dict(zip("AB", values, strict=True))
    path.write_bytes(secrets_text(variables).encode())
    assert read_env_file(path) == variables
