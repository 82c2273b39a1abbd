"""The ACP client and the catalog of known agents."""
