"""Plan the next season: what to phenotype and what to cross."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Context, Option

from gsplatform.cli import choosing
from gsplatform.cli.choosing import Words, goal_words, pairs, repeated, tell
from gsplatform.cli.common import TABLE, Format, FormatOption
from gsplatform.cli.output import write_frame
from gsplatform.errors import InputError
from gsplatform.programme.programme import Programme

if TYPE_CHECKING:
    import pandas as pd

    from gsplatform.audit.planning import Planned

app = typer.Typer()
METHODS = "cdmean, pevmean, gmean, stratified, family, random, exploit, explore or validation."
Name = Annotated[str, Argument(metavar="[NAME]", help="Record it as a decision of this name.")]
Files = list[Path] | None


def _show(planned: "Planned", rows: "pd.DataFrame", name: str, output_format: Format) -> None:
    """Print the rows as the result. The curve goes beside the messages, so that CSV stays one table."""
    tell(f"Pool: {planned.pool}", f"Rule: {planned.rule}", "")
    plain = rows.drop(columns="selected").dropna(axis="columns", how="all")
    write_frame(plain if output_format == TABLE else rows, output_format)
    if planned.curve is not None:
        tell("", planned.curve.to_string(index=False, float_format="{:.4g}".format))
    done = f"Recorded {name}, as version {planned.version}." if name else f"Stored as version {planned.version}."
    tell("", *(f"Note: {note}" for note in planned.notes), done)


def _parents(option: str, words: Words) -> list[list[str]]:
    found = []
    for word in words or []:
        first, double, third = word.partition("//")
        found.append([part.strip() for part in [*first.split("/"), *[third] * bool(double)]])
        if first.count("/") != 1 or not all(found[-1]):
            raise InputError(
                f'{option} cannot read "{word}". Write A/B, or A/B//C for a three-way cross. '
                f"Names with a slash in them need a file, given with {option}-from."
            )
    return found


@app.command()
def design(
    context: Context,
    budget: Annotated[int, Option(metavar="N", help="How many lines can be grown, with those that must be.")],
    name: Name = "",
    method: Annotated[str, Option(help=METHODS)] = "cdmean",
    cohort: choosing.CohortOption = None,
    trial: choosing.TrialOption = None,
    lines: choosing.LinesOption = None,
    where: choosing.WhereOption = None,
    with_checks: choosing.WithChecksOption = False,
    target_cohort: Annotated[Words, repeated("--target-cohort", "NAME", "Predict these, not the candidates.")] = None,
    target_lines: Annotated[Path | None, Option(metavar="FILE", help="Predict the names in this file.")] = None,
    target_where: Annotated[str | None, Option(metavar="SQL", help="Predict the lines that meet this.")] = None,
    include: Annotated[Words, repeated("--include", "LINE", "Must be grown.")] = None,
    include_from: Annotated[Files, repeated("--include-from", "FILE", "Lines that must be grown.")] = None,
    exclude: Annotated[Words, repeated("--exclude", "LINE", "Cannot be grown.")] = None,
    exclude_from: Annotated[Files, repeated("--exclude-from", "FILE", "Lines that cannot be grown.")] = None,
    add_parents: Annotated[bool, Option("--add-parents", help="Grow the candidates' parents too.")] = False,
    retest: Annotated[bool, Option("--retest", help="Lines that have data can be chosen again.")] = False,
    trait: Annotated[str | None, Option(metavar="T", help="Count only this trait's data, and rank on it.")] = None,
    better: choosing.BetterOption = None,
    weight: choosing.WeightOption = None,
    gain: choosing.GainOption = None,
    per_unit: choosing.PerUnitOption = False,
    heritability: Annotated[float | None, Option(help="In the new trial. By default, the trials' median.")] = None,
    clusters: Annotated[int | None, Option(metavar="K", help="For stratified. By default, by silhouette.")] = None,
    seed: Annotated[int, Option(help="Of the random draws.")] = 1,
    cycle: choosing.CycleOption = None,
    reason: choosing.ReasonOption = "",
    by: choosing.ByOption = None,
    supersedes: choosing.SupersedesOption = None,
    output_format: FormatOption = TABLE,
) -> None:
    """Choose which lines to phenotype, and compare the reliability to expect with that of random sets."""
    planned = Programme(context.obj).design(
        budget,
        method=method,
        cohort=cohort or (),
        trial=trial or (),
        lines=lines,
        where=where,
        with_checks=with_checks,
        target_cohort=target_cohort or (),
        target_lines=target_lines,
        target_where=target_where,
        include=[*(include or ()), *(include_from or ())],
        exclude=[*(exclude or ()), *(exclude_from or ())],
        add_parents=add_parents,
        retest=retest,
        **goal_words(trait, better, weight, gain, per_unit),
        heritability=heritability,
        clusters=clusters,
        seed=seed,
        cycle=cycle,
        name=name,
        reason=reason,
        by=by,
        supersedes=supersedes,
    )
    _show(planned, planned.selected, name, output_format)


@app.command()
def validate_design(
    context: Context,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A decision or version; else the newest.")] = None,
    output_format: FormatOption = TABLE,
) -> None:
    """Once a design's lines have been grown, compare accuracy at high and low U."""
    write_frame(Programme(context.obj).validate_design(name).drop(columns="design_version"), output_format)


