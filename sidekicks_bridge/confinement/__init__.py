"""Limits what a program can reach: its files, other processes, and local sockets."""
