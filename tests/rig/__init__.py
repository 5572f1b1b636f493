"""What the tests drive Ralph with: the fake GitHub as people use it, and an agent that follows a script."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
