"""Stands between a confined agent and its model: it holds the key, and counts and limits what is spent."""
