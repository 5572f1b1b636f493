"""Parses `/ralph` commands."""
