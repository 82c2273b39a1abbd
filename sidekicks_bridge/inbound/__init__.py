"""Handles events from a platform: messages to agents, commands, clicks and reactions."""
