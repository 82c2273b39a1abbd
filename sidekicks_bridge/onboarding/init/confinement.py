"""Tells the person who runs `init` whether agents can be confined, and offers the logins that confined agents need."""

import os

import anyio
import structlog

from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.confinement.backends import ConfinementUnavailable, choose_backend
from sidekicks_bridge.homes.login_status import agents_without_login
from sidekicks_bridge.homes.logins import login_advice
from sidekicks_bridge.homes.signin import LoginFailed, LoginRefused, sign_in
from sidekicks_bridge.network.trial import NetworkNotClosed, prove_network_closes
from sidekicks_bridge.onboarding.prompter import TerminalPrompter, one_of
from sidekicks_bridge.runtimes.local import LocalRuntime


def announce_confinement(prompter: TerminalPrompter) -> bool:
    """Try the backends, before the person has spent time on questions. Return whether the network can be closed."""
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # The trial's proxy would log its refusal.
    here = LocalRuntime(os.environ, {})
    try:
        backend = anyio.run(choose_backend, here)
    except ConfinementUnavailable as error:
        prompter.say(f"Warning: until this is fixed, the bridge will refuse to run agents on this machine.\n{error}\n")
        return False
    prompter.say(f"Agents will be confined by {backend.name}: each sees its room's work, and not your home or secrets.")
    try:
        anyio.run(prove_network_closes, here, backend)
    except NetworkNotClosed as error:
        prompter.say(f"They will ask before each command and edit. {error.problem}\n")
        return False
    prompter.say("In a git repository they will work without asking, and ask only to reach a host.\n")
    return True


def offer_logins(config: Config, prompter: TerminalPrompter) -> list[str]:
    """In a terminal, offer to sign in each agent that has no key. Return those that are still without a login."""
    if prompter.interactive:
        try:
            for name in agents_without_login(config):
                _offer_login(config, name, prompter)
        except (KeyboardInterrupt, EOFError):  # The files are written by now, and stay.
            prompter.say("")
    return agents_without_login(config)


def _offer_login(config: Config, name: str, prompter: TerminalPrompter) -> None:
    prompter.say(f"\n@{name} has no API key in your environment, and a confined agent does not get your own login.")
    # Without a login of the operator's, it may well use a local model, or a key in its own settings.
    default = "yes" if login_advice(config, name) else "no"
    if prompter.ask("login", "Sign it in now", _is_yes, default):
        try:
            sign_in(config, name, (), prompter.say)
            prompter.say(f"@{name} is signed in.")
        except (LoginFailed, LoginRefused, OSError) as error:
            prompter.say(f"@{name} is not signed in: {error}")


def _is_yes(answer: str) -> bool:
    whole_word = {"y": "yes", "n": "no"}.get(answer.lower(), answer)
    return one_of(("yes", "no"), whole_word) == "yes"
