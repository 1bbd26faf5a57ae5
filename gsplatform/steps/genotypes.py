"""From the batches so far to one genotype for each line."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gsplatform.arrays import IntArray
from gsplatform.errors import InputError
from gsplatform.findings import Finding, Severity, findings_frame
from gsplatform.inputs.settings import Samples, file_setting
from gsplatform.markers.consensus import Consensus, consensus
from gsplatform.markers.genotypes import Genotypes, marker_panel
from gsplatform.markers.in_place import keep_lines
from gsplatform.markers.merge import NO_EVIDENCE, Junction, Part, UnknownAllelesError, join, place
from gsplatform.markers.quality import call_statistics
from gsplatform.steps.checking import run_suite
from gsplatform.steps.samples import batches_until
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.versions import Check, Output, Version

HETEROZYGOSITY_MARGIN = 0.3
"""How far above the median sample one can be before it is called unusual."""


def _recipe(work: Work, _: str) -> Recipe | None:
    digests, filters = work.intake.cycles[work.cycle]["batches"], work.intake.settings.samples
    return Recipe(lambda: _compute(work, filters), filters.model_dump(), digests) if digests else None


def _compute(work: Work, filters: Samples) -> Output:
    batches = batches_until(work.intake.samples, list(work.intake.cycles), work.cycle)
    versions = [Version(work.intake.store, rows["batch"].iloc[0]) for rows in batches]
    # All samples go straight to their rows of one matrix, where everything else is done in place.
    everyone = pd.concat(batches, ignore_index=True)
    order = np.lexsort((everyone["sample_key"].to_numpy(), everyone["line"].to_numpy()))
    matrix = _empty_matrix(pd.Index(everyone["line"].iloc[order]), versions)
    places = np.split(np.argsort(order), np.cumsum([len(rows) for rows in batches[:-1]], dtype=int))
    merged: Part | None = None
    tables, findings = [], []
    for rows, version, own in zip(batches, versions, places, strict=True):
        tables.append(_screen(_load(version, rows["number"].to_numpy(), matrix, own), rows, filters))
        batch = Part(matrix, own[tables[-1]["excluded_reason"].isna().to_numpy()], version.panel())
        if merged is None:
            merged = batch
            continue
        try:
            merged, junction = join(merged, batch, next(iter(rows["alleles"].dropna()), None))
        except UnknownAllelesError as error:
            file = rows["source_file"].iloc[0]
            remedy = file_setting(file, 'alleles = "same" or alleles = "swapped"')
            raise InputError(
                f"{file} may count other alleles than the earlier genotypes: {error}. Give it as letters or VCF, "
                f"include three lines that were typed before, or {remedy}."
            ) from None
        findings += _describe(junction, rows["sample_key"].iloc[0])
    assert merged is not None
    samples = pd.concat(tables, ignore_index=True)
    passed = samples["excluded_reason"].isna().to_numpy()[order]
    lines = consensus(keep_lines(replace(matrix, panel=merged.panel.loc[matrix.markers]), passed), overwrite=True)
    samples.loc[order[passed][~lines.used], "excluded_reason"] = (
        "conflicting repeat: it differs too much from other samples of its line"
    )
    repeats = lines.repeats.astype({"line": "str", "disagreement": "float64"})
    tables_out = {"samples": samples, "repeats": repeats[["line", "disagreement"]]}
    tables_out["findings"] = findings_frame(findings + _repeat_findings(lines))
    tables_out["lines"] = lines.genotypes.lines.to_frame(index=False)
    return Output(tables_out, genotypes=lines.genotypes, checks=_check(samples, repeats, matrix.ploidy, filters))


def _empty_matrix(lines: pd.Index, versions: list[Version]) -> Genotypes:
    markers = pd.concat([version.panel() for version in versions]).index.unique().sort_values()
    kinds = [version.manifest["genotypes"] for version in versions]
    calls = np.empty((len(lines), len(markers)), np.result_type(*(kind["dtype"] for kind in kinds)))
    return Genotypes(lines, marker_panel(markers), calls, kinds[-1]["ploidy"])


def _load(version: Version, numbers: IntArray, matrix: Genotypes, places: IntArray) -> pd.DataFrame:
    """Copy some of a batch's samples to their places. Return their call rates and heterozygosity."""
    found = np.empty((len(numbers), 2))
    for which, block in version.genotype_blocks(numbers):
        place(block, matrix, places[which])
        found[which] = call_statistics(block, "lines")[["call_rate", "heterozygosity"]]
    return pd.DataFrame({"line": matrix.lines[places], "call_rate": found[:, 0], "heterozygosity": found[:, 1]})


