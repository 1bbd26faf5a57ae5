"""Judge a cycle's trials before any model learns from them."""

import numpy as np
import pandas as pd

from gsplatform.markers.genotypes import Genotypes
from gsplatform.markers.quality import call_statistics
from gsplatform.steps.checking import run_suite
from gsplatform.steps.in_use import model_in_use, trials_in_use
from gsplatform.steps.stored import predictable
from gsplatform.steps.work import Recipe, Step, Work
from gsplatform.store.digests import genotypes_digest
from gsplatform.store.versions import Output, Version
from gsplatform.validation.gate import FAIL, judge_trials
from gsplatform.validation.gate_expectation import Known


def _recipe(work: Work, trait: str) -> Recipe | None:
    trials, phenotypes = work.get("trial_blues", trait), work.get("phenotypes", trait)
    if not trials.has("trial_blues"):
        return None
    blues, genotypes, previous = trials.table("trial_blues"), work.find("genotypes"), work.previous()
    tested = _tested(genotypes, blues["line"])
    earlier = trials_in_use(previous, trait) if previous else None
    model = model_in_use(previous, trait) if previous else None
    gates = list(work.before("gate", trait).values())
    accepted = sorted({each["trial"] for each in work.overrulings(trait, "accept")})
    settings = work.intake.settings.gate

    def compute() -> Output:
        known = {}
        if earlier:
            known["blues"] = earlier.blues([])
        if gates:
            known["verdicts"] = pd.concat([gate.table("gate") for gate in gates]).query("not quarantined")
        if model and tested:
            loaded = model.load()
            known["gebv"] = loaded.values(predictable(loaded, tested, model.version)[0]).set_index("line")["gebv"]
        plots = phenotypes.table("plots").query("excluded_reason.isna()")
        table = judge_trials(blues, plots, tested, Known(**known))
        table["quarantined"] = table["verdict"].eq(FAIL) & ~table["trial"].isin(accepted) & settings.quarantine
        facts = {"quarantined": table["trial"][table["quarantined"]].tolist()}
        return Output({"gate": table}, facts=facts, checks=run_suite("gate", table.set_index("trial")))

    own = [trials, phenotypes, *gates]
    others = [genotypes, model.version if model else None, *(earlier.by_cycle.values() if earlier else [])]
    return Recipe(
        compute,
        settings.model_dump() | {"accepted": accepted},
        [
            [each.digest for each in own],
            tested and genotypes_digest(tested),
            earlier and earlier.digest,
            model and model.version.id,
        ],
        [*own, *filter(None, others)],
    )


def _tested(genotypes: Version | None, lines: pd.Series) -> Genotypes | None:
    """Candidates, and markers that only they were typed for, have no say in a verdict."""
    if genotypes is None or (tested := genotypes.genotypes_among(lines)).lines.empty:
        return None
    return tested.take(columns=np.flatnonzero(call_statistics(tested, "markers")["call_rate"]))


STEP = Step("gate", "4", "traits measured", _recipe)
