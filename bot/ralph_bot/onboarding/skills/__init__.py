"""The Agent Skills and their installer."""
