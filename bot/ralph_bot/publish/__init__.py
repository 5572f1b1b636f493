"""The publish stage: it turns a result into a commit or a saved patch."""
