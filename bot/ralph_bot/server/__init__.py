"""The GitHub App: `steer` behind a webhook and a timer."""
