"""The publish stage: it turns a result into a commit for the branch, or into saved work."""
