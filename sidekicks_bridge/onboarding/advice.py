"""Advice that more than one of `init`, `doctor` and `import` prints."""

SHELL_WARNING = "Whoever may approve its commands has the shell of the account that it runs under."
RELOAD_HINT = "A running bridge takes this in after !reload or SIGHUP."
