"""Benchmarks against the fake GitHub, with an instant agent. Each figure is printed beside its floor."""
