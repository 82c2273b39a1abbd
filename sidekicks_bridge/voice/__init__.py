"""Turns voice notes into text, with Whisper in a child process or through an OpenAI-style endpoint."""
