"""Genomic selection for plant-breeding programmes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gsplatform.errors import InputError as InputError
    from gsplatform.inputs.genotype_files import read_genotypes as read_genotypes
    from gsplatform.markers.differentiation import fst as fst
    from gsplatform.markers.genotypes import Genotypes as Genotypes
    from gsplatform.markers.imputation import imputation_accuracy as imputation_accuracy
    from gsplatform.markers.imputation import impute as impute
    from gsplatform.markers.quality import filter_markers as filter_markers
    from gsplatform.markers.relationship import kinship as kinship
    from gsplatform.models.association import associate as associate
    from gsplatform.models.fitting import fit as fit
    from gsplatform.programme.programme import Programme as Programme
    from gsplatform.selection.crosses import score_crosses as score_crosses
    from gsplatform.selection.mating import plan_crosses as plan_crosses
    from gsplatform.selection.training_sets import choose_training_set as choose_training_set
    from gsplatform.selection.training_sets import design_training_set as design_training_set
    from gsplatform.validation.cross_validation import cross_validate as cross_validate

# Imported on first use, so that `gsplatform sql` does not wait for SciPy.
_HOMES = {
    "Genotypes": "markers.genotypes",
    "InputError": "errors",
    "Programme": "programme.programme",
    "associate": "models.association",
    "choose_training_set": "selection.training_sets",
    "cross_validate": "validation.cross_validation",
    "design_training_set": "selection.training_sets",
    "filter_markers": "markers.quality",
    "fit": "models.fitting",
    "fst": "markers.differentiation",
    "imputation_accuracy": "markers.imputation",
    "impute": "markers.imputation",
    "kinship": "markers.relationship",
    "plan_crosses": "selection.mating",
    "read_genotypes": "inputs.genotype_files",
    "score_crosses": "selection.crosses",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gsplatform' has no attribute {name!r}")
    return getattr(import_module(f"gsplatform.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
