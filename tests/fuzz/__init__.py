"""Fuzzes the bridge's own parsers: `python -m tests.fuzz [SECONDS] [TARGET ...]`. What it finds becomes a test."""
