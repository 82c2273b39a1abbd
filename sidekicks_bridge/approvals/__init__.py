"""Puts an agent's requests and questions to the thread, and takes the answers."""
