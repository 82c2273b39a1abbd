"""The only way out of a confined agent's network: a proxy for hosts, and one that holds the model's API key."""
