"""Slack's steps of `init` and `doctor`."""
