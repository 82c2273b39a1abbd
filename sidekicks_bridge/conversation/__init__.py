"""What happens in a thread: turns, prompts, approvals and commands."""
