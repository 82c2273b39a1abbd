"""The tools' names, descriptions and arguments, as a model sees them."""

from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.notes.book import MAX_LENGTH
from sidekicks_bridge.routines import proposals

_Before = Annotated[
    int | None, Field(description="For older messages: the number that the last result gave.", gt=-(2**62), lt=2**62)
]


class ToolArguments(BaseModel):
    """The arguments of one tool, which a subclass names and describes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: ClassVar[str]
    description: ClassVar[str]
    only_reads: ClassVar[bool] = False

    @classmethod
    def definition(cls) -> Json:
        """Return the item of `tools/list`. Its schema is plain, since some providers refuse `anyOf` and titles."""
        schema = cls.model_json_schema()
        properties = {
            name: {"type": field.get("anyOf", [field])[0]["type"], "description": field["description"]}
            for name, field in schema["properties"].items()
        }
        return {
            "name": cls.name,
            "description": cls.description,
            "inputSchema": {"type": "object", "properties": properties, "required": schema.get("required", [])},
            "annotations": {"readOnlyHint": cls.only_reads, "destructiveHint": False, "openWorldHint": False},
            "_meta": {"anthropic/alwaysLoad": True},  # Else Claude hides it behind its tool search.
        }


class ReadChat(ToolArguments):
    name = "read_chat"
    description = "Read the latest messages of this chat room, threads included, or the thread behind a link."
    only_reads = True

    link: str | None = Field(None, max_length=2000, description="A link to a message in this room.")
    before: _Before = None


class SearchChat(ToolArguments):
    name = "search_chat"
    description = (
        "Search what the team and its agents have said in this chat room, newest first. "
        "Use it when someone refers to an earlier discussion or decision."
    )
    only_reads = True

    query: str = Field(max_length=200, description="One to three keywords. A message must have them all.")
    before: _Before = None


class Remember(ToolArguments):
    name = "remember"
    description = (
        "Add a note that every agent in this chat room is given from now on, in all threads. "
        "Use it when someone asks you to remember a lasting fact or rule. The team is shown the note."
    )

    text: str = Field(description=f"The note, in at most {MAX_LENGTH} characters.")


class Forget(ToolArguments):
    name = "forget"
    description = "Remove one of this chat room's notes, when someone asks for that. The team is told."

    number: int = Field(ge=1, lt=2**31, description="The note's number.")


class Schedule(ToolArguments):
    name = "schedule"
    description = proposals.TOOL_DESCRIPTION

    when: str = Field(max_length=200, description=proposals.WHEN_DESCRIPTION)
    prompt: str = Field(description=proposals.PROMPT_DESCRIPTION)
    time_zone: str | None = Field(None, max_length=100, description=proposals.TIME_ZONE_DESCRIPTION)


TOOLS: dict[str, type[ToolArguments]] = {tool.name: tool for tool in (ReadChat, SearchChat, Remember, Forget, Schedule)}
