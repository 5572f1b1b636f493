"""The base of every stored or exchanged document."""

import hashlib
from copy import deepcopy
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError


class Model(BaseModel):
    # Each process uses only some of the models, so their validators are built on first use.
    model_config = ConfigDict(defer_build=True, populate_by_name=True)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """Copy faster than `deepcopy`, because every move copies the state. A document has no cycles to track."""
        copy = self.__copy__()
        for values in (copy.__dict__, copy.__pydantic_extra__ or {}):
            values.update({name: _copied(value) for name, value in values.items() if type(value) not in _ATOMS})
        return copy


class FrozenModel(Model):
    model_config = ConfigDict(frozen=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_validate(dict(self) | changes)


_ATOMS = {str, int, float, bool, type(None), datetime}


def _copied(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return [_copied(item) for item in value]
    if kind is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value if kind in _ATOMS else value.__deepcopy__() if isinstance(value, Model) else deepcopy(value)


def digest(*parts: object) -> str:
    """Return a short, stable hash of the parts."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:16]


def validation_errors(error: ValidationError) -> list[str]:
    """Return one line for each error, in the form `path.to.key: what is wrong`."""
    return [f"{'.'.join(map(str, fault['loc'])) or 'the document'}: {fault['msg']}" for fault in error.errors()]
