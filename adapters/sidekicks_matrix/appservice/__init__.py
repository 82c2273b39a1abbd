"""The application service, through which each agent has an account of its own."""
