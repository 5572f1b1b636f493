"""The work tree in which the agent and the gates run."""
