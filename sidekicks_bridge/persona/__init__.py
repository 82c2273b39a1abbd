"""`sidekicks-agent`: serves a Shell:B or LibreFang persona over ACP. The bridge imports nothing under `agent`."""
