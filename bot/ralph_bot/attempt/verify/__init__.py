"""The verify stage: it runs an ordered list of checks on a Proposal."""
