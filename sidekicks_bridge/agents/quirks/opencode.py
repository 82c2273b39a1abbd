"""The permission rules that make OpenCode ask, which has no mode for it. One set serves versions 1 and 2.

It obeys the last rule that matches, and an agent's rules come after the general ones. In version 1, a rule that has
the name of an earlier one takes that one's place in the order. So the bridge's rules have names that end in `**`,
which match the same tools, and a file that uses such a name is refused.
"""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sidekicks_bridge.agents.errors import UnsafeSettingsFile
from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.settings_files import json_object, read_settings_files
from sidekicks_bridge.agents.updates import Json, objects
from sidekicks_bridge.config.mcp import CHAT_SERVER, CHAT_TOOLS

_RULES = "OPENCODE_PERMISSION"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_AGENTS = ("build", "plan")
_MARK = "**"

_GLOBAL = '"${XDG_CONFIG_HOME:-$HOME/.config}"/opencode'
_EXTRA = '"${OPENCODE_CONFIG_DIR:-/dev/null}"'
_HOME_FOLDERS = (_GLOBAL, '"$HOME"/.opencode', _EXTRA)
_NAMES = ("opencode.json", "opencode.jsonc")
_IN_HOME = (
    f"{_GLOBAL}/config.json",
    *(f"{folder}/{name}" for folder in _HOME_FOLDERS for name in _NAMES),
    '"$OPENCODE_CONFIG"',
)
_IN_PROJECT = (*_NAMES, *(f".opencode/{name}" for name in _NAMES))
_DEFINITIONS = tuple(f"{kind}{s}/{name}.md" for kind in ("agent", "mode") for s in ("", "s") for name in _AGENTS)
_CODE = tuple(
    f"{folder}/{glob}"
    for folder in ("tool", "tools", "plugin", "plugins")
    for glob in ("*.[jt]s", ".*.[jt]s", "*/*", ".[!.]*/*")
)

_HARMLESS = ("read", "glob", "grep", "list", "lsp", "skill", "question", "todoread", "todowrite", "todo")
# A subagent's request never reaches the ACP client, so its turn would hang.
_SUBAGENTS = ("task", "subagent")
_RENAMED = {"bash": "shell", "shell": "bash"}
_SKILL_FOLDERS = (".config/opencode/skill", ".config/opencode/skills", ".claude/skills", ".agents/skills")

Rule = tuple[str, str, str]
"""A pattern for the tool, a pattern for what it is used on, and `allow`, `ask` or `deny`."""


