"""The settings of a fit and of a valuation. Each field is a flag and a Python keyword."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from lotwise.core.errors import LotwiseError, suggestion

Effort = Literal["fast", "standard", "best"]
_OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list | tuple | set) else (given,))
Words = Annotated[tuple[str, ...], _OneOrMore]
FEATURE_KINDS = {
    "ratio": (),
    "log": (),
    "bands": ("edges",),
    "distance_to": (),
    "nearest": (),
    "count": ("within_km",),
    "polygon": ("take",),
}
"""Each kind of feature, and the further keys that it needs."""
PLACE_KINDS = ("nearest", "count", "polygon")


def flattened(given: Any) -> Any:
    """{"cubist": {"rules": 5}} is {"cubist.rules": 5}."""
    if not isinstance(given, dict):
        return given
    nested = {key: flattened(inner) for key, inner in given.items() if isinstance(inner, dict)}
    inner = {f"{key}.{name}": setting for key, table in nested.items() for name, setting in table.items()}
    return {key: setting for key, setting in given.items() if key not in nested} | inner


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class FeatureSettings(Checked):
    """One line of `[features]`. A table of places is a path or a frame."""

    ratio: tuple[str, str] | None = None
    log: str | None = None
    bands: str | None = None
    distance_to: (
        tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=360)]] | None
    ) = None
    nearest: Any = None
    count: Any = None
    polygon: Any = None
    edges: tuple[float, ...] | None = Field(None, min_length=1)
    within_km: float | None = Field(None, gt=0)
    take: str | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in FEATURE_KINDS if getattr(self, kind) is not None)

    @property
    def reads_places(self) -> bool:
        return self.kind in PLACE_KINDS

    @model_validator(mode="after")
    def _one_whole_kind(self) -> Self:
        given = {key for key, setting in self if setting is not None}
        if len(given & set(FEATURE_KINDS)) != 1:
            raise ValueError(f"give exactly one of {', '.join(FEATURE_KINDS)}")
        needed = {self.kind, *FEATURE_KINDS[self.kind]}
        if lacking := needed - given:
            raise ValueError(f"{self.kind} also needs {lacking.pop()}")
        if extra := given - needed - ({"take"} if self.kind == "nearest" else set()):
            raise ValueError(f"{self.kind} takes no {extra.pop()}")
        return self


class ReadSettings(Checked):
    """How to read a table, of sales or of properties."""

    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    crs: str | None = Field(None, coerce_numbers_to_str=True)
    rescale: Words = ()
    keep: Words = ()
    jobs: int | None = Field(None, ge=1, le=1024, exclude=True)
    cluster: str | None = Field(None, exclude=True)
    run_dir: Path | None = Field(None, exclude=True)


class SalesSettings(ReadSettings):
    price: str | None = None
    lat: str | None = None
    lon: str | None = None
    x: str | None = None
    y: str | None = None
    date: str | None = None
    month: str | None = None
    id: str | None = None
    area: str | None = None
    deed: str | None = None
    built: str | None = None
    by: str | None = None
    category: Words = ()
    place: Words = ()
    ignore: Words = ()
    use: Words = ()
    only: Words = ()
    screen: Words = ()
    keep_row: Annotated[tuple[int, ...], _OneOrMore] = ()
    parcels: Any = Field(None, exclude=True)
    lookup: Annotated[tuple[Any, ...], _OneOrMore] = Field((), exclude=True)
    join_on: Words = ()
    features: dict[str, FeatureSettings] = Field(default_factory=dict, exclude=True)


class FitSettings(SalesSettings):
    model: str = "comparables"
    effort: Effort = "standard"
    target: Literal["log", "price"] = "log"
    stretch: float = Field(0.0, ge=-0.5, le=0.5)
    segment_rows: int = Field(100, ge=20)
    param: Annotated[dict[str, Any], BeforeValidator(flattened)] = Field(default_factory=dict)
    seed: int = Field(0, ge=0, lt=2**31 - 1000)


def _as_day(day: object) -> object:
    # pydantic alone would take 0, or 86400, for seconds since 1970.
    if isinstance(day, datetime.datetime):
        return day.date()
    try:
        return datetime.date.fromisoformat(str(day))
    except ValueError:
        raise ValueError("write it as YYYY-MM-DD") from None


def _as_share(level: float) -> float:
    share = level / 100 if level > 1 else level
    if not 0.5 <= share < 1:
        raise ValueError("give a level from 50 to under 100, or from 0.5 to under 1")
    return share


Day = Annotated[datetime.date, BeforeValidator(_as_day)]
Level = Annotated[float, AfterValidator(_as_share)]
RENTS_A_YEAR = {"week": 365.25 / 7, "month": 12.0, "year": 1.0}


class UpdateSettings(ReadSettings):
    parcels: Any = None
    join_on: Words = ()


class ValueSettings(ReadSettings):
    level: Level = 0.9
    as_of: Day | None = None
    use_own_sales: bool = False


class RollSettings(ValueSettings):
    comparables: int | None = Field(None, ge=1, le=200)


class WhatIfSettings(ValueSettings):
    set: Words = ()
    add_places: dict[str, Any] = Field(default_factory=dict)
    remove_places: dict[str, Any] = Field(default_factory=dict)
    rent_per: Literal["week", "month", "year"] | None = None


class IndexSettings(SalesSettings):
    period: Literal["month", "quarter", "year"] | None = None
    method: Literal["hedonic", "repeat-sales"] = "hedonic"
    level: Level = 0.9
    as_of: Day | None = None


class Standard(Checked):
    """What a ratio study is judged by."""

    edition: Literal[2013, 2026] = 2026
    property_class: str = "residential"
    trim: float = Field(3.0, gt=0)


class RatioSettings(ReadSettings, Standard):
    estimate: str = "estimate"
    price: str = "price"
    by: Words = ()
    only: Words = ()
    level: Level | None = None
    previous: str | None = None
    area: str | None = None
    date: str | None = None
    fixed_on: Day | None = None


class AppraiseSettings(FitSettings, ValueSettings, Standard):
    format: Literal["csv", "parquet", "xlsx", "geojson"] = "csv"
    group: Words = ()
    previous: str | None = None
    loan: str | None = None
    ltv_limit: float = Field(80.0, gt=2, le=1000)


class ServeSettings(Checked):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    token: str | None = Field(None, repr=False)
    basemap: str | None = Field(None, pattern=r"^https?://[A-Za-z0-9.:-]+/\S*\{z\}\S*$")
    max_batch: int = Field(10_000, ge=1)
    max_body_mb: float = Field(20.0, gt=0)
    jobs: int | None = Field(None, ge=1, le=1024)


class CompareSettings(FitSettings, ValueSettings):
    models: Words = ("comparables", "practitioner", "linear", "forest", "boosting")
    split: str | None = None
    test_share: float = Field(0.2, gt=0, lt=1)
    stratify: str | None = None
    train_months: int = Field(12, ge=1, le=1200)
    test_months: int = Field(1, ge=1, le=1200)
    block_km: float | None = Field(None, gt=0)
    segment: str | None = None

    @field_validator("models")
    @classmethod
    def _each_name(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(
            dict.fromkeys(name.strip() for words in given for name in words.split(",") if name.strip())
        )
        if not names:
            raise ValueError("name at least one model")
        return names


SettingsT = TypeVar("SettingsT", bound=Checked)


def checked(kind: type[SettingsT], given: Mapping[str, Any]) -> SettingsT:
    """Validate settings, listing every mistake. None stands for the default."""
    try:
        return kind(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(part for part in problem["loc"] if isinstance(part, str))
            if problem["type"] == "extra_forbidden":
                known = (FeatureSettings if key.startswith("features.") else kind).model_fields
                problems.append(
                    f"Unknown setting {key!r}. {suggestion(str(problem['loc'][-1]), list(known))}"
                )
            else:
                reason = problem["msg"].removeprefix("Value error, ")
                problems.append(
                    f"{key if '.' in key else key.replace('_', '-')} cannot be {problem['input']!r}: "
                    f"{reason}."
                )
        raise LotwiseError("\n".join(problems)) from None
