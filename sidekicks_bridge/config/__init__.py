"""`sidekicks.yaml` and `bridge.yaml`, as models."""
