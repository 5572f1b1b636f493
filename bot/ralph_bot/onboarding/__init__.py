"""Setting a repository up for Ralph, and checking that it is."""
