"""Which decisions rest on a file or a trial, and whether they would be the same on today's data."""

from glob import escape
from pathlib import Path

import pandas as pd

from gsplatform.analyses.analysis import published_work, read
from gsplatform.audit.decisions import Decision, decisions, fresh_work
from gsplatform.audit.recomputing import compare_today
from gsplatform.errors import InputError, some_of
from gsplatform.inputs.settings import file_matches
from gsplatform.store.files import file_hash
from gsplatform.store.store import Store

SHORTEST_HASH = 8
FILES = """SELECT decision, source_file, input_version AS sha256 FROM lineage
WHERE input_asset = 'file' AND decision IS NOT NULL UNION ALL BY NAME FROM files"""
TRIALS = "SELECT decision, cycle, trial FROM decision_trials UNION ALL BY NAME SELECT cycle, trial FROM trials"
COLUMNS = {
    "decision": "str", "cycle": "str", "superseded_by": "str", "n_selected": "int64", "would_change": "boolean",
    "lines_in": "object", "lines_out": "object", "note": "str",
}  # fmt: skip


def impact(store: Store, file: str | Path | None, trial: str | None, cycle: str | None) -> pd.DataFrame:
    """Return a row for each decision that rests on what is named, or for every decision."""
    work, found = published_work(store), decisions(store)
    if cycle is not None and trial is None:
        raise InputError("--cycle says which year's trial is meant, so it goes with --trial.")
    if file is not None:
        resting = _on_file(read(work, FILES), Path(file))
        found = [each for each in found if each.name in resting]
    if trial is not None:
        trials = read(work, TRIALS)
        named = trials[(trials["trial"] == trial) & (trials["cycle"] == (cycle or trials["cycle"]))]
        if named.empty:
            within = f" in {cycle}" if cycle else ""
            raise InputError(f"There is no trial {trial}{within}. There are: {some_of(trials['trial'].unique(), 20)}.")
        found = [each for each in found if each.name in set(named["decision"])]
    stale = None
    try:
        fresh_work(store)
    except InputError as error:
        stale = str(error)
    later = {each.entry["supersedes"]: each.name for each in decisions(store)}
    rows = [
        each.entry | {"superseded_by": later.get(each.name)} | ({"note": stale} if stale else _today(each))
        for each in found
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def _on_file(files: pd.DataFrame, file: Path) -> set[str]:
    """Find a file by the end of its name, its hash or its content, and follow it through renamings."""
    given = file.as_posix()
    hashes = [file_hash(file)] if file.is_file() else [given] * (len(given) >= SHORTEST_HASH)
    names = [
        name
        for name in files["source_file"].unique()
        if file_matches(name, escape(given)) or file_matches(given, escape(name))
    ]
    matching = files["source_file"].isin(names) | files["sha256"].str.startswith(tuple(hashes))
    if not matching.any():
        raise InputError(
            f"No input is or was called {given}. Today's are: {some_of(files['source_file'].unique(), 20)}."
        )
    return set(files["decision"][files["sha256"].isin(files["sha256"][matching])].dropna())


def _today(decision: Decision) -> dict[str, object]:
    """The decision's own cycle is asked, so that corrections count and later years do not."""
    try:
        return compare_today(decision, published_work(decision.store, decision.entry["cycle"]))
    except InputError as error:
        return {"note": f"Its rule cannot be applied today: {error}"}
