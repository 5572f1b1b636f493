"""Configuration: its keys, and how files and the environment set them."""

from ralph_bot.config.keys import Config, Gate

__all__ = ["Config", "Gate"]
