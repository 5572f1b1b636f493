"""Runs processes under bubblewrap, with few files and no network but an allowlist."""
