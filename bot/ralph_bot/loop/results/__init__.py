"""The functions with which `absorb` applies a result to the state."""
