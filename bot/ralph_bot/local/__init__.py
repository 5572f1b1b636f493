"""The loop on a laptop: the same engine, with a work tree and a terminal in place of GitHub."""
