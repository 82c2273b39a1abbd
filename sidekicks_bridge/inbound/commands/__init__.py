"""Carries out the `!` commands. Each gives or raises what to answer, or None when its effect shows by itself."""
