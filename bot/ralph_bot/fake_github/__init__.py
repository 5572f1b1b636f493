"""A stateful fake of GitHub on loopback, for `ralph demo` and the tests."""
