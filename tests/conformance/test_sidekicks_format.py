"""Our model, and the schema generated from it, against the Sidekicks format's own schema.

The three rules that a schema cannot express are outside the model, so here the verdicts must be equal.
"""

import copy
import json
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from sidekicks_bridge.config.schema import schemas
from sidekicks_bridge.config.sidekicks import SidekicksFile

SHARED = os.environ.get("SIDEKICKS_SHARED")
pytestmark = pytest.mark.skipif(not SHARED, reason="SIDEKICKS_SHARED does not name the folder of reference formats")

FULL = {
    "version": 1,
    "ui": {"theme": "dark", "language": "fr"},
    "limits": {"maxRunningAgents": 3, "stopIdleAgentsAfter": "5m"},
    "agents": [
        {
            "name": "coder",
            "title": "Coder",
            "icon": "🤖",
            "description": "Codes",
            "command": "goose",
            "args": ["acp"],
            "afterStop": ["unload"],
            "env": {"MODE": "fast"},
            "workspace": "work",
            "runtime": {"type": "container", "container": "box", "workspacePath": "/work"},
        },
    ],
    "channels": [{"name": "dev", "description": "Work", "agents": ["coder", "a"]}],
}
ABSENT = object()
EDGES = [
    *[ABSENT, None, True, False, 0, 0.0, 1, 1.0, 1.5, -1, 2, 10**30, 1e30],
    *["", " ", "0", "00", "1", "a", "A", "1a", "a-_1", "é", "/", "/a\nb", "a/"],
    *[letter * size for letter in "a🤖" for size in (16, 17, 32, 33, 64, 65)],
    *["0s", "1h30m", "0.5s", ".5s", "1.s", "5us", "1d", "-1s", "1h 30m", "٣s"],
    *["system", "light", "en", "local", "container", "sbx"],
    *[[], [""], ["a"], ["a", "a"], [1], [None], {}, {"": ""}, {"a": 1}, {"a": None}],
]
RUNTIMES = [
    {
        "type": kind,
        **{key: "/x" for bit, key in enumerate(["container", "sandbox", "workspacePath"]) if keys >> bit & 1},
    }
    for kind in ("local", "container", "sbx")
    for keys in range(8)
]
RUNTIME = ("agents", 0, "runtime")


def places(value, path=()):
    """Every value, and in every object some keys that it lacks, Python's spellings among them."""
    if isinstance(value, dict):
        yield from ((*path, key) for key in ("other", "after_stop", "max_running_agents", "workspace_path", "sandbox"))
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(item, (*path, key))


PLACES = list(places(FULL))


def changed(changes):
    document = copy.deepcopy(FULL)
    # Children and later items go first, so that no change removes the place of another.
    for path in sorted(changes, reverse=True):
        holder = document
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] = copy.deepcopy(changes[path])
        if changes[path] is ABSENT:
            del holder[path[-1]]
    return document


def model_accepts(document):
    try:
        SidekicksFile.model_validate(document)
    except ValidationError:
        return False
    return True


@pytest.fixture(scope="module")
def verdict():
    reference = Draft202012Validator(json.loads(Path(SHARED, "formats/sidekicks.schema.json").read_bytes()))
    generated = Draft202012Validator(schemas()["sidekicks.schema.json"])

    def agreed(document):
        expected = reference.is_valid(document)
        assert model_accepts(document) == expected, document
        assert generated.is_valid(document) == expected, document
        return expected

    return agreed


def test_every_edge_value_in_every_place_gets_the_formats_verdict(verdict):
    verdicts = Counter(verdict(changed({place: value})) for place in PLACES for value in EDGES)
    assert min(verdicts[True], verdicts[False]) > 500


def test_every_combination_of_runtime_keys_gets_the_formats_verdict(verdict):
    assert sum(verdict(changed({RUNTIME: runtime})) for runtime in RUNTIMES) == 5


def test_generated_documents_get_the_formats_verdict(verdict):
    # Python's `$` also matches before a final newline. JSON Schema's does not, so jsonschema is wrong about those.
    text = st.text(max_size=20).filter(lambda text: not text.endswith("\n"))
    leaves = st.none() | st.booleans() | st.integers(-2, 3) | st.floats(-2, 3) | text | st.text("015.hms", max_size=6)
    anything = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(text, inner), max_leaves=4)
    values = st.sampled_from(EDGES) | st.just(ABSENT) | text | anything
    verdicts = Counter()

    @settings(max_examples=500, derandomize=True, database=None, deadline=None)
    @given(st.dictionaries(st.sampled_from(PLACES), values, min_size=1, max_size=3))
    def agree(changes):
        verdicts[verdict(changed(changes))] += 1

    agree()
    assert min(verdicts[True], verdicts[False]) > 25, verdicts
