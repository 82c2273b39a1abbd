"""Chooses, shows, asks, and writes both files or neither."""

from pathlib import Path

from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.paths import real
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.onboarding import advice, personas
from sidekicks_bridge.onboarding.changes import DEFAULT_WORKSPACE, changing
from sidekicks_bridge.onboarding.importing import entries
from sidekicks_bridge.onboarding.importing.choice import choose_channel, choose_personas
from sidekicks_bridge.onboarding.importing.edits import Edit
from sidekicks_bridge.onboarding.terminal import CannotGoOn, Terminal, folder_at, one_of
from sidekicks_bridge.onboarding.writing import from_folder
from sidekicks_bridge.persona.readers import Persona


def import_personas(path: Path, registry: Path | None, config: Config, person: Terminal) -> None:
    plan = _Plan(config, person)
    for persona in choose_personas(path, registry, person):
        plan.take(persona, named_registry=registry is not None)
    plan.invite()
    if not (edits := plan.edits()):
        person.say("There is nothing to add.")
        return
    for edit in edits:
        person.say("\n".join(edit.shown()))
    if plan.passed:
        person.say(f"Through passEnv they get your {', '.join(sorted(plan.passed))}.")
    if not person.ask("yes", "Write this? (y/n)", _is_yes):
        person.say("Nothing was changed.")
        return
    with changing() as changes:
        if plan.new:
            changes.folder(plan.workspace)
        for edit in edits:  # The Sidekicks file is first, since it is valid with the other as that was.
            if edit.path.read_bytes() != edit.original:
                raise CannotGoOn(f"{edit.path} was changed meanwhile, so nothing is written. Import again.")
            changes.replace(edit.path, edit.content)
        load(config.path)
    person.say(f"Written. `sidekicks-bridge doctor` tries the agents. {advice.RELOAD}")
    if not personas.can_run():
        person.say(personas.NO_EXTRA)


class _Plan:
    def __init__(self, config: Config, person: Terminal) -> None:
        self.new: dict[str, dict[str, object]] = {}
        self.passed: set[str] = set()
        self._config = config
        self._person = person
        self._bridge, self._sidekicks = Edit(config.files[0]), Edit(config.files[1])
        self._settings: dict[str, object] = {}
        self._there: list[str] = []
        found = {name: personas.persona_of(agent) for name, agent in config.agents.items()}
        self._served = {real(pair[0].path): name for name, pair in found.items() if pair}
        # Paths in a file start from its folder as it is named, which a link to the file does not change.
        self._folder = real((config.path.parent / Path(config.bridge.sidekicks).expanduser()).parent)
        given = person.given("workspace") is not None
        self.workspace = person.ask("workspace", "", folder_at) if given else self._folder / DEFAULT_WORKSPACE

    def take(self, persona: Persona, *, named_registry: bool) -> None:
        if name := self._served.get(real(persona.path)):
            self._person.say(f"{persona.id} is there already, as @{name}.")
            self._there.append(name)
            return
        name, given = entries.name_for(persona, {*self._config.agents, *self.new}), self._person.given
        served = personas.Served(
            persona.path, persona.registry if named_registry else None, given("model"), given("base-url")
        )
        workspace = from_folder(self.workspace, self._folder)
        self.new[name] = entries.definition(persona, name, personas.program(), served.args(), workspace)
        try:
            wanted = served.variables(persona, self._config.environment)
        except ValueError as error:
            raise CannotGoOn(str(error)) from None
        variables = [variable for variable in wanted if self._may_have(name, variable)]
        if settings := entries.settings(persona, variables):
            self._settings[name] = settings
        self.passed.update(variables)

    def invite(self) -> None:
        """One that is there already may have been taken out on purpose, so only --channel invites it again."""
        names = [*self.new, *(self._there if self._person.given("channel") is not None else ())]
        if names and (channel := choose_channel(self._config, self._person)):
            missing: list[object] = [name for name in names if name not in self._config.channels[channel].agents]
            self._sidekicks.add(("channels", list(self._config.channels).index(channel), "agents"), missing)
        elif names:
            self._person.say("There is no channel to invite them to. Add one to the Sidekicks file.")

    def edits(self) -> list[Edit]:
        self._sidekicks.add(("agents",), list(self.new.values()))
        self._bridge.add(("agents",), self._settings)
        return [edit for edit in (self._sidekicks, self._bridge) if edit.changes]

    def _may_have(self, name: str, variable: str) -> bool:
        if self._config.environment.get(variable) in self._config.secrets:
            self._person.say(f"@{name} asks for {variable}, which is the bridge's own secret, and does not get it.")
            return False
        return True


def _is_yes(answer: str) -> bool:
    return one_of(("y", "yes", "n", "no"), answer).startswith("y")
