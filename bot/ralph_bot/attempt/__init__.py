"""One attempt at a step: preparing a tree, running the agent, verifying its work and publishing the result."""
