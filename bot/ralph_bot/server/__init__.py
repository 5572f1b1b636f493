"""The GitHub App's server, which runs `steer` on webhooks and on a timer."""
