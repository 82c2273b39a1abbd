"""The Slack adapter of Sidekicks Bridge."""

from sidekicks_bridge.config.platforms import Platform
from sidekicks_slack.settings import SlackSettings

PLATFORM = Platform(
    settings=SlackSettings,
    adapter="sidekicks_slack.adapter:SlackAdapter",
    interview="sidekicks_slack.onboarding.interview:interview",
    checkup="sidekicks_slack.onboarding.checkup:SlackCheckup",
)