class OpenCodeQuirks(AgentQuirks):
    """Makes OpenCode ask by rules in its variables, and puts a password on the port that it opens."""

    marks_mcp_calls = True
    shares_mcp_servers = True
    # It gives `search` to the tools of one MCP server too. Its own do not ask.
    kinds_inside = (AgentQuirks.kinds_inside | {"fetch"}) - {"search"}

    @staticmethod
    def find_bypass(variables: Mapping[str, str]) -> str | None:
        """Return a variable that allows all use of a tool, or that is not plain JSON and so cannot be added to."""
        for name in filter(variables.get, (_RULES, _CONFIG)):
            try:
                json.loads(variables[name])
            except ValueError:
                return name
            for agent in _AGENTS:
                rules = list(_rules_in_variables({name: variables[name]}, agent))
                if any(_action_for_all(rules, tool) == "allow" for tool in ("bash", "edit", "webfetch")):
                    return name
        return None

    def tool_listing_delay(self, version: str) -> float:
        return 0 if version.startswith("1.") else 0.3

    async def process_variables(self, cwd: Path) -> dict[str, str]:
        variables = {"OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(24)}
        if "OPENCODE_PASSWORD" in self.runtime.variables:  # Version 2 prefers it.
            variables["OPENCODE_PASSWORD"] = variables["OPENCODE_SERVER_PASSWORD"]
        if self.must_ask:
            variables[_CONFIG] = json.dumps(self._asking_config(await self._safe_configs(cwd)))
        if self.ignores_own_rules:  # Else version 2 loads a plugin as soon as it is written.
            variables |= dict.fromkeys(("OPENCODE_DISABLE_FILEWATCHER", "OPENCODE_FILEWATCHER_DISABLE"), "1")
        return variables

    def terminal_command(self, program: Sequence[str], session: str, top: Path) -> list[str] | None:
        return [*program, "--session", session]

    async def session_params(self, cwd: Path, extra_folders: Sequence[Path]) -> Json:
        if self.must_ask:
            await self._safe_configs(cwd)
        return {}

    async def _safe_configs(self, cwd: Path) -> list[Json]:
        """Return what its configuration files hold. Refuse a file that would let it act without asking.

        Under confinement that includes plugins and tools, whose code runs as it is loaded, even with `--pure`.
        """
        globs = [*_DEFINITIONS, *(_CODE if self.ignores_own_rules else ())]
        in_home = [*_IN_HOME, *(f"{folder}/{glob}" for folder in _HOME_FOLDERS for glob in globs)]
        in_project = [*_IN_PROJECT, *(f".opencode/{glob}" for glob in globs)]
        configs = []
        for path, text in (await read_settings_files(self.runtime, cwd, in_home, in_project)).items():
            is_code = Path(path).name not in _NAMES and any(map(Path(path).match, _CODE))
            config = _front_matter(text, Path(path).stem) if path.endswith(".md") else json_object(text)
            names_plugins = config.get("plugin") or config.get("plugins")
            if _displaces_rules(config) or (self.ignores_own_rules and (is_code or names_plugins)):
                raise UnsafeSettingsFile(path, "OpenCode")
            configs.append(config)
        return configs

    def _asking_config(self, files: Sequence[Json]) -> Json:
        """Return the operator's configuration, with the rules that make both of OpenCode's agents ask."""
        variables = self.runtime.variables
        config = json_object(variables.get(_CONFIG))
        modes = json_object(config.get("mode"))  # `mode` is merged over `agent`, so it has the last word.
        for agent in _AGENTS:
            rules = list(self._base_rules())
            rules += _restrictions([rule for file in files for rule in _rules_in(file, agent)])
            rules += _narrowed(list(_rules_in_variables(variables, agent)))
            rules += [(tool, "*", "deny") for tool in _SUBAGENTS]
            if agent == "plan":
                rules.append(("edit", "*", "deny"))
            modes[agent] = json_object(modes.get(agent)) | {"permission": _outranking(rules)}
        # Any other agent has rules of its own.
        first = config.get("default_agent") if config.get("default_agent") in _AGENTS else "build"
        return config | {"mode": modes, "default_agent": first}

    def _base_rules(self) -> Iterator[Rule]:
        """Yield rules that ask for everything but reading. So they cover any MCP server, and a tool that is renamed."""
        yield "*", "*", "ask"
        yield from ((tool, "*", "allow") for tool in _HARMLESS)
        if self.settings.has_chat_tools:  # A request of version 2 does not say which MCP tool it is for.
            yield from ((f"{CHAT_SERVER}_{tool}", "*", "allow") for tool in CHAT_TOOLS)
        yield from (("read", "*.env", "ask"), ("read", "*.env.*", "ask"), ("read", "*.env.example", "allow"))
        variables = self.runtime.variables
        home = variables.get("HOME", "~")
        folders = [f"{home}/{folder}" for folder in (*_SKILL_FOLDERS, ".local/share/opencode/tool-output")]
        if files := variables.get("SIDEKICKS_FILES"):
            folders.append(files)
        yield from (("external_directory", f"{folder}/*", "allow") for folder in folders)
        if self.is_network_closed:
            yield "external_directory", "*", "allow"


def _front_matter(text: str, agent: str) -> Json:
    """Return an agent's definition in Markdown as the configuration that it stands for."""
    header = text.partition("\n---")[0] if text.startswith("---") else ""
    try:
        definition = YAML(typ="safe").load(header)
    except (YAMLError, ValueError, RecursionError):  # OpenCode is more lenient, so it may still find rules there.
        definition = {"permission": {_MARK: "ask"}} if "permission" in header else {}
    return {"agent": {agent: definition}}


def _displaces_rules(config: Json) -> bool:
    """Say whether a rule may have the name of one of the bridge's. OpenCode fills in `{env:NAME}` first."""
    names = (tool for agent in _AGENTS for tool, _, _ in _rules_in(config, agent))
    return any(name.endswith(_MARK) or "{" in name for name in names)


def _outranking(rules: Sequence[Rule]) -> Json:
    """Write rules as OpenCode's object, in their order. A tool that comes up again gets a name with one more star."""
    written: Json = {}
    last_tool = name = ""
    for tool, pattern, action in rules:
        if tool != last_tool:
            last_tool = tool
            name = tool + _MARK
            while name in written:
                name += "*"
            written[name] = {}
        written[name].pop(pattern, None)
        written[name][pattern] = action
    return written


def _restrictions(rules: Sequence[Rule]) -> Iterator[Rule]:
    """Yield a file's rules so that they deny what they denied, and allow nothing that the bridge would ask for."""
    has_denied = False
    for tool, pattern, action in rules:
        has_denied = has_denied or action == "deny"
        if action != "allow":
            yield tool, pattern, action
        elif tool in _HARMLESS:
            yield tool, pattern, "allow"
        elif has_denied:  # It may be an exception to what was denied.
            yield tool, pattern, "ask"


def _narrowed(rules: Sequence[Rule]) -> Iterator[Rule]:
    """Yield the rules of the operator's variables, which may allow single commands, but not all use of a tool."""
    for tool, pattern, action in rules:
        allows_all = (pattern, action) == ("*", "allow") and tool not in (*_HARMLESS, "external_directory")
        yield tool, pattern, "ask" if allows_all else action


def _action_for_all(rules: Sequence[Rule], tool: str) -> str | None:
    """Return what the rules say of any use of a tool."""
    matching = [action for name, pattern, action in rules if pattern == "*" and fnmatchcase(tool, name)]
    return matching[-1] if matching else None


def _rules_in_variables(variables: Mapping[str, str], agent: str) -> Iterator[Rule]:
    config = json_object(variables.get(_CONFIG))
    general = _permission(config) | json_object(variables.get(_RULES))
    return _rules_in(config | {"permission": general}, agent)


def _rules_in(config: Json, agent: str) -> Iterator[Rule]:
    """Yield a configuration's rules for an agent, the strongest last, under the tool's name in both versions."""
    of_agent = [json_object(json_object(config.get(key)).get(agent)) for key in ("agent", "mode", "agents")]
    for holder in (config, *of_agent):
        for tool, pattern, action in _written_rules(holder):
            if action in ("allow", "ask", "deny"):
                yield tool, pattern, action
                if tool in _RENAMED:
                    yield _RENAMED[tool], pattern, action


def _written_rules(holder: Json) -> Iterator[Rule]:
    for tool, is_on in json_object(holder.get("tools")).items():
        if not is_on:
            yield "edit" if tool in ("write", "patch") else tool, "*", "deny"
    for tool, rule in _permission(holder).items():
        patterns = rule if isinstance(rule, dict) else {"*": rule}
        yield from ((str(tool), str(pattern), str(action)) for pattern, action in patterns.items())
    for rule in objects(holder.get("permissions")):  # The form of version 2.
        yield str(rule.get("action")), str(rule.get("resource")), str(rule.get("effect"))


def _permission(holder: Json) -> Json:
    rules = holder.get("permission")
    return {"*": rules} if isinstance(rules, str) else json_object(rules)
