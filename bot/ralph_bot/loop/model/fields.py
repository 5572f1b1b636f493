"""The types of the fields that an untrusted result fills, each with its limit."""

from typing import Annotated

from pydantic import AfterValidator, Field

Line = Annotated[str, AfterValidator(lambda text: text[:500])]
Prose = Annotated[str, AfterValidator(lambda text: text[:8000])]
ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]
