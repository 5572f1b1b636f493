"""Runs the loop in a local checkout, with a work tree and a terminal in place of GitHub."""
