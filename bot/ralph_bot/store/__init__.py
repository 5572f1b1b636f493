"""Loads, migrates and saves state, in a git ref or in a local file."""
