"""Sidekicks Bridge: mention ACP agents in team chat."""
