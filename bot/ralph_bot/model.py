"""The base of every stored or exchanged document."""

import hashlib

from pydantic import BaseModel, ConfigDict, ValidationError


class Model(BaseModel):
    # Each process uses only some of the models, so their validators are built on first use.
    model_config = ConfigDict(defer_build=True, populate_by_name=True)


def digest(*parts: object) -> str:
    """A short, stable name for some content."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:16]


def complaints(error: ValidationError) -> list[str]:
    """One line for each fault, as `path.to.key: what is wrong`."""
    return [f"{'.'.join(map(str, fault['loc'])) or 'the document'}: {fault['msg']}" for fault in error.errors()]
