"""gsplatform.toml: the only settings of a programme."""

import re
import tomllib
from fnmatch import fnmatchcase
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from gsplatform.errors import InputError
from gsplatform.inputs.retraining_settings import RetrainingSettings
from gsplatform.inputs.section import OneOrMore, Section, Share
from gsplatform.inputs.text import Source, read_text
from gsplatform.trials.policy import TrainingPolicy
from gsplatform.trials.scales import Scale

SETTINGS_FILE = "gsplatform.toml"
Role = Literal[
    "line", "trial", "environment", "cycle", "location", "plot", "check", "rep", "block", "row", "col",
    "trait", "value", "se", "time",
]  # fmt: skip


class Trait(Section):
    """Where a trait's values are, and how to treat them."""

    columns: OneOrMore[str] = []
    factors: dict[str, float] = {}
    formula: str | None = None
    better: Literal["higher", "lower"] | None = None
    unit: str | None = None
    min: float | None = None
    max: float | None = None
    repeated: Literal["mean", "median", "min", "max", "sum", "first", "last"] | None = None
    covariates: OneOrMore[str] = []
    scale: Literal["plain", "log", "sqrt", "logit"] = "plain"
    offset: Annotated[float, Field(ge=0)] = 0.0
    model: str | None = None
    options: dict[str, Any] = {}
    secondary: OneOrMore[str] = []
    target: OneOrMore[str] | None = None

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.scale == "logit" and self.max is None:
            raise ValueError("the logit needs the trait's max, such as 1 or 100")
        if self.max is not None and self.max <= (
            self.min if self.min is not None else 0 if self.scale == "logit" else -inf
        ):
            raise ValueError("max must be above min")
        return self

    @property
    def analysis_scale(self) -> Scale:
        """The scale on which the trait is analysed."""
        limits = (self.min or 0.0, self.max or 0.0) if self.scale == "logit" else ()
        return Scale(self.scale, self.offset * (self.scale != "plain"), *limits)


class FileOptions(Section):
    """What cannot be proved from a file itself."""

    cycle: str | None = None
    trial: str | None = None
    decimal: Literal[".", ","] | None = None
    sheets: OneOrMore[str] | None = None
    lines: Literal["rows", "columns"] | None = None
    coding: Literal["dosage", "-1/0/1", "0/1"] | None = None
    alleles: Literal["same", "swapped"] | None = None
    field: Literal["GT", "DS"] | None = None


class Rename(Section):
    """A pattern rule for line names."""

    pattern: re.Pattern[str]
    to: str


class PlotRule(Section):
    """Some plots, and why they are excluded or kept."""

    reason: str = Field(min_length=1)
    trial: str
    cycle: str | None = None
    trait: str | None = None
    line: str | None = None
    plot: str | None = None
    rep: str | None = None
    block: str | None = None
    row: int | None = None
    col: int | None = None


class Samples(Section):
    """Filters on genotyped samples."""

    min_call_rate: Share = 0.2
    max_heterozygosity: Share = 1.0


class Markers(Section):
    """Filters on markers, judged on each model's training lines."""

    min_maf: Annotated[float, Field(ge=0, le=0.5)] = 0.01
    min_call_rate: Share = 0.2
    max_heterozygosity: Share = 1.0
    min_overlap: Share = 0.1
    imputation: Literal["mean", "ld-knni"] = "mean"


class Trials(Section):
    """The analysis of each trial."""

    spatial: bool = True
    outlier_limit: Annotated[float, Field(gt=0)] | Literal["auto"] = "auto"
    adjustment: Literal["model", "checks"] = "model"
    min_heritability: Share = 0.0


class Settings(RetrainingSettings):
    """All of gsplatform.toml."""

    ploidy: int = Field(2, ge=1, le=12)
    model: str = "auto"
    options: dict[str, Any] = {}
    target: OneOrMore[str] = []
    missing: OneOrMore[str] = []
    cycles: list[str] = []
    cycle_pattern: re.Pattern[str] | None = None
    columns: dict[Role, OneOrMore[str]] = {}
    traits: dict[str, Trait] = {}
    files: dict[str, FileOptions] = {}
    rename: list[Rename] = []
    exclude: list[PlotRule] = []
    keep: list[PlotRule] = []
    samples: Samples = Samples()
    markers: Markers = Markers()
    trials: Trials = Trials()
    training: TrainingPolicy = TrainingPolicy()

    @model_validator(mode="after")
    def _secondary_traits_exist(self) -> Self:
        for name, trait in self.traits.items():
            if wrong := [other for other in trait.secondary if other == name or other not in self.traits]:
                raise ValueError(f"traits.{name}.secondary names {wrong[0]}, which is not another trait")
        return self

    def model_of(self, trait: str) -> tuple[str, dict[str, Any]]:
        """Return the name and options of a trait's model. The programme's options go with the programme's model."""
        own = self.traits[trait]
        return (
            (self.model, self.options | own.options)
            if own.model in (None, self.model)
            else (own.model or "", own.options)
        )

    def target_of(self, trait: str) -> list[str]:
        """Return the names of the environments that a trait's model is trained for; none means all."""
        own = self.traits[trait].target
        return self.target if own is None else own

    def for_file(self, name: str) -> FileOptions:
        """Return the options of every `files` entry that matches the end of a path."""
        merged: dict[str, Any] = {}
        for pattern, options in self.files.items():
            if file_matches(name, pattern):
                merged |= options.model_dump(exclude_none=True)
        return FileOptions(**merged)


def file_matches(name: str, pattern: str) -> bool:
    """Tell whether a path ends with a name, or with a pattern such as `2024/*.csv`."""
    return f"/{name}".endswith(f"/{pattern}") or fnmatchcase(f"/{name}", f"*/{pattern}")


def file_setting(name: str, line: str) -> str:
    """Say what to add to the settings for one file."""
    return f'add {line} under [files."{name.removeprefix("inputs/")}"] in {SETTINGS_FILE}'


def read_settings(source: Source) -> Settings:
    """Read and check the settings."""
    try:
        return validate_settings(tomllib.loads(read_text(source)), source.name)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{source.name}: {error}. Text needs quotes, as in model = "gblup".') from None


def validate_settings(values: dict[str, Any], origin: str) -> Settings:
    """Check settings, and say which of them is wrong."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problems = [
            ".".join(str(part) for part in problem["loc"] if part != "[key]")
            + (": there is no such setting" if problem["type"] == "extra_forbidden" else f": {problem['msg']}")
            for problem in error.errors()
        ]
        raise InputError(f"{origin}: {'; '.join(problems)}. Correct or remove it.") from None
