"""Agent processes, and the slots that limit them."""
