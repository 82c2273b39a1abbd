"""Rooms' checkouts, threads' worktrees, and the folders through which files reach and leave an agent."""
