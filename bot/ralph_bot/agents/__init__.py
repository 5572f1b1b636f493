"""Coding agents: one adapter a file, behind one Protocol."""
