"""What Ralph writes for people and for agents, the commands that it reads, and the escaping of both."""
