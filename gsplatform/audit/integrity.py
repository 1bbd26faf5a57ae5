"""Check stored files against their hashes. Nothing is read as data before it has passed."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from gsplatform.errors import InputError, some_of
from gsplatform.store import journal
from gsplatform.store.files import ID_LENGTH, file_hash, identify
from gsplatform.store.store import Snapshot, Store

MISSING, CHANGED = "is missing", "was changed"
ID, SHA256, TABLE_FILE = (
    re.compile(f"[0-9a-f]{{{ID_LENGTH}}}"),
    re.compile("[0-9a-f]{64}"),
    re.compile(r"[A-Za-z0-9_]+\.parquet"),
)
UNSEALED = {
    "step", "code_version", "settings", "inputs", "digest", "files", "rows", "facts", "checks", "made_at", "software",
}  # fmt: skip
"""The keys of a manifest from before they held their own hash."""
MALFORMED = (KeyError, TypeError, ValueError, AttributeError)


class Inspection:
    """Looks at each file once. Its methods return the files that a thing needs, as paths within the store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.faults: dict[str, str] = {}
        self.manifests: dict[str, dict[str, Any]] = {}
        self.unsealed: set[str] = set()
        self._hashes: dict[str, str | None] = {}
        self._versions: dict[str, set[str]] = {}
        self._snapshots: dict[str, tuple[Snapshot | None, set[str]]] = {}

    @property
    def looked_at(self) -> int:
        """How many files were read."""
        return sum(digest is not None for digest in self._hashes.values())

    def refuse(self, consequence: str) -> None:
        """Stop if anything was found."""
        if self.faults:
            found = some_of(f"store/{path} {problem}" for path, problem in self.faults.items())
            raise InputError(f"The record is damaged: {found}. {consequence} `gsplatform verify` says more.")

    def fault(self, path: str, problem: str = CHANGED) -> None:
        """Note the first thing that is wrong with a file."""
        self.faults.setdefault(path, problem)

    def file(self, path: str, sha256: str | None = None) -> bool:
        """Check that a file is there, and has a hash if one is given."""
        if path not in self._hashes:
            try:
                self._hashes[path] = file_hash(self.store.root / path)
            except OSError as error:
                self._hashes[path] = None
                self.fault(
                    path, MISSING if isinstance(error, FileNotFoundError) else f"cannot be read ({error.strerror})"
                )
        if sha256 not in (None, self._hashes[path]):
            self.fault(path)
        return path not in self.faults

    def json(self, path: str) -> dict[str, Any] | None:
        """Read a JSON file, if it is byte for byte what writing its content gives, on any system."""
        if not self.file(path):
            return None
        content = (self.store.root / path).read_bytes()
        try:
            value = json.loads(content)
        except (ValueError, RecursionError):
            value = None
        written = (json.dumps(value, indent=1) + "\n").encode()
        if isinstance(value, dict) and content in (written, written.replace(b"\n", b"\r\n")):
            return value
        self.fault(path)
        return None

    def raw(self, sha256: str) -> set[str]:
        """Check the copy of an input."""
        self.file(path := f"raw/{_named(SHA256, sha256)}", sha256)
        return {path}

    def entry(self, path: str) -> dict[str, Any] | None:
        """Return an entry of the journal, if it has its own hash."""
        entry = self.json(path)
        if entry and entry.get("hash") == journal.entry_hash(entry) and entry.get("number") == int(Path(path).stem):
            return entry
        self.fault(path)
        return None

    def version(self, version_id: str, sha256: str | None = None) -> set[str]:
        """Check a version's manifest and tables and, for an intake, the inputs that it read."""
        path = f"versions/{_named(ID, version_id)}/manifest.json"
        self.file(path, sha256)
        if version_id not in self._versions:
            self._versions[version_id] = needed = {path}
            try:
                if (manifest := self.json(path)) is not None:
                    needed |= self._contents(version_id, manifest)
            except MALFORMED:
                self.fault(path)
        return self._versions[version_id]

    def _contents(self, version_id: str, manifest: dict[str, Any]) -> set[str]:
        if manifest.keys() - {"genotypes"} == UNSEALED:
            self.unsealed.add(version_id)
        elif manifest["hash"] != journal.entry_hash(manifest):
            raise ValueError("its hash is not that of its content")
        self.manifests[version_id] = manifest
        files = {f"versions/{version_id}/{_named(TABLE_FILE, name)}": each for name, each in manifest["files"].items()}
        whole, needed = all([self.file(*each) for each in files.items()]), set(files)  # noqa: C419
        if manifest["step"] == "intake":
            needed.update(*map(self.raw, manifest["facts"]["files"].values()))
            if whole:
                samples = pq.ParquetFile(self.store.root / "versions" / version_id / "samples.parquet").read(["batch"])
                needed.update(*map(self.version, samples["batch"].unique().to_pylist()))
        return needed

    def snapshot(self, snapshot_id: str) -> tuple[Snapshot | None, set[str]]:
        """Check a snapshot and its versions. Return it if it can be trusted."""
        if snapshot_id not in self._snapshots:
            path = f"snapshots/{_named(ID, snapshot_id)}.json"
            self._snapshots[snapshot_id] = None, {path}
            try:
                if self.json(path) is not None:
                    self._snapshots[snapshot_id] = self._published(snapshot_id, path)
            except MALFORMED:
                self.fault(path)
        return self._snapshots[snapshot_id]

    def _published(self, snapshot_id: str, path: str) -> tuple[Snapshot, set[str]]:
        snapshot = self.store.snapshot(snapshot_id)
        stated_id, *content = asdict(snapshot).values()
        if not stated_id == snapshot_id == identify(*content):
            raise ValueError("its id is not the hash of its content")
        ids = [snapshot.intake, *snapshot.overall.values()]
        ids += [ref.id for result in snapshot.results for ref in result.versions]
        return snapshot, {path}.union(*map(self.version, ids))

    def decision(self, entry: dict[str, Any]) -> set[str]:
        """Check all that it takes to audit a decision, against the hashes that were recorded with it."""
        needed = self.version(entry["basis"], entry["basis_sha256"]) | self.version(entry["version"])
        if f"versions/{entry['basis']}/manifest.json" not in self.faults:
            pinned = self.manifests[entry["basis"]]["facts"]["manifests"]
            needed.update(*(self.version(*each) for each in pinned.items()))
        return needed.union(self.snapshot(entry["snapshot"])[1], *map(self.raw, entry["papers"].values()))


def _named(form: re.Pattern[str], name: str) -> str:
    """Only a hash, or a table's plain name, ever becomes part of a path."""
    if not form.fullmatch(name):
        raise ValueError(f"{name!r} names no stored file")
    return name
