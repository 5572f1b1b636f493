"""Builds the agent's prompts."""
