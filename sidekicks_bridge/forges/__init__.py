"""Speaks to GitHub, GitLab, Gitea and Forgejo through one interface, `ForgeRepository`."""
