"""Validate models on a programme's own data."""

import re
import sys
import tomllib
from typing import Annotated, Any

import typer
from typer import Context, Option

from gsplatform.cli.common import TABLE, FormatOption, say
from gsplatform.cli.output import printable, write_frame
from gsplatform.errors import InputError, some_of
from gsplatform.programme.programme import Programme
from gsplatform.programme.validating import Validated

app = typer.Typer()
SCHEMES = "folds (the default), holdout, family, trial, cycle, forward, progeny, sets, cv1 or cv2."
SET = "KIND=NAME,..."
ABILITY = ["n_training", "n_lines", "predictive_ability", "ability_low", "ability_high"]
FURTHER = ["within_family_ability", "accuracy", "bias", "calibration_slope"]
DECISIONS = ["correct_decision_index", "selected_overlap", "genomic_response", "phenotypic_response"]
MOST_FOLDS_SHOWN = 24


@app.command()
def validate(
    context: Context,
    trait: Annotated[str | None, Option(help="Needed if there are several.")] = None,
    model: Annotated[
        list[str] | None, Option(help='A name, with any options: "bayes-b iterations=2000". Repeat to compare.')
    ] = None,
    scheme: Annotated[str | None, Option(help=SCHEMES)] = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 1,
    holdout: Annotated[float, Option(help="The share of lines that the scheme holdout holds out.")] = 0.2,
    test: Annotated[
        list[str] | None,
        Option(metavar=SET, help="By line, family, cohort, cycle, trial or location. Repeat to narrow."),
    ] = None,
    train: Annotated[list[str] | None, Option(metavar=SET, help="The same. By default, all but the test set.")] = None,
    reverse: Annotated[bool, Option("--reverse", help="Also train on the test set, and test on the other.")] = False,
    keep_lines: Annotated[bool, Option("--keep-lines", help="Held-out lines keep their other trials.")] = False,
    policy: Annotated[
        list[str] | None,
        Option(help="all, base, last N, trials A,B, with parents, without parents; join with +. Repeat to compare."),
    ] = None,
    training_sizes: Annotated[str, Option(metavar="N,N,...", help="A curve against training lines.")] = "",
    marker_counts: Annotated[str, Option(metavar="N,N,...", help="A curve against markers.")] = "",
    one_replicate: Annotated[bool, Option("--one-replicate", help="Compare training on one with all.")] = False,
    secondary: Annotated[list[str] | None, Option(help="A secondary trait. Repeat for more.")] = None,
    measured: Annotated[bool, Option("--measured", help="Held-out lines keep their secondary traits.")] = False,
    better: Annotated[str | None, Option(metavar="higher|lower", help="By default, as in the settings.")] = None,
    selected: Annotated[float, Option(help="The share selected, for overlap and response.")] = 0.2,
    discarded: Annotated[float, Option(help="The share discarded, for the correct decision index.")] = 0.25,
    permute: Annotated[bool, Option("--permute", help="Shuffle the values. The score should be zero.")] = False,
    cycle: Annotated[str | None, Option(help="Use the trials up to this cycle. By default, the newest.")] = None,
    output_format: FormatOption = TABLE,
) -> None:
    """Score models and training sets on lines that they have not seen, and store the result."""
    from gsplatform.cli.progress import progress_bar

    with progress_bar() as progress:
        result = Programme(context.obj).validate(
            trait,
            models={text: _model(text) for text in model or []},
            scheme=scheme and scheme.lower(),
            folds=folds,
            repeats=repeats,
            seed=seed,
            holdout=holdout,
            train=_named_set(train),
            test=_named_set(test),
            reverse=reverse,
            keep_lines=keep_lines,
            policies=policy or [],
            training_sizes=_numbers(training_sizes),
            marker_counts=_numbers(marker_counts),
            one_replicate=one_replicate,
            secondary=secondary or [],
            measured=measured,
            better=better,
            selected=selected,
            discarded=discarded,
            permute=permute,
            cycle=cycle,
            progress=progress,
        )
    if output_format == TABLE:
        _show(result)
    else:
        write_frame(result.scores.assign(version=result.version), output_format)
    notes = [f"Left out, with too few lines to train on: {some_of(result.skipped)}."] * bool(result.skipped)
    if result.scores["selected_overlap"].isna().all():
        notes.append("For the scores of selection, say which way is better: --better higher or lower.")
    notes.append(f"Stored as version {result.version} in validation_scores, _folds, _comparisons and _predictions.")
    print(printable("\n".join(notes)), file=sys.stderr)


def _show(result: Validated) -> None:
    scores, folds = result.scores, result.by_fold
    parts = [scores[["rival", *ABILITY, *["lsd_group"] * (len(scores) > 1)]]]
    parts += [scores[["rival", *columns]].dropna(axis=1, how="all") for columns in (FURTHER, DECISIONS)]
    if 1 < folds["fold"].nunique() <= len(folds) <= MOST_FOLDS_SHOWN:
        parts.append(folds[["rival", "fold", *ABILITY]])
    for at, part in enumerate(part for part in parts if part.shape[1] > 1):
        print(end="\n" * (at > 0))
        write_frame(part.map(lambda cell: float(f"{cell:.3g}") if isinstance(cell, float) else cell), TABLE)
    if len(scores) > 1:
        say("\nRivals that share a letter do not differ at the 5% level.")
    if scores["training_policy"].nunique() > 1 and scores["scheme"][0] != "progeny":
        best = scores.loc[scores["predictive_ability"].idxmax()]
        say(f"The highest score is that of {best['rival']}. For gsplatform.toml:\n\n[training]")
        say(best["training_policy"])


def _model(text: str) -> dict[str, Any]:
    """Read `bayes-b iterations=2000 secondary=height,protein`."""
    name, *statements = re.split(r"\s+(?=\w+\s*=)", text.strip())
    options: dict[str, Any] = {"model": name}
    for key, _, value in (statement.partition("=") for statement in statements):
        try:
            read = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            read = None
        plain = _names(value) if "," in value or key.strip() == "major_genes" else value.strip()
        options[key.strip()] = read if isinstance(read, str | int | float | list) else plain
    return options


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _named_set(statements: list[str] | None) -> dict[str, list[str]] | None:
    named: dict[str, list[str]] = {}
    for statement in statements or []:
        kind, equals, names = statement.partition("=")
        if not equals:
            raise InputError(f"Say what kind of name {statement} is, as in cycle={statement} or family={statement}.")
        named.setdefault(kind.strip().lower(), []).extend(_names(names))
    return named or None


def _numbers(text: str) -> list[int]:
    if not all(re.fullmatch("[0-9]{1,9}", each) for each in _names(text)):
        raise InputError(f"{text} is not a list of whole numbers, such as 50,100,200.")
    return [int(each) for each in _names(text)]
