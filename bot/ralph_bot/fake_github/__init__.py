"""A stateful stand-in for GitHub, on loopback, for `ralph demo` and the tests."""
