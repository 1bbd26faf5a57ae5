"""Look over the whole store, and say what rests on each file that is changed or missing."""

import re
from dataclasses import asdict, dataclass
from typing import Any

from gsplatform.audit.integrity import ID, MALFORMED, MISSING, SHA256, Inspection
from gsplatform.errors import count_of, some_of
from gsplatform.store import journal
from gsplatform.store.query import warehouse_path
from gsplatform.store.store import FORMAT, CycleResult, Snapshot, Store

HEAD, POINTER = "journal/head.json", "current.json"


@dataclass(frozen=True)
class Fault:
    """A stored file that is not as it was written."""

    path: str
    problem: str
    what: str
    """What the file is."""
    results: list[str]
    """The results in use that rest on it."""
    decisions: list[str]
    """The decisions whose audit or replay needs it."""

    def __str__(self) -> str:
        lines = [f"{self.path} {self.problem}. It is {self.what}."]
        lines += [f"  Results in use that rest on it: {some_of(self.results, 8)}"] * bool(self.results)
        lines += [f"  Decisions that need it: {some_of(self.decisions, 20)}"] * bool(self.decisions)
        return "\n".join(lines if len(lines) > 1 else [*lines, "  No result in use and no decision rests on it."])


@dataclass(frozen=True)
class Verification:
    """What `verify` found."""

    n_files: int
    faults: list[Fault]
    n_unsealed: int
    """Manifests from gsplatform 0.1.0 that no decision pins. They have no hash, so only their form is checked."""

    @property
    def ok(self) -> bool:
        """Whether everything is as it was written."""
        return not self.faults

    def __str__(self) -> str:
        if self.faults:
            summary = f"Damaged: {len(self.faults):,} of the store's files. Restore them from a backup."
            return "\n".join([*map(str, self.faults), summary])
        older = f" {count_of(self.n_unsealed, 'manifest')} from an older release can be checked only for their form."
        return f"All {self.n_files:,} files of the store are as they were written." + older * bool(self.n_unsealed)


def verify(store: Store) -> Verification:
    """Check every file. What a killed or running process has not finished is no fault."""
    inspection = Inspection(store)
    # Whatever names a file is read before that file is looked for, so a run may go on meanwhile.
    published_before = warehouse_path(store).exists()
    pointer = inspection.json(POINTER) if (store.root / POINTER).exists() else None
    entries = _journal(inspection)
    decisions = [entry for entry in entries if entry["event"] == journal.DECISION_EVENT]
    needs = {entry["decision"]: inspection.decision(entry) for entry in decisions}
    for entry in entries:
        if "analysis" in entry:
            inspection.version(entry["version"])
    named = [entry["snapshot"] for entry in entries if entry["event"] == "published"]
    ids = dict.fromkeys([*named, *_listed(store, "snapshots", ID, ".json")])
    snapshots = {each: found for each in ids if (found := inspection.snapshot(each)[0])}
    _results(inspection, list(snapshots.values()))
    for each in _listed(store, "versions", ID):
        inspection.version(each)
    for each in _listed(store, "raw", SHA256):
        inspection.raw(each)
    for each in {edge["id"] for manifest in list(inspection.manifests.values()) for edge in manifest["inputs"]}:
        if ID.fullmatch(each):
            inspection.version(each)
    if pointer is not None:
        _pointer(inspection, pointer, set(ids), entries)
    elif (named and published_before) or decisions or any(each.parent for each in snapshots.values()):
        inspection.fault(POINTER, MISSING)
    if inspection.looked_at and inspection.json("format.json") not in [{"format": n + 1} for n in range(FORMAT)]:
        inspection.fault("format.json")

    current = snapshots.get(str(pointer and pointer.get("snapshot")))
    faults = [_explain(inspection, path, current, decisions, needs) for path in sorted(inspection.faults)]
    pinned = {path.split("/")[1] for paths in needs.values() for path in paths}
    return Verification(inspection.looked_at, faults, len(inspection.unsealed - pinned))


def _listed(store: Store, folder: str, form: re.Pattern[str], suffix: str = "") -> list[str]:
    names = (path.name.removesuffix(suffix) for path in (store.root / folder).glob(f"*{suffix}"))
    return sorted(filter(form.fullmatch, names))


