"""The steps of `import`: choose personas, show the additions, ask, and write both files or neither."""

from pathlib import Path

from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.paths import real
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.onboarding import advice, personas
from sidekicks_bridge.onboarding.file_transaction import DEFAULT_WORKSPACE, file_transaction
from sidekicks_bridge.onboarding.importing import entries
from sidekicks_bridge.onboarding.importing.edits import ConfigFileEdit
from sidekicks_bridge.onboarding.importing.selection import choose_channel, choose_personas
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of, parse_folder
from sidekicks_bridge.onboarding.yaml_writer import path_from_folder
from sidekicks_bridge.persona.readers import Persona


def import_personas(path: Path, registry: Path | None, config: Config, prompter: TerminalPrompter) -> None:
    plan = _ImportPlan(config, prompter)
    for persona in choose_personas(path, registry, prompter):
        plan.add_persona(persona, named_registry=registry is not None)
    plan.invite()
    edits = plan.edits()
    if not edits:
        prompter.say("There is nothing to add.")
        return
    for edit in edits:
        prompter.say("\n".join(edit.preview()))
    if plan.passed_variables:
        prompter.say(f"Through passEnv they get your {', '.join(sorted(plan.passed_variables))}.")
    if not prompter.ask("yes", "Write this? (y/n)", _is_yes):
        prompter.say("Nothing was changed.")
        return
    with file_transaction() as transaction:
        if plan.new_agents:
            transaction.make_folder(plan.workspace)
        for edit in edits:  # The Sidekicks file goes first: it is valid with the old bridge.yaml too.
            if edit.path.read_bytes() != edit.original:
                raise OnboardingError(f"{edit.path} was changed meanwhile, so nothing is written. Import again.")
            transaction.replace(edit.path, edit.content)
        load(config.path)
    prompter.say(f"Written. `sidekicks-bridge doctor` tries the agents. {advice.RELOAD_HINT}")
    if not personas.extra_is_installed():
        prompter.say(personas.EXTRA_MISSING)


class _ImportPlan:
    """Collects what `import` will add to the two files."""

    def __init__(self, config: Config, prompter: TerminalPrompter) -> None:
        self.new_agents: dict[str, dict[str, object]] = {}
        self.passed_variables: set[str] = set()
        self._config = config
        self._prompter = prompter
        self._bridge = ConfigFileEdit(config.files[0])
        self._sidekicks = ConfigFileEdit(config.files[1])
        self._settings: dict[str, object] = {}
        self._already_added: list[str] = []
        found = {name: personas.persona_of(agent) for name, agent in config.agents.items()}
        self._names_by_path = {real(pair[0].path): name for name, pair in found.items() if pair}
        # Paths in a file start from its folder as it is named, which a link to the file does not change.
        self._folder = real((config.path.parent / Path(config.bridge.sidekicks).expanduser()).parent)
        given = prompter.given("workspace") is not None
        self.workspace = prompter.ask("workspace", "", parse_folder) if given else self._folder / DEFAULT_WORKSPACE

    def add_persona(self, persona: Persona, *, named_registry: bool) -> None:
        if name := self._names_by_path.get(real(persona.path)):
            self._prompter.say(f"{persona.id} is there already, as @{name}.")
            self._already_added.append(name)
            return
        name = entries.name_for(persona, {*self._config.agents, *self.new_agents})
        given = self._prompter.given
        arguments = personas.PersonaArguments(
            persona.path, persona.registry if named_registry else None, given("model"), given("base-url")
        )
        workspace = path_from_folder(self.workspace, self._folder)
        self.new_agents[name] = entries.sidekicks_entry(
            persona, name, personas.program_path(), arguments.args(), workspace
        )
        try:
            wanted = arguments.variables(persona, self._config.environment)
        except ValueError as error:
            raise OnboardingError(str(error)) from None
        variables = [variable for variable in wanted if self._may_receive(name, variable)]
        if settings := entries.bridge_entry(persona, variables):
            self._settings[name] = settings
        self.passed_variables.update(variables)

    def invite(self) -> None:
        """Add the new agents to a channel.

        An agent that was imported before may have been removed on purpose, so only --channel invites it again.
        """
        names = list(self.new_agents)
        if self._prompter.given("channel") is not None:
            names += self._already_added
        if not names:
            return
        channel = choose_channel(self._config, self._prompter)
        if not channel:
            self._prompter.say("There is no channel to invite them to. Add one to the Sidekicks file.")
            return
        missing: list[object] = [name for name in names if name not in self._config.channels[channel].agents]
        self._sidekicks.add(("channels", list(self._config.channels).index(channel), "agents"), missing)

    def edits(self) -> list[ConfigFileEdit]:
        self._sidekicks.add(("agents",), list(self.new_agents.values()))
        self._bridge.add(("agents",), self._settings)
        return [edit for edit in (self._sidekicks, self._bridge) if edit.has_changes]

    def _may_receive(self, name: str, variable: str) -> bool:
        if self._config.environment.get(variable) in self._config.secrets:
            self._prompter.say(f"@{name} asks for {variable}, which is the bridge's own secret, and does not get it.")
            return False
        return True


def _is_yes(answer: str) -> bool:
    return one_of(("y", "yes", "n", "no"), answer).startswith("y")
