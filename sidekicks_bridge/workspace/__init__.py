"""Git worktrees for threads, and the folders through which files reach and leave an agent."""
