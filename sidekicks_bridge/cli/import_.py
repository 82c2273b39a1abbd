"""`sidekicks-bridge import`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from sidekicks_bridge.cli.options import ConfigOption, load_or_exit


def import_(
    path: Path,
    /,
    *,
    config: ConfigOption = None,
    only: str | None = None,
    channel: str | None = None,
    workspace: str | None = None,
    registry: Path | None = None,
    model: str | None = None,
    base_url: str | None = None,
    yes: Annotated[bool, Parameter(name=["--yes", "-y"], negative=())] = False,
) -> None:
    """Add Shell:B or LibreFang agents to the configuration. It shows what it will write, and keeps your comments.

    Parameters
    ----------
    path
        A persona's file or folder, a registry, or assistant.
    only
        Which of a registry: ids or patterns such as 'code*', with commas between. Default: all.
    channel
        The channel that they are invited to. Default: the only one.
    workspace
        Where they work. Default: sidekicks-work, beside the Sidekicks file.
    registry
        The registry of a persona that lies outside it.
    model
        provider:name, in place of the model that each persona names.
    base_url
        An OpenAI-compatible endpoint for their model.
    yes
        Write without asking.
    """
    # Imported here, so that --help need not wait for them.
    from sidekicks_bridge.cli.terminal import exit_on_error, show
    from sidekicks_bridge.onboarding.importing.steps import import_personas
    from sidekicks_bridge.onboarding.prompter import TerminalPrompter

    loaded = load_or_exit(config)
    flags = {"only": only, "channel": channel, "workspace": workspace, "model": model, "base-url": base_url}
    with exit_on_error("Nothing was changed."):
        import_personas(
            path, registry, loaded, TerminalPrompter(flags | {"yes": "yes" if yes else None}, show, silent=yes)
        )
