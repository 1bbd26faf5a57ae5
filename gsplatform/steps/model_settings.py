"""Hold the settings of a trait's model against the whole programme."""

from gsplatform.errors import InputError, some_of
from gsplatform.inputs.settings import SETTINGS_FILE, Settings
from gsplatform.models.fitting import model_named
from gsplatform.models.reach import named_genes
from gsplatform.steps.intake import Intake
from gsplatform.steps.samples import typed_markers


def refuse_mistakes(intake: Intake, trait: str) -> None:
    """Say what the settings of a trait's model name and the programme does not have."""
    settings = intake.settings
    method, options = settings.model_of(trait)
    genes, scanned = {*named_genes(options)}, options.get("hits_of")
    if genes and (unknown := sorted(genes - typed_markers(intake.store, intake.samples))):
        problem = f"major_genes names {some_of(unknown)}, which no genotype file has. Correct the name"
    elif scanned and scanned not in settings.traits[trait].secondary:
        problem = f'hits_of names {scanned}, which is not a secondary trait of it. Add secondary = ["{scanned}"]'
    elif model_named(method).uses_pedigree and intake.version.table("pedigree").empty:
        problem = f"{method} needs a pedigree. Add inputs/pedigree.csv, or choose another model"
    elif settings.training.parents != "as others" and intake.version.table("pedigree").empty:
        problem = "training.parents needs a pedigree. Add inputs/pedigree.csv, or remove the setting"
    else:
        return
    raise InputError(f"{SETTINGS_FILE}, for {trait}: {problem}.")


def unused_secondary(settings: Settings, trait: str) -> list[str]:
    """Return a sentence if a trait has secondary traits that its model does not read."""
    method, options = settings.model_of(trait)
    unused = [name for name in settings.traits[trait].secondary if name != options.get("hits_of")]
    if not unused or model_named(method).uses_secondary:
        return []
    return [f"The model {method} learns nothing from {some_of(unused)}. multi-trait would."]
