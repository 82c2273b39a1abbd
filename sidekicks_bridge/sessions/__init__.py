"""Opens and resumes the ACP session that a thread has with an agent, and keeps it in a mode that asks."""
