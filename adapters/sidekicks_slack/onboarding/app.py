"""The Slack app: how it is made, and whether two tokens are of one that can serve."""

import json
import re
from importlib.resources import files
from urllib.parse import quote

from ruamel.yaml import YAML

from sidekicks_bridge.chat.port import Refused
from sidekicks_slack.api import Json, SlackApi

BOT_TOKEN_PLACE = "the app's Install App page"
APP_TOKEN_PLACE = "Basic Information, App-Level Tokens, with the scope connections:write"


def manifest() -> Json:
    found: Json = YAML(typ="safe").load(files("sidekicks_slack").joinpath("manifest.yaml").read_text("utf-8"))
    return found


def creation_link() -> str:
    filled = quote(json.dumps(manifest(), separators=(",", ":")), safe="")
    return f"https://api.slack.com/apps?new_app=1&manifest_json={filled}"


async def try_app_token(api: SlackApi) -> bool:
    """Ask for a socket's address, and never connect to it: Slack would give that connection some of the events."""
    await api.write("apps.connections.open", {})
    return True


async def refuse_another_app(api: SlackApi, bot: str, app_token: str) -> None:
    """Raise if the two tokens are of different apps, since the bot would hear nothing.

    An app-level token usually names its app; one that does not is let through.
    """
    if named := re.match(r"xapp-\d+-(A[A-Z0-9]+)-", app_token):
        own = (await api.read("bots.info", bot=bot))["bot"].get("app_id", named[1])
        if own != named[1]:
            raise Refused(f"The app-level token is of the app {named[1]}, and the bot token of {own}.")
