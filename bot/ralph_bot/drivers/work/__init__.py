"""The `work` job: it runs one ticket's attempt on a runner, and cannot write to GitHub."""
