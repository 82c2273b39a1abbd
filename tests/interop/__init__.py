"""Real agents against a scripted model, with no network but loopback."""
