"""Which events reach the app, and in what wrapping."""

from tests.support.slack.access import FAMILY
from tests.support.slack.workspace import APP, BOT_USER, TEAM, new_id


class Events:
    def __init__(self, fake):
        self._fake = fake
        self._mention_first = False

    def announce(self, channel, event):
        if BOT_USER not in channel.members or not self._subscribed(channel, event):
            return
        # A reaction names its channel only within its item.
        events = [event if "item" in event else event | {"channel": channel.id, "channel_type": channel.kind}]
        if self._also_a_mention(channel, event):
            self._mention_first = not self._mention_first
            events.insert(0 if self._mention_first else 1, event | {"type": "app_mention", "channel": channel.id})
        for each in events:
            self._fake.push(self._wrap(channel, each))

    def _subscribed(self, channel, event):
        if event["type"] == "reaction_added" and "reactions:read" not in self._fake.scopes:
            return False
        if event["type"] != "message":
            return event["type"] in self._fake.subscriptions
        family = FAMILY[channel.kind]
        return f"message.{family}" in self._fake.subscriptions and f"{family}:history" in self._fake.scopes

    def _also_a_mention(self, channel, event):
        """Documented: never in a direct message."""
        wanted = self._fake.deliver_twice or "app_mention" in self._fake.subscriptions
        mention = f"<@{BOT_USER}>" in event.get("text", "") and event.get("subtype") != "channel_join"
        return wanted and mention and channel.kind != "im"

    def _wrap(self, channel, event):
        installed = {"enterprise_id": None, "team_id": TEAM, "user_id": BOT_USER, "is_bot": True}
        return {
            "type": "event_callback",
            "team_id": TEAM,
            "context_team_id": TEAM,
            "api_app_id": APP,
            "event": event,
            "event_id": new_id("Ev"),
            "event_time": int(self._fake.now()),
            "authorizations": [installed | {"is_enterprise_install": False}],
            "is_ext_shared_channel": channel.shared,
        }
