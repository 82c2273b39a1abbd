"""What a persona is composed with: providers, integrations, skills, plugins and Forge workflows."""
