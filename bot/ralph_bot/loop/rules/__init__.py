"""The rules with which `decide` chooses the next move."""
