"""Benchmarks against the sandbox, with an instant agent. Each figure is printed beside its floor."""
