"""Works on one ticket: it runs the agent and the checks, and returns a result."""
