"""A private Synapse and an ordinary client, for the demo and the tests."""
