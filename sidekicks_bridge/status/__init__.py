"""Health, metrics and the status page. They change nothing, and show no message text."""
