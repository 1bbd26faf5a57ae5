"""Name the rivals of a validation: each model under each way of training it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from gsplatform.errors import InputError
from gsplatform.models.fitting import FEWEST_TRAINING_LINES, as_observations, options_of
from gsplatform.trials.policy import TrainingPolicy
from gsplatform.validation.study import Rival

MOST_RIVALS = 60
POLICY_FORMS = "all, base, last N, trials A,B, with parents or without parents, or several of those joined by +"


def labelled(models: Any) -> dict[str, dict[str, Any]]:
    """Take a model; a list of them; or a dict from labels to models, or to dicts of `model` and its own options."""

    def options(each: Any) -> dict[str, Any]:
        return dict(each) if isinstance(each, Mapping) else {"model": each}

    if isinstance(models, Mapping):
        if "model" in models:
            raise InputError('A dict of models goes from labels to models, as in {"mine": {"model": "gblup"}}.')
        return {str(label): options(each) for label, each in models.items()}
    listed = [options(each) for each in (models if isinstance(models, list | tuple) else [models])]
    found = {Rival(each.get("model", "auto")).method: each for each in listed}
    if len(found) < len(listed):
        raise InputError("Two of the models have the same name. Give them as a dict, with a label for each.")
    return found


def named_rivals(models: Any, shared: Mapping[str, Any], seed: int) -> dict[str, Rival]:
    """Make a rival of each model, and check its options before any is fitted."""
    rivals = {}
    for label, own in labelled(models).items():
        options = {**shared, **own}
        model, measured = options.pop("model", "auto"), options.pop("measured", False)
        given = options.pop("secondary", None)
        secondary = {} if given is None else {str(name): as_observations(each) for name, each in given.items()}
        if isinstance(model, str):
            options = {"seed": seed} | options
            options_of(model, {name: each for name, each in options.items() if name != "imputation"})
        rivals[label] = Rival(model, options, secondary=secondary, measured=measured)
    if not rivals:
        raise InputError("Name at least one model.")
    if any(each.measured for each in rivals.values()) and not any(each.secondary for each in rivals.values()):
        raise InputError("`measured` is about secondary traits, and none was named.")
    return rivals


def varied(rivals: Mapping[str, Rival], setting: str, choices: Mapping[str, Any]) -> dict[str, Rival]:
    """Cross the rivals with the choices for one of their fields. Only what differs goes into their names."""
    if len(rivals) * len(choices) > MOST_RIVALS:
        raise InputError(f"That makes {len(rivals) * len(choices)} rivals, and the limit is {MOST_RIVALS}.")
    crossed = {
        f"{name}, {label}" if len(choices) > 1 else name: replace(rival, **{setting: choice})
        for name, rival in rivals.items()
        for label, choice in choices.items()
    }
    return crossed or dict(rivals)


def with_training_sets(
    rivals: Mapping[str, Rival], policies: Sequence[str], training_sizes: Sequence[int], marker_counts: Sequence[int]
) -> dict[str, Rival]:
    """Cross the rivals with training policies, and with the points of curves."""
    texts = [policies] if isinstance(policies, str) else policies
    rivals = varied(rivals, "policy", {text: policy_from(text) for text in texts})
    rivals = varied(rivals, "training_size", _counts(training_sizes, "lines", FEWEST_TRAINING_LINES))
    return varied(rivals, "marker_count", _counts(marker_counts, "markers", 1))


def _counts(counts: Sequence[int], noun: str, least: int) -> dict[str, int]:
    numbers = np.atleast_1d(counts)
    if len(numbers) and (numbers.dtype.kind not in "iu" or numbers.min() < least):
        raise InputError(f"The numbers of {noun} must be whole, and at least {least}.")
    return {f"{count} {noun}": count for count in np.unique(numbers).tolist()}


def policy_from(text: str) -> TrainingPolicy:
    """Read a policy such as `last 2 + without parents`."""
    given: dict[str, Any] = {}
    try:
        for part in map(str.strip, re.split(r"\+(?=\s*(?:all|base|last|trials?|with|without)\b)", text)):
            if part.lower() in ("all", "base"):
                given["cycles"] = part.lower()
            elif found := re.fullmatch(r"last[ =-]*([0-9]{1,6})", part, re.IGNORECASE):
                given["cycles"] = int(found[1])
            elif found := re.fullmatch(r"trials?[ =]+(.+)", part, re.IGNORECASE):
                given["trials"] = [name.strip() for name in found[1].split(",")]
            elif found := re.fullmatch(r"with(out)?[ -]parents", part, re.IGNORECASE):
                given["parents"] = "never" if found[1] else "always"
            else:
                given[part] = None
        return TrainingPolicy(**given)
    except ValidationError:
        raise InputError(f"The training policy {text!r} is not one of: {POLICY_FORMS}.") from None
