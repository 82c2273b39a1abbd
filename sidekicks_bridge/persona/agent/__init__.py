"""The ACP agent. Only this package imports the model and MCP SDKs."""
