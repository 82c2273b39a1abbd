"""A turn is one prompt and its reply. This package queues turns, runs them and writes their replies."""