def _journal(inspection: Inspection) -> list[dict[str, Any]]:
    """Return the entries that are whole, having checked each link and the head."""
    store = inspection.store
    head = inspection.json(HEAD) if journal.head_path(store).exists() else None
    numbers = {int(name) for name in _listed(store, "journal", re.compile("[0-9]{8}"), ".json")}
    found = {number: inspection.entry(f"journal/{number:08}.json") for number in sorted(numbers)}
    hashes = {0: None} | {number: entry["hash"] for number, entry in found.items() if entry}
    entries = [entry for entry in found.values() if entry]
    for entry in entries:
        before = f"journal/{entry['number'] - 1:08}.json"
        if entry["number"] - 1 not in {0} | numbers:
            inspection.fault(before, MISSING)
        elif hashes.get(entry["number"] - 1, entry["previous"]) != entry["previous"]:
            inspection.fault(before)
    if head is None:
        if any("gsplatform" in entry for entry in entries):
            inspection.file(HEAD)
    elif list(head) != ["number", "hash"] or type(number := head["number"]) is not int:
        inspection.fault(HEAD)
    elif number not in {0} | numbers and head["hash"] not in hashes.values():
        inspection.fault(f"journal/{number:08}.json", MISSING)
    elif (number in hashes or number not in numbers) and hashes.get(number, "") != head["hash"]:
        inspection.fault(HEAD)
    return entries


def _results(inspection: Inspection, snapshots: list[Snapshot]) -> None:
    """A published result is copied in its snapshot. Of any other, only what it names can be checked."""
    copies = {result.id: asdict(result) for snapshot in snapshots for result in snapshot.results}
    for each in {*copies, *_listed(inspection.store, "results", ID, ".json")}:
        path = f"results/{each}.json"
        try:
            if (stored := inspection.json(path)) is None:
                continue
            if copies.get(each, stored) != stored or stored["id"] != each:
                raise ValueError("it is not what was published")
            for ref in CycleResult.from_json(stored).versions:
                inspection.version(ref.id)
        except MALFORMED:
            inspection.fault(path)


def _pointer(inspection: Inspection, pointer: dict[str, Any], known: set[str], entries: list[dict[str, Any]]) -> None:
    try:
        failure, recorded = pointer["failure"], [entry for entry in entries if entry["event"] == "checks failed"]
        if pointer["snapshot"] not in {*known, None} or not (pointer["snapshot"] or failure):
            raise ValueError("it names no snapshot")
        if failure and not any(failure.items() <= entry.items() for entry in recorded):
            raise ValueError("the journal has no such failure")
    except MALFORMED:
        inspection.fault(POINTER)


def _explain(
    inspection: Inspection,
    path: str,
    current: Snapshot | None,
    decisions: list[dict[str, Any]],
    needs: dict[str, set[str]],
) -> Fault:
    folder, _, rest = path.partition("/")
    name = rest.partition("/")[0].removesuffix(".json")
    needing = [decision for decision, paths in needs.items() if path in paths]
    results = []
    if folder == "versions":
        what = f"part of a version of {inspection.manifests.get(name, {}).get('step', 'some step')}"
        results = _made_from(inspection, name, current) if current else []
    elif folder == "raw":
        intakes = [each["facts"]["files"] for each in inspection.manifests.values() if each["step"] == "intake"]
        lists = [*intakes, *(entry["papers"] for entry in decisions)]
        files = sorted({file for each in lists for file, sha256 in each.items() if sha256 == name})
        what = f"the archived copy of {some_of(files) or 'an input'}"
    elif folder == "journal":
        what = "the end mark of the journal" if path == HEAD else "an entry of the journal, which may be a decision"
        needing = [entry["decision"] for entry in decisions if name.isdigit() and entry["number"] > int(name)]
    else:
        kinds = {"snapshots": "a publication of results", "results": "the list of one cycle's versions"}
        what = kinds.get(folder, "the mark of the results in use" if path == POINTER else "the store's format number")
        results = [f"cycle {each.cycle}" for each in (current.results if current else []) if each.id == name]
    whole = path in (POINTER, "format.json") or (current is None and folder == "snapshots")
    if not results and (whole or (current and path in inspection.snapshot(current.id)[1])):
        results = ["all"]
    return Fault(f"store/{path}", inspection.faults[path], what, results, needing)


def _made_from(inspection: Inspection, version_id: str, current: Snapshot) -> list[str]:
    """Name the versions in use that are this one, or were made from it."""
    affected, more = set[str](), {version_id}
    while more:
        affected |= more
        users = (each for each, facts in inspection.manifests.items() if any(e["id"] in more for e in facts["inputs"]))
        more = set(users) - affected
    return [
        " ".join(filter(None, [result.cycle, ref.trait, ref.asset]))
        for result in reversed(current.results)
        for ref in reversed(result.versions)
        if ref.id in affected
    ]
