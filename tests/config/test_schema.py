import json
from pathlib import Path

from jsonschema import Draft202012Validator

from sidekicks_bridge.config.schema import schemas

ROOT = Path(__file__).parents[2]


def test_the_published_schemas_are_current():
    published = {path.name: json.loads(path.read_text()) for path in (ROOT / "schema").glob("*.json")}
    assert published == schemas(), "run `make schema`"
    for schema in published.values():
        Draft202012Validator.check_schema(schema)
