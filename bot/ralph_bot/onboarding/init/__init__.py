"""`ralph init`: proposes a configuration and workflows for a repository, and sets it up on GitHub."""
