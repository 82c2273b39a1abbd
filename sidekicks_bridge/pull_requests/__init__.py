"""Takes a thread's work to a pull request with `!pr`, and looks after it until it is merged or closed."""
