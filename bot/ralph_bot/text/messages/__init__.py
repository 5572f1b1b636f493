"""Writes the comments, the pull request's body and the commit messages."""
