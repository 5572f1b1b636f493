"""The programs that run a loop: `steer` and `work` for GitHub, and `ralph run` for a local checkout."""