def _screen(table: pd.DataFrame, rows: pd.DataFrame, filters: Samples) -> pd.DataFrame:
    table = table.assign(sample_key=rows["sample_key"].to_numpy(), dosage=rows["stray_dosage"].to_numpy())
    reasons = pd.Series(None, index=table.index, dtype="str")
    reasons[table["heterozygosity"] > filters.max_heterozygosity] = (
        f"too heterozygous: above {filters.max_heterozygosity:g}"
    )
    few = (table["call_rate"] < filters.min_call_rate) | (table["call_rate"] == 0)
    return table.assign(excluded_reason=reasons.mask(few, f"too few calls: call rate below {filters.min_call_rate:g}"))


def _describe(junction: Junction, batch: str) -> list[Finding]:
    """Versions know no file names, so the key of one of its samples stands for the batch's file."""
    summary = f"it shares {junction.shared_markers:,} markers and {junction.shared_lines:,} lines with earlier batches"
    if not np.isnan(junction.concordance):
        summary += f", and {junction.concordance:.1%} of their calls agree"
    if junction.swapped:
        summary += f". {junction.swapped:,} markers counted the other allele, judging by {junction.evidence}"
    elif junction.evidence == NO_EVIDENCE:
        summary += ". Too few are informative to check which allele they count"
    severity: Severity = "warning" if junction.concordance < 0.9 or not junction.shared_markers else "note"
    unresolved = "its alleles cannot be matched to those of earlier batches, so this batch's calls are not used"
    return [
        Finding("file", "", severity, "merged batch", summary, junction.concordance, batch),
        *(
            Finding("marker", name, "excluded", "unmatched alleles", unresolved, None, batch)
            for name in junction.unresolved
        ),
    ]


def _repeat_findings(lines: Consensus) -> list[Finding]:
    findings = []
    for line, samples, used, disagreement, largest in lines.repeats.itertuples(index=False):
        compared = (
            f"differ at {disagreement:.1%} of calls (at most {largest:.1%})" if largest >= 0 else "share no marker"
        )
        outcome = f"{used} of them make its consensus" if used else "they cannot be one line, so it has no genotype"
        reason = f"its {samples} samples {compared}; {outcome}"
        findings.append(
            Finding("line", line, "note" if used == samples else "warning", "repeat samples", reason, disagreement)
        )
    return findings


def _check(samples: pd.DataFrame, repeats: pd.DataFrame, ploidy: int, filters: Samples) -> list[Check]:
    by_line = repeats.set_index("line")["disagreement"]
    frame = samples.assign(
        disagreement=samples["line"].map(by_line).mask(samples["line"].duplicated()).astype("float64")
    )
    return run_suite(
        "genotypes",
        frame.set_index("sample_key"),
        ploidy=ploidy,
        min_call_rate=filters.min_call_rate,
        usual_heterozygosity=float(samples["heterozygosity"].median()) + HETEROZYGOSITY_MARGIN,
        repeated=len(repeats),
        median_disagreement=float(by_line.median()),
        largest_disagreement=float(repeats["largest_disagreement"].max()),
    )


STEP = Step("genotypes", "1", "cycle", _recipe)
