"""What the commands that choose lines share: the options for the pool, the ranking and the record."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

from gsplatform.cli.output import printable
from gsplatform.errors import InputError

Value = TypeVar("Value")


def repeated(name: str, metavar: str, help_text: str) -> Any:
    """Declare an option that can be given several times."""
    return Option(name, metavar=metavar, help=f"{help_text} Repeat for more.", show_default=False)


Words = list[str] | None
TraitOption = Annotated[str | None, Option("--trait", metavar="T", help="Rank on this trait.")]
BetterOption = Annotated[
    Words, repeated("--better", "[T=]higher|lower", "Which way is better, unless the settings say.")
]
WeightOption = Annotated[
    Words, repeated("--weight", "T=W", "Rank on an index: a weight per genetic standard deviation.")
]
GainOption = Annotated[Words, repeated("--gain", "T=G", "Rank on an index: a desired gain in the trait's unit.")]
PerUnitOption = Annotated[bool, Option("--per-unit", help="Weights are per unit of the trait, as prices are.")]
CohortOption = Annotated[Words, repeated("--cohort", "NAME", "Candidates: this cohort. By default, the newest.")]
TrialOption = Annotated[Words, repeated("--trial", "NAME", "Candidates: this trial's entries.")]
LinesOption = Annotated[Path | None, Option("--lines", metavar="FILE", help="Candidates: the names in this file.")]
WhereOption = Annotated[
    str | None, Option("--where", metavar="SQL", help="Candidates: a condition on the table lines.")
]
WithChecksOption = Annotated[bool, Option("--with-checks", help="Checks are candidates too.")]
CycleOption = Annotated[str | None, Option(help="Whose results to use. By default, the newest.")]
ReasonOption = Annotated[str, Option(help="Why, for the record.")]
ByOption = Annotated[str | None, Option(help="Who decided. By default, your account.")]
SupersedesOption = Annotated[str | None, Option(metavar="NAME", help="The decision that this one replaces.")]


def tell(*lines: str) -> None:
    """Print messages, after whatever results were printed before them."""
    sys.stdout.flush()
    print(printable("\n".join(lines)), file=sys.stderr)


def pairs(option: str, words: Words, read: Callable[[str], Value], example: str) -> dict[str, Value]:
    """Read NAME=VALUE, given once for each name."""
    found: dict[str, Value] = {}
    for word in words or []:
        # A name can begin with an equals sign.
        rest, _, value = word[1:].partition("=")
        name = (word[:1] + rest).strip()
        if name in found:
            raise InputError(f"{option} names {name} twice. Keep one.")
        try:
            if not value.strip():
                raise ValueError
            found[name] = read(value.strip())
        except ValueError:
            raise InputError(f'{option} cannot read "{word}". Write it as in {option} {example}.') from None
    return found


def goal_words(trait: str | None, better: Words, weight: Words, gain: Words, per_unit: bool) -> dict[str, Any]:
    """Return the keywords of `Goal.stated`."""
    bare = [word for word in better or [] if "=" not in word]
    ways = pairs("--better", [word for word in better or [] if word not in bare], str, "yield=higher")
    if len(bare) > 1 or (bare and ways and (not trait or trait in ways)):
        raise InputError("Name the trait of each direction, as in --better yield=higher --better height=lower.")
    if bare and ways and trait:
        ways[trait] = bare[0]
    return {
        "trait": trait,
        "better": ways or next(iter(bare), None),
        "weights": pairs("--weight", weight, float, "yield=2"),
        "gains": pairs("--gain", gain, float, "yield=300"),
        "per_unit": per_unit,
    }
