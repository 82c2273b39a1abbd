"""Keeps rooms apart: each has its own process, HOME, inbox and checkout, and its agents can reach nothing else."""
