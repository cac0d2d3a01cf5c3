"""The settings of a fit and of a valuation. Each field is a flag and a Python keyword."""

import datetime
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from lotwise.core.errors import LotwiseError, suggestion

Effort = Literal["fast", "standard", "best"]
Columns = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: (names,) if isinstance(names, str) else names)
]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Threaded(Checked):
    jobs: int | None = Field(None, ge=1, le=1024, exclude=True)


class FitSettings(Threaded):
    price: str | None = None
    lat: str | None = None
    lon: str | None = None
    date: str | None = None
    id: str | None = None
    area: str | None = None
    category: Columns = ()
    place: Columns = ()
    ignore: Columns = ()
    model: str = "comparables"
    effort: Effort = "standard"
    param: dict[str, Any] = Field(default_factory=dict)
    seed: int = Field(0, ge=0, lt=2**31 - 1000)


class ValueSettings(Threaded):
    level: float = 0.9
    as_of: datetime.date | None = None
    use_own_sales: bool = False

    @field_validator("as_of", mode="before")
    @classmethod
    def _as_day(cls, day: object) -> object:
        # pydantic alone would take 0, or 86400, for seconds since 1970.
        if isinstance(day, datetime.datetime):
            return day.date()
        try:
            return datetime.date.fromisoformat(str(day))
        except ValueError:
            raise ValueError("write it as YYYY-MM-DD") from None

    @field_validator("level")
    @classmethod
    def _as_share(cls, level: float) -> float:
        share = level / 100 if level > 1 else level
        if not 0.5 <= share < 1:
            raise ValueError("give a level from 50 to under 100, or from 0.5 to under 1")
        return share


class AppraiseSettings(FitSettings, ValueSettings):
    pass


SettingsT = TypeVar("SettingsT", bound=Checked)


def checked(kind: type[SettingsT], given: Mapping[str, Any]) -> SettingsT:
    """Validate settings, listing every mistake. None stands for the default."""
    try:
        return kind(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                problems.append(f"Unknown setting {key!r}. {suggestion(key, list(kind.model_fields))}")
            else:
                reason = problem["msg"].removeprefix("Value error, ")
                problems.append(f"{key.replace('_', '-')} cannot be {problem['input']!r}: {reason}.")
        raise LotwiseError("\n".join(problems)) from None
