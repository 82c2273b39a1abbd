"""Pure rules: who may speak, who is addressed, which command."""
