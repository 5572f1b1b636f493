"""`ralph eval`: replays past changes, to compare Ralph with the same agent called once."""
