"""The rights that a token needs, in the words of each forge's own settings page."""

from sidekicks_bridge.config.forges import ForgeType

NEEDED_RIGHTS: dict[ForgeType, str] = {
    "github": "write access to Contents and Pull requests, and read access to Actions and Commit statuses",
    "gitlab": "the scope api and the role Developer",
    "gitea": "the scope write:repository",
    "forgejo": "the scope write:repository",
}
