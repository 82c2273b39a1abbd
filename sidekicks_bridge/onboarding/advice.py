"""What more than one command says."""

SHELL = "Whoever may approve a local agent's commands has the shell of the account that it runs under."
SHELL_MEND = "Admit only people whom you would give that shell, or keep the agent apart with runAs or a container."
RELOAD = "A running bridge takes this in after !reload or SIGHUP."
