"""What Ralph knows about other tools' syntax: shell commands, manifests, source code and test reports."""
