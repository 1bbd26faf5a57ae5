"""What a decision rests on. It is worked out once, and stored with the decision."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from platform import python_version

import pandas as pd

import gsplatform
from gsplatform.analyses.analysis import PublishedWork, read
from gsplatform.models.fitting import options_of
from gsplatform.store.files import file_hash, identify
from gsplatform.store.store import Snapshot, Store
from gsplatform.store.versions import Output, Version, make_version

CODE_VERSION = "1"
OF_EVERY_CYCLE = ("phenotypes", "trial_blues", "gate")
OF_ITS_CYCLE = ("genotypes", "blues", "models", "promotion", "predictions", "reliability")
LIBRARIES = ("gsplatform", "numpy", "scipy", "pandas", "numba", "scikit-learn", "duckdb", "dagster")
Label = tuple[str, str, str | None]
"""A version's cycle, asset and trait."""


def _labelled(snapshot: Snapshot) -> Iterable[tuple[Label, str]]:
    return (((each.cycle, ref.asset, ref.trait), ref.id) for each in snapshot.results for ref in each.versions)


def versions_of(store: Store, snapshot: Snapshot) -> list[str]:
    """Return the id of every version that it takes to show a snapshot."""
    batches = Version(store, snapshot.intake).arrow("samples")["batch"].to_pylist()
    ids = [snapshot.intake, *batches, *snapshot.overall.values(), *(each for _, each in _labelled(snapshot))]
    return list(dict.fromkeys(ids))


def _chain(work: PublishedWork, traits: Sequence[str]) -> dict[str, Label]:
    """Return the versions behind some traits' predictions, with those of other traits that their models read."""
    store, cycles = work.intake.store, [*(result.cycle for result in work.earlier), work.cycle]
    pinned = {label: each for label, each in _labelled(store.snapshot(work.snapshot)) if label[0] in cycles}
    # A version that is reused names the inputs of the day when it was made, which had the same values.
    labels = {each: label for old in store.history(work.snapshot) for label, each in _labelled(old)}
    labels |= {each: label for label, each in pinned.items()}
    waiting = [
        each
        for (cycle, asset, trait), each in pinned.items()
        if trait in (None, *traits) and (asset in OF_EVERY_CYCLE or (asset in OF_ITS_CYCLE and cycle == work.cycle))
    ]
    found = set()
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            inputs = [labels.get(edge["id"]) for edge in Version(store, each).manifest["inputs"]]
            waiting += [pinned[label] for label in inputs if label in pinned]
    return {each: label for label, each in pinned.items() if each in found}


def traits_of(work: PublishedWork, result: Version) -> list[str]:
    """Return the traits that a result rests on. A design that names none counts the trials of them all."""
    return result.facts.get("traits") or work.intake.traits_until(work.cycle)


def make_basis(work: PublishedWork, result: Version, analysis: str) -> Version:
    """Store the versions, trials and files behind a result, and the hash of every manifest that an audit reads."""
    store = work.intake.store
    chain = _chain(work, traits_of(work, result))
    ids = [*versions_of(store, store.snapshot(work.snapshot)), result.id]
    manifests = {each: file_hash(Version(store, each).folder / "manifest.json") for each in ids}
    facts = {"manifests": manifests, "software": software(), "seeds": _seeds(store, chain, result)}

    def compute() -> Output:
        versions = pd.DataFrame(
            [(cycle, trait, asset, each) for each, (cycle, asset, trait) in chain.items()],
            columns=["cycle", "trait", "input_asset", "input_version"],
        )
        reads = read(work, "SELECT version, source_file FROM lineage WHERE input_asset = 'file' AND decision IS NULL")
        needless = set(reads["source_file"]) - set(reads["source_file"][reads["version"].isin(chain)])
        files = pd.DataFrame(work.intake.version.facts["files"].items(), columns=["source_file", "input_version"])
        files = files[~files["source_file"].isin(needless)].assign(input_asset="file")
        edges = pd.concat([versions, files], ignore_index=True).astype("str")
        edges = edges.assign(asset=analysis, version=result.id, code_version=result.manifest["code_version"])
        trials = read(
            work, "SELECT cycle, trial, trait, n_plots, heritability, excluded_reason FROM trials ORDER BY ALL"
        )
        seen = trials.merge(versions.loc[versions["input_asset"] == "trial_blues", ["cycle", "trait"]].astype("str"))
        return Output({"rests_on": edges, "decision_trials": seen}, facts=facts)

    return make_version(store, "basis", CODE_VERSION, compute, values=[work.snapshot, facts], inputs=[result])


def _seeds(store: Store, chain: dict[str, Label], result: Version) -> dict[str, int]:
    """Every other draw is seeded by a constant of the code or by names."""
    seeds = {}
    for each, (_, asset, trait) in chain.items():
        if asset == "models":
            settings = Version(store, each).manifest["settings"]
            seeds[f"model of {trait}"] = options_of(settings["model"], settings.get("options", {})).seed
    request = result.manifest["settings"]
    return seeds | ({result.manifest["step"]: request["seed"]} if "seed" in request else {})


@cache
def software() -> dict[str, str]:
    """Return the versions of what is running, with a hash of gsplatform's source, which a version number can miss."""
    root = Path(gsplatform.__file__).parent
    sources = {
        path.relative_to(root).as_posix(): hashlib.sha256(path.read_text("utf-8").encode()).hexdigest()
        for path in root.rglob("*.py")
    }
    libraries = {name: metadata.version(name) for name in LIBRARIES}
    return libraries | {"python": python_version(), "gsplatform source": identify(sources)}
