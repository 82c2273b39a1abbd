"""Prompts that are sent at set times: the schedules of `bridge.yaml`, and what people set up in the chat."""
