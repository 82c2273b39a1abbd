"""Turns that start by themselves: under a message from a named sender, or on a webhook."""
