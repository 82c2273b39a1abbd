"""A strict fake of Slack, on loopback.

Comments say where a rule comes from: "documented" by Slack, "reported" by its users, or "assumed". None was checked
against real Slack. Where the truth is unknown, the fake takes the reading that is harder on a client.
"""

from tests.support.slack.fake import FakeSlack
from tests.support.slack.team import SlackTeam

__all__ = ["FakeSlack", "SlackTeam"]
