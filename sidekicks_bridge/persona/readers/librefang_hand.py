"""Reads LibreFang's `HAND.toml`, with one `[agent]` or with several `[agents.<role>]`."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from sidekicks_bridge.config.problems import Key
from sidekicks_bridge.persona.definition import Persona, PersonaRole
from sidekicks_bridge.persona.parts.files import (
    LenientModel,
    Table,
    has_other_files,
    raise_problem,
    read_markdown,
    read_table,
    validate_as,
)
from sidekicks_bridge.persona.parts.librefang_hand import DashboardMetric, LibreFangRequirement, LibreFangSetting
from sidekicks_bridge.persona.parts.registry import PersonaRegistry
from sidekicks_bridge.persona.readers.agent import LibreFangAgentFile
from sidekicks_bridge.persona.readers.common import about_fields, emoji, folder_id, ignored_keys_note
from sidekicks_bridge.persona.readers.roles import RoleManifest, RoutingAliases, inherit, named_parts
from sidekicks_bridge.persona.tool_ids import map_tool_ids


class _HandRole(RoleManifest):
    coordinator: bool = False
    base: str = ""
    invoke_hint: str = ""


class _HandDashboard(LenientModel):
    metrics: list[DashboardMetric] = Field(default_factory=list)


class _HandMetadata(LenientModel):
    frequency: str = ""
    token_consumption: str = ""
    default_active: bool | None = None
    activation_warning: str = ""


class _HandFile(LenientModel):
    id: str = ""
    name: str = ""
    version: str = ""
    description: str = ""
    category: str = ""
    icon: str = ""
    tags: list[str] = Field(default_factory=list)
    tools: list[str] = Field(default_factory=list)
    mcp_servers: list[str] = Field(default_factory=list)
    skills: list[str] = Field(default_factory=list)
    allowed_plugins: list[str] = Field(default_factory=list)
    routing: RoutingAliases = RoutingAliases()
    requires: list[LibreFangRequirement] = Field(default_factory=list)
    settings: list[LibreFangSetting] = Field(default_factory=list)
    agent: _HandRole | None = None
    agents: dict[str, _HandRole] = Field(default_factory=dict)
    dashboard: _HandDashboard = _HandDashboard()
    metadata: _HandMetadata = _HandMetadata()


def read_hand(path: Path, data: Table, parts: PersonaRegistry) -> Persona:
    file = validate_as(_HandFile, data, path)
    name = file.id or folder_id(path)
    metadata = file.metadata
    members = file.agents or ({"main": file.agent} if file.agent else {})
    if not members:
        raise_problem(path, ("agent",), "is missing. Add [agent], or an [agents.<role>] for each role")
    bases = parts.bases()
    in_order = sorted(members, key=lambda role: not members[role].coordinator)
    roles = [_role(file, role, members[role], bases, path) for role in in_order]
    if len(roles) > 1 and roles[0].may_use("agent_send"):
        roles[0] = replace(roles[0], tools=roles[0].tools | {"agent_send"})
    unused = [note for member in members.values() for note in member.unused()]
    if metadata.frequency not in ("", "on-demand") or metadata.default_active:
        unused.append("metadata.frequency, metadata.default_active: it runs when it is addressed or scheduled")
    return Persona(
        name,
        "hand",
        path,
        file.name or name,
        roles,
        parts,
        description=file.description,
        icon=emoji(file.icon),
        aliases=file.routing.aliases,
        weak_aliases=file.routing.weak_aliases,
        about=about_fields(version=file.version, category=file.category, tags=file.tags)
        | about_fields(token_consumption=metadata.token_consumption, warning=metadata.activation_warning),
        requires=file.requires,
        settings=file.settings,
        metrics=file.dashboard.metrics,
        plugins=named_parts(file.allowed_plugins),
        missing=[
            f"the agent {member.base}, which the role {role} is based on, is not in the registry"
            for role, member in members.items()
            if member.base and member.base not in bases
        ],
        unused=[*dict.fromkeys(unused), *ignored_keys_note(file.unknown_keys())],
    )


def _role(hand: _HandFile, name: str, own: _HandRole, bases: dict[str, Path], path: Path) -> PersonaRole:
    base = bases.get(own.base)
    member = inherit(validate_as(LibreFangAgentFile, read_table(base), base), own) if base else own
    if not member.model.system_prompt.strip():
        key: Key = ("agents", name) if hand.agents else ("agent",)
        if own.base and not base:
            raise_problem(
                path, (*key, "base"), "names an agent that is not in the registry. Add it, or give --registry"
            )
        raise_problem(path, (*key, "system_prompt"), "is missing. Add it")
    shared = {
        "capabilities": member.capabilities.model_copy(update={"tools": hand.tools or member.capabilities.tools}),
        "mcp_servers": _narrowed(hand.mcp_servers, own.mcp_servers),
        "skills": _narrowed(hand.skills, own.skills),
    }
    role = member.model_copy(update=shared).role(name)
    if own.capabilities.tools:
        role = replace(role, tools=role.tools & map_tool_ids([*own.capabilities.tools, "agent_spawn"]))
    return _with_knowledge(replace(role, description=own.invoke_hint or role.description), path)


def _with_knowledge(role: PersonaRole, path: Path) -> PersonaRole:
    """Add the role's `SKILL.md` to its prompt, and let it read the other files of the hand's folder.

    Only a folder under `hands/` counts as the hand's own: a loose `HAND.toml` may lie in a home folder.
    """
    pages = (path.with_name(f"SKILL-{Path(role.name).name}.md"), path.with_name("SKILL.md"))
    page = next(filter(Path.is_file, pages), None)
    if page is None:
        return role
    role = replace(role, prompt=f"{role.prompt}\n\n## Reference Knowledge\n\n{read_markdown(page)[1]}")
    folder = path.parent
    if folder.parent.name == "hands" and has_other_files(folder, "HAND.toml", "SKILL.md", "SKILL-*.md"):
        return replace(role, skill_folder=folder)
    return role


def _narrowed(of_hand: list[str], of_role: list[str]) -> list[str]:
    """Return the names in both lists. An empty list does not narrow the other."""
    if of_hand and of_role:
        return [name for name in of_role if name in of_hand]
    return of_hand or of_role
