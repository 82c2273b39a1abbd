"""What goes into the HOME of a confined agent: its settings, its login and its conversations."""
