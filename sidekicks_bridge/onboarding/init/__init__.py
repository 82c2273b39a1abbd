"""Writes a first configuration."""
