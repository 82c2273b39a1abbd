"""Wiring: builds the parts of the running bridge, starts them, and takes them down in order."""
