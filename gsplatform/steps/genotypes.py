"""From the batches so far to one genotype for each line."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gsplatform.errors import InputError
from gsplatform.findings import Finding, Severity, findings_frame
from gsplatform.inputs.settings import Samples, file_setting
from gsplatform.markers.consensus import Consensus, consensus
from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.merge import NO_EVIDENCE, Junction, UnknownAllelesError, join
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
    merged: Genotypes | None = None
    tables, findings = [], []
    for rows in batches_until(work.intake.samples, list(work.intake.cycles), work.cycle):
        batch = Version(work.intake.store, rows["batch"].iloc[0]).genotypes().take(rows["number"].to_numpy())
        batch = replace(batch, lines=pd.Index(rows["line"]))
        tables.append(_screen(batch, rows, filters))
        batch = batch.take(tables[-1]["excluded_reason"].isna().to_numpy())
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
    passed = samples.index[samples["excluded_reason"].isna()]
    order = np.lexsort((samples["sample_key"][passed].to_numpy(), merged.lines.to_numpy()))
    lines = consensus(merged.take(order))
    samples.loc[passed[order][~lines.used], "excluded_reason"] = (
        "conflicting repeat: it differs too much from other samples of its line"
    )
    repeats = lines.repeats.astype({"line": "str", "disagreement": "float64"})
    tables_out = {"samples": samples, "repeats": repeats[["line", "disagreement"]]}
    tables_out["findings"] = findings_frame(findings + _repeat_findings(lines))
    tables_out["lines"] = lines.genotypes.lines.to_frame(index=False)
    return Output(tables_out, genotypes=lines.genotypes, checks=_check(samples, repeats, merged.ploidy, filters))


def _screen(batch: Genotypes, rows: pd.DataFrame, filters: Samples) -> pd.DataFrame:
    table = call_statistics(batch, "lines")[["call_rate", "heterozygosity"]].reset_index()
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
