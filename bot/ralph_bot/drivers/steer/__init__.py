"""`ralph steer` reads the facts, decides, records the new state and then acts on it."""
