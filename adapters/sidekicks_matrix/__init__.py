"""The Matrix adapter of Sidekicks Bridge."""

from sidekicks_bridge.config.platforms import Platform
from sidekicks_matrix.settings import MatrixSettings

PLATFORM = Platform(
    settings=MatrixSettings,
    adapter="sidekicks_matrix.adapter:MatrixAdapter",
    demo="sidekicks_matrix.demo.chat:private_chat",
    reset_identity="sidekicks_matrix.adapter:MatrixAdapter.reset_identity",
    registration="sidekicks_matrix.appservice.registration:registration",
    interview="sidekicks_matrix.onboarding.interview:interview",
    checkup="sidekicks_matrix.onboarding.checkup:MatrixCheckup",
)
