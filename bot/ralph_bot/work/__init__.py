"""One ticket: prompt, agent, gates, result."""
