"""Put results in use, all at once or not at all, and finish what a killed process left."""

from typing import Any

from gsplatform.errors import InputError
from gsplatform.inputs.settings import SETTINGS_FILE
from gsplatform.steps.identity import check_identity
from gsplatform.steps.intake import Intake, input_paths
from gsplatform.steps.overrulings import recorded
from gsplatform.steps.plan import Plan
from gsplatform.store import journal
from gsplatform.store.files import file_hash, sweep
from gsplatform.store.query import is_up_to_date
from gsplatform.store.store import Snapshot, Store
from gsplatform.store.versions import Version
from gsplatform.store.warehouse import refresh_warehouse


def recover(store: Store) -> None:
    """Move the pointer if the journal says that a snapshot was published after it, and remove old scratch files."""
    if not store.root.exists():
        return
    with store.lock():
        pointer = store.pointer()["snapshot"]
        for entry in journal.entries(store, "published")[-1:]:
            if entry["snapshot"] != pointer and store.snapshot(entry["snapshot"]).parent == pointer:
                store.point(entry["snapshot"])
    for folder in (store.programme, store.programme / "reports", store.root, *store.root.glob("[!.]*/")):
        sweep(folder)


def publish(intake: Intake, *, rebuild: bool = False) -> Snapshot | None:
    """Put the results of these inputs in use and refresh the warehouse. Return None while a cycle is stale."""
    store = intake.store
    with store.lock():
        plan = Plan(intake, rebuild=rebuild)
        if plan.stale:
            return None
        _refuse_to_go_back(plan)
        plan.refuse_removals()
        snapshot = plan.snapshot if plan.snapshot and plan.is_published else _next_snapshot(plan)
        if store.pointer() != {"snapshot": snapshot.id, "failure": None}:
            store.point(snapshot.id)
        if not is_up_to_date(store):
            refresh_warehouse(store)
    return snapshot


def _refuse_to_go_back(plan: Plan) -> None:
    """A slow run must not replace results that a quicker one made from later inputs."""
    intake, store = plan.intake, plan.store
    if plan.snapshot is None or plan.snapshot.intake in (intake.version.id, intake.version.facts.get("after")):
        return
    files = {path.relative_to(store.programme).as_posix(): file_hash(path) for path in input_paths(store)}
    if not intake.is_of(files, recorded(store)):
        raise InputError("The inputs changed during this run, and another run has published since. Run again.")


def _append_once(store: Store, event: str, **details: object) -> None:
    """Add an entry, unless a run that died before it published has done so."""
    entries = journal.entries(store)
    since = max((entry["number"] for entry in entries if entry["event"] == "published"), default=0)
    wanted = {"event": event, **details}
    if not any(entry["number"] > since and wanted.items() <= entry.items() for entry in entries):
        journal.append(store, event, **details)


def _next_snapshot(plan: Plan) -> Snapshot:
    store, intake = plan.store, plan.intake
    results = [result for each in plan.cycles if (result := store.result(each.result_id))]
    newest = results[-1].find("genotypes")
    overall = {"identity": check_identity(intake, Version(store, newest)).id} if newest else {}
    snapshot = store.save_snapshot(plan.snapshot.id if plan.snapshot else None, intake.version.id, results, overall)
    files, before = (intake.version.facts["files"], plan.published.version.facts["files"] if plan.published else {})
    changed = {name: sha256 for name, sha256 in files.items() if before.get(name) != sha256}
    if SETTINGS_FILE in changed:
        _append_once(store, "settings changed", sha256=changed[SETTINGS_FILE])
    arrivals = intake.samples[intake.samples["source_file"].isin(changed)]
    counts = arrivals.fillna({"counts_from": results[0].cycle}).groupby(["source_file", "counts_from"]).size()
    for (file, cycle), samples in counts.items():
        _append_once(store, "batch arrived", file=file, counts_from=cycle, samples=int(samples))
    remade = {each.cycle: each.reason for each in plan.cycles if each.state != "current"}
    journal.append(store, "published", snapshot=snapshot.id, files=changed, cycles=remade)
    return snapshot


def record_failure(intake: Intake, cycle: str, checks: list[dict[str, Any]]) -> None:
    """Keep the checks that stopped a run, beside the snapshot that stays in use."""
    store, failure = intake.store, {"intake": intake.version.id, "cycle": cycle, "checks": checks}
    with store.lock():
        if (pointer := store.pointer())["failure"] != failure:
            journal.append(store, "checks failed", **failure)
            store.point(pointer["snapshot"], failure)
        if not is_up_to_date(store):
            refresh_warehouse(store)
