"""Turn a person's command into overrulings of the published results, or say why it makes no sense."""

from collections.abc import Sequence

from gsplatform.analyses.analysis import published_work
from gsplatform.errors import InputError, some_of
from gsplatform.steps.in_use import model_in_use
from gsplatform.steps.overrulings import Overruling, covered
from gsplatform.steps.work import Work
from gsplatform.store.store import Store
from gsplatform.store.versions import Version

BEYOND_PROMOTION = {"finite_effects", "variance_range"}
"""A model that fails these has no numbers to predict with."""


def acceptances(store: Store, trial: str, traits: Sequence[str], cycle: str | None) -> list[Overruling]:
    """Let a quarantined trial in, for some traits or for all in which it failed."""
    work = published_work(store)
    quarantined = [
        {"cycle": label, "trait": trait, "trial": name}
        for trait in work.intake.traits_until(work.cycle)
        for label, gate in work.so_far("gate", trait).items()
        for name in gate.facts["quarantined"]
    ]
    own = [each for each in quarantined if each["trial"] == trial and cycle in (None, each["cycle"])]
    if not own or not {each["trait"] for each in own} >= set(traits):
        listed = some_of([f"{each['trial']} ({each['trait']}, {each['cycle']})" for each in quarantined], 20)
        what = f"{trial}{f' for {some_of(traits)}' * bool(traits)}"
        raise InputError(f"{what} is not in quarantine. " + (f"These are: {listed}." if listed else "No trial is."))
    own = [each for each in own if not traits or each["trait"] in traits]
    if len(cycles := dict.fromkeys(each["cycle"] for each in own)) > 1:
        raise InputError(f"{trial} is in quarantine in {some_of(cycles)}. Name one with --cycle.")
    return [_overruling(work, action="accept", **each) for each in own]


def promotion(store: Store, trait: str) -> Overruling:
    """Use the newest cycle's own model."""
    work = published_work(store)
    model, in_use = own_model(work, trait), model_in_use(work, trait)
    if in_use and in_use.version.id == model.id:
        raise InputError(f"The model of {trait} in {work.cycle} is in use already.")
    if broken := [check.message for check in model.checks if not check.passed and check.name in BEYOND_PROMOTION]:
        raise InputError(f"The model of {trait} in {work.cycle} cannot predict. {broken[0]}.")
    return _overruling(work, action="promote", cycle=work.cycle, trait=trait)


def rollback(store: Store, trait: str, to: str | None) -> Overruling:
    """Use the model that was in use in an earlier cycle: by default, the last one before the present model."""
    work = published_work(store)
    own_model(work, trait)
    now, choices = model_in_use(work, trait), []
    for result in work.earlier:
        if (then := model_in_use(work.until(result.cycle), trait)) and (not now or then.version.id != now.version.id):
            choices.append(result.cycle)
    labels = list(work.intake.cycles)
    older = [label for label in choices if not now or labels.index(label) < labels.index(now.cycle)]
    if to is None and not older:
        raise InputError(f"{trait} has no earlier model to go back to.")
    if to is not None and to not in choices:
        others = f"Choose one of {some_of(choices, 30)}." if choices else "No cycle has."
        raise InputError(f"Cycle {to} has no other model of {trait} to go back to. {others}")
    return _overruling(work, action="rollback", cycle=work.cycle, trait=trait, to=to or older[-1])


def own_model(work: Work, trait: str) -> Version:
    """Return the model that a cycle trained, in use or not."""
    models = {
        ref.trait: each
        for ref in work.upstream
        if ref.asset == "models" and (each := work.get(ref.asset, ref.trait)).has("models")
    }
    if trait not in models:
        raise InputError(f"Cycle {work.cycle} has no model of {trait}. It has: {some_of(models, 30) or 'none'}.")
    return models[trait]


def _overruling(work: Work, **what: str) -> Overruling:
    return what | {"covers": covered(what, work.intake.records, work.intake.cycles)}
