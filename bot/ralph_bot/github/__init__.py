"""GitHub's API: the only place that imports PyGithub."""