@app.command()
def crosses(
    context: Context,
    name: Name = "",
    trait: choosing.TraitOption = None,
    better: choosing.BetterOption = None,
    weight: choosing.WeightOption = None,
    gain: choosing.GainOption = None,
    per_unit: choosing.PerUnitOption = False,
    cohort: choosing.CohortOption = None,
    trial: choosing.TrialOption = None,
    lines: choosing.LinesOption = None,
    where: choosing.WhereOption = None,
    with_checks: choosing.WithChecksOption = False,
    parents: Annotated[int | None, Option(metavar="N", help="Cross the best N candidates: 200 for two-way.")] = None,
    kind: Annotated[str, Option(help="two-way, three-way or backcross.")] = "two-way",
    cross: Annotated[Words, repeated("--cross", "A/B[//C]", "Score just this cross.")] = None,
    cross_from: Annotated[Files, repeated("--cross-from", "FILE", "Score just these: parent1, parent2.")] = None,
    progeny: Annotated[str | None, Option(help="dh, ril or f1. By default dh, and f1 for polyploids.")] = None,
    fraction: Annotated[float, Option(help="The share of each cross's progeny that will be kept.")] = 0.1,
    allele: Annotated[Words, repeated("--allele", "MARKER=A", "Some parent must carry this.")] = None,
    forbid: Annotated[Words, repeated("--forbid", "A/B", "Never in one cross.")] = None,
    forbid_from: Annotated[Files, repeated("--forbid-from", "FILE", "Such pairs: parent1, parent2.")] = None,
    plan: Annotated[int | None, Option(metavar="N", help="Choose N crosses by optimal contributions.")] = None,
    max_coancestry: Annotated[float | None, Option(help="By default, half that of a plan that ignores it.")] = None,
    max_uses: Annotated[int | None, Option(metavar="N", help="Crosses for each parent. By default, 4.")] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="With no plan or list, show the best N.")] = 20,
    cycle: choosing.CycleOption = None,
    reason: choosing.ReasonOption = "",
    by: choosing.ByOption = None,
    supersedes: choosing.SupersedesOption = None,
    output_format: FormatOption = TABLE,
) -> None:
    """Score crosses by the mean and variance of their progeny, and plan which to make."""
    planned = Programme(context.obj).crosses(
        **goal_words(trait, better, weight, gain, per_unit),
        cohort=cohort or (),
        trial=trial or (),
        lines=lines,
        where=where,
        with_checks=with_checks,
        parents=parents,
        kind=kind,
        crosses=[*_parents("--cross", cross), *(cross_from or ())],
        progeny=progeny,
        fraction=fraction,
        alleles=pairs("--allele", allele, str, "Fhb1=A"),
        forbidden=[*_parents("--forbid", forbid), *(forbid_from or ())],
        plan=plan,
        max_coancestry=max_coancestry,
        max_uses=max_uses,
        cycle=cycle,
        name=name,
        reason=reason,
        by=by,
        supersedes=supersedes,
    )
    _show(planned, planned.selected if len(planned.selected) else planned.table[:top], name, output_format)
