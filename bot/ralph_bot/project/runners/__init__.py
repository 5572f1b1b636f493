"""Runs a command, and finds out which tests it ran and how each one ended."""
