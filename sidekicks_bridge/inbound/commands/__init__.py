"""The `!` commands. Each file has one class, whose `handlers` maps verbs to its methods."""
