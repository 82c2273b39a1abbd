"""Gets a team started: `init`, `doctor` and `import`."""
