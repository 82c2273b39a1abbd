"""Health, metrics and the status page. It only looks, and shows no message text."""
