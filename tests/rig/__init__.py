"""What the tests drive Ralph with: the sandbox as people use it, and an agent that follows a script."""
