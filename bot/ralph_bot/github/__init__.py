"""Calls GitHub's API. This is the only package that imports PyGithub."""
