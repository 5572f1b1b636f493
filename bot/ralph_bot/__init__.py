"""Ralph turns a labelled issue into a pull request whose checks pass."""

__version__ = "0.2.0"
