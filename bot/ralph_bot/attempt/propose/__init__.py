"""The propose stage: it builds the prompt, runs the agent and returns a Proposal."""
