"""The coding agents. Each has an adapter in its own file, behind one Protocol."""
