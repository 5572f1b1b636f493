"""Shows a local run in a terminal or a log."""
