"""Advice that more than one of `init`, `doctor` and `import` prints."""

SHELL_WARNING = "Whoever may approve a local agent's commands has the shell of the account that it runs under."
SHELL_FIX = "Admit only people whom you would give that shell, or keep the agent apart with runAs or a container."
RELOAD_HINT = "A running bridge takes this in after !reload or SIGHUP."
