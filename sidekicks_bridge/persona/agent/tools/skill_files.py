"""Reads the files that lie beside a `SKILL.md`, such as the `forms.md` that it refers to."""

from functools import partial
from pathlib import Path

from sidekicks_bridge.config.paths import is_folder, real
from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation, input_schema
from sidekicks_bridge.persona.agent.tools.files import OFFSET, list_folder, read_text_page
from sidekicks_bridge.persona.definition import PersonaRole
from sidekicks_bridge.persona.setup import PersonaSetup


def skill_file_tools(setup: PersonaSetup, role: PersonaRole) -> list[PersonaTool]:
    """Return the tool if one of the role's skills has further files. It comes with the skill, without `file_read`."""
    folders = {skill.name: skill.folder for skill in setup.skills(role) if skill.folder}
    if role.skill_folder:
        folders[f"hand:{setup.persona.id}"] = role.skill_folder
    if not folders:
        return []
    places = "\n".join(f"- {name}: {folder}" for name, folder in folders.items())
    description = (
        "Read a file that a skill's instructions or your Reference Knowledge refer to, or list a folder. "
        f"Such files are not in the workspace, but in the skill's folder:\n{places}"
    )
    schema = input_schema(
        "skill",
        "path",
        skill={"type": "string", "enum": list(folders)},
        path="Relative to the skill's folder.",
        offset=OFFSET,
    )
    return [PersonaTool("read_skill_file", description, schema, "read", partial(_read, folders), "Read {skill}/{path}")]


async def _read(folders: dict[str, Path], call: ToolInvocation) -> str:
    folder = real(folders[call.args["skill"]])
    path = real(folder / call.args["path"])
    if not path.is_relative_to(folder):
        raise ToolError("That path is outside the skill's folder.")
    if is_folder(path):
        return list_folder(path)
    return read_text_page(path, int(call.args.get("offset", 0)))
