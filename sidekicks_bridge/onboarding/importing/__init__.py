"""Adds personas to a configuration."""
