"""Confinement under the real bubblewrap. Every file, socket and server that these tests try is their own."""
