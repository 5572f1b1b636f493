"""Git: the only place that imports GitPython."""
