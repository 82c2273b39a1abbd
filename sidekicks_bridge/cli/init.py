"""`sidekicks-bridge init`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def init(
    *,
    config: Annotated[Path, Parameter(name=["--config", "-c"])] = Path("bridge.yaml"),
    sidekicks: Path | None = None,
    agent: str | None = None,
    model: str | None = None,
    workspace: str | None = None,
    channel: str | None = None,
    private_dir: str | None = None,
    platform: str | None = None,
    server: str | None = None,
    appservice: str | None = None,
    bot: str | None = None,
    admin: str | None = None,
    users: str | None = None,
    room: str | None = None,
    forge: str | None = None,
    forge_url: str | None = None,
) -> None:
    """Find agents, ask for the chat platform, and write the configuration. It overwrites nothing.

    Parameters
    ----------
    config
        The bridge.yaml to write.
    sidekicks
        A Sidekicks file to use as it is. Default: the one beside bridge.yaml, if there is one.
    agent
        Ids of installed agents, or assistant, with commas between. Default: the best that is installed.
    model
        The assistant's, as provider:name.
    workspace
        Where agents work. Default: the git repository that you are in, else a new folder.
    channel
        The Sidekicks channel that the room is bound to.
    private_dir
        A folder for secrets and state, outside every workspace. Default: your config and state folders.
    platform
        matrix or slack. Secrets are asked for without echo, or read from SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or from
        MATRIX_ACCESS_TOKEN or MATRIX_PASSWORD.
    server
        The URL of the Matrix homeserver, or another than slack.com for Slack's Web API.
    appservice
        yes, if you can install a file on the Matrix homeserver: each agent then gets an account. Default: no.
    bot
        The id of the bot's Matrix account.
    admin
        Your own id on the platform.
    users
        Who else may use the agents, with commas between. Default: nobody.
    room
        A Matrix room's alias or id, or a Slack channel's name or id.
    forge
        github, gitlab, gitea or forgejo: where the workspace's origin is, for !pr. Its token is asked for, or read from
        FORGE_TOKEN. Default: none.
    forge_url
        Its web address. Default: the origin's host.
    """
    # Imported here, so that --help need not wait for them.
    from sidekicks_bridge.cli.terminal import exit_on_error, show
    from sidekicks_bridge.onboarding.init.steps import run_init
    from sidekicks_bridge.onboarding.prompter import TerminalPrompter

    flags = {"agent": agent, "model": model, "workspace": workspace, "channel": channel, "private-dir": private_dir}
    flags |= {"platform": platform, "server": server, "bot": bot, "admin": admin, "users": users, "room": room}
    flags |= {"forge": forge, "forge-url": forge_url, "appservice": appservice}
    with exit_on_error("Nothing was written."):
        run_init(config, sidekicks, TerminalPrompter(flags, show))
