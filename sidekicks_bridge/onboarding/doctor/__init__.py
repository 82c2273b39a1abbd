"""Tries a configuration against the real platforms and agents."""
