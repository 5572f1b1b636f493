"""`ralph doctor`: looks for everything that would make a first run fail. Only the self-test changes anything."""
