"""Makes untrusted text safe to post, to log and to put in a prompt."""
