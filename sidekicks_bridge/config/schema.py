"""Writes the JSON Schemas that editors use: `python -m sidekicks_bridge.config.schema FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sidekicks_bridge.config.bridge import with_sections
from sidekicks_bridge.config.model import ConfigModel
from sidekicks_bridge.config.platforms import installed_platforms
from sidekicks_bridge.config.sidekicks import SidekicksFile


class _FileSchemaGenerator(GenerateJsonSchema):
    """Describes what may stand in a file: never null, nor the empty default that stands for an absent key."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        default = schema.get("default")
        if isinstance(default, ConfigModel) or default in (None, "", [], {}):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schemas() -> dict[str, dict[str, Any]]:
    """Return the schemas by file name. That of `bridge.yaml` has a section for every installed adapter."""
    bridge = with_sections({entry.name: entry.load() for entry in installed_platforms()})
    models: dict[str, type[ConfigModel]] = {"sidekicks.schema.json": SidekicksFile, "bridge.schema.json": bridge}
    return {
        name: {
            "$schema": _FileSchemaGenerator.schema_dialect,
            **model.model_json_schema(schema_generator=_FileSchemaGenerator),
        }
        for name, model in models.items()
    }


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in schemas().items():
        (folder / name).write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m sidekicks_bridge.config.schema FOLDER")
    write(Path(sys.argv[1]))
