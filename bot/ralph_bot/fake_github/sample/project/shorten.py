"""Cuts a slug short."""


def shorten(slug: str) -> str:
    return slug[:80]
