"""Numbers as people write them in settings."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field


def _not_yes_or_no(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\d{1,2}", value):
        return float(value)  # YAML reads 1e6 as text.
    return value


Count = Annotated[int, Field(gt=0, lt=2**63), BeforeValidator(_not_yes_or_no)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_yes_or_no)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_yes_or_no)]
