"""Runs git. This is the only package that imports GitPython."""
