"""What the sections of gsplatform.toml are made of."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Item = TypeVar("Item")
OneOrMore = Annotated[list[Item], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)
