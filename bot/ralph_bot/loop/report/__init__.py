"""Works out the report on all of a repository's loops."""
