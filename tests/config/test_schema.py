import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from sidekicks_bridge.config.schema import schemas

ROOT = Path(__file__).parents[2]


def test_the_published_schemas_are_current():
    published = {path.name: json.loads(path.read_text()) for path in (ROOT / "schema").glob("*.json")}
    assert published == schemas(), "run `make schema`"


def test_the_documented_examples_load_and_suit_the_schemas(files):
    page = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
    examples = dict(re.findall(r"```yaml\n# (\w+)\.yaml\n(.*?)```", page, re.DOTALL))
    assert examples.keys() == {"bridge", "sidekicks"}
    for name, text in examples.items():
        schema = schemas()[f"{name}.schema.json"]
        Draft202012Validator.check_schema(schema)
        Draft202012Validator(schema).validate(YAML(typ="safe").load(text))
        files.write(f"{name}.yaml", text)
    files.write("secrets.env", "MATRIX_ACCESS_TOKEN=example")
    (files.folder / "work").mkdir()
    assert files.load().agents["coder"].args == ("acp",)
