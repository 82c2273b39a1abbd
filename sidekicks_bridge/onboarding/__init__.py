"""The commands that get a team started: `init`, `doctor` and `import`."""
