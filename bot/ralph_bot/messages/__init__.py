"""Every prompt and every word posted, and the cleaning of untrusted text."""
