"""Starts the processes that run the agent or the repository's code."""
