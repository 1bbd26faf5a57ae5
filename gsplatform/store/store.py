"""The layout of store/: raw copies, snapshots and the pointer to the one in use. Standard library only."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from gsplatform.errors import InputError
from gsplatform.store.files import commit, file_hash, identify, now, read_json, scratch, write_json

FORMAT = 1


@dataclass(frozen=True)
class VersionRef:
    """Which version an asset has in a cycle, for one trait or for all."""

    asset: str
    trait: str | None
    id: str


@dataclass(frozen=True)
class CycleResult:
    """The checked versions of one cycle."""

    id: str
    cycle: str
    fingerprint: str
    """A hash of the data and settings up to this cycle."""
    code: str
    versions: list[VersionRef]

    def find(self, asset: str, trait: str | None = None) -> str | None:
        """Return the id of an asset's version, if the cycle has one."""
        return next((ref.id for ref in self.versions if (ref.asset, ref.trait) == (asset, trait)), None)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Make it from its stored form."""
        fields: dict[str, Any] = stored | {"versions": [VersionRef(**ref) for ref in stored["versions"]]}
        return cls(**fields)


@dataclass(frozen=True)
class Snapshot:
    """A consistent set of results for all cycles, and the inputs that they came from."""

    id: str
    parent: str | None
    published_at: str
    intake: str
    results: list[CycleResult]
    overall: dict[str, str]
    """The versions that belong to no cycle, by step."""


class Store:
    """The record of one programme."""

    def __init__(self, programme: Path) -> None:
        self.programme = programme
        self.root = programme / "store"
        self.dagster_home = programme / ".dagster"
        self._format = self.root / "format.json"
        if self._format.exists() and (found := read_json(self._format)["format"]) > FORMAT:
            raise InputError(
                f"The store is in format {found}, from a newer gsplatform; this one reads up to format {FORMAT}. "
                "Upgrade gsplatform. Nothing was changed."
            )

    def lock(self) -> AbstractContextManager[Any]:
        """Return the lock for moving the pointer and appending to the journal."""
        from filelock import FileLock

        return FileLock(self.root / ".lock", is_singleton=True)

    def turn(self, command: str) -> Any:
        """Return the lock that a command holds while it lasts. The system frees it if the process dies."""
        from filelock import FileLock

        return FileLock(self.dagster_home / command / ".lock", is_singleton=True)

    def archive(self, path: Path) -> str:
        """Keep a copy of a file, and return the SHA-256 of that copy."""
        if not self._format.exists():
            write_json(self._format, {"format": FORMAT})
        if self.raw(sha256 := file_hash(path)).exists():
            return sha256
        with scratch(self.root / "raw") as temporary:
            shutil.copyfile(path, temporary)
            # The original may have changed in the meantime.
            sha256 = file_hash(temporary)
            commit(temporary, self.raw(sha256))
        return sha256

    def raw(self, sha256: str) -> Path:
        """Return where the copy of a file is."""
        return self.root / "raw" / sha256

    def result(self, result_id: str) -> CycleResult | None:
        """Return a cycle's result, if it was finished."""
        path = self.root / "results" / f"{result_id}.json"
        return CycleResult.from_json(read_json(path)) if path.exists() else None

    def save_result(self, result: CycleResult) -> None:
        """Record that a cycle is finished and checked."""
        write_json(self.root / "results" / f"{result.id}.json", asdict(result))

    def snapshot(self, snapshot_id: str) -> Snapshot:
        """Read a snapshot."""
        stored = read_json(self.root / "snapshots" / f"{snapshot_id}.json")
        return Snapshot(**stored | {"results": [CycleResult.from_json(result) for result in stored["results"]]})

    def save_snapshot(
        self, parent: str | None, intake: str, results: list[CycleResult], overall: dict[str, str]
    ) -> Snapshot:
        """Write a snapshot. It is not in use until `point` names it."""
        published_at = now()
        snapshot_id = identify(parent, published_at, intake, [asdict(result) for result in results], overall)
        snapshot = Snapshot(snapshot_id, parent, published_at, intake, results, overall)
        write_json(self.root / "snapshots" / f"{snapshot.id}.json", asdict(snapshot))
        return snapshot

    def pointer(self) -> dict[str, Any]:
        """Return the id of the `snapshot` in use, and the `failure` of the last run if it failed."""
        path = self.root / "current.json"
        return read_json(path) if path.exists() else {"snapshot": None, "failure": None}

    def point(self, snapshot: str | None, failure: dict[str, Any] | None = None) -> None:
        """Move the pointer. Hold the lock."""
        write_json(self.root / "current.json", {"snapshot": snapshot, "failure": failure})

    def current(self) -> Snapshot | None:
        """Return the snapshot in use."""
        return next(self.history(self.pointer()["snapshot"]), None)

    def history(self, snapshot_id: str | None) -> Iterator[Snapshot]:
        """Yield a snapshot and those before it, newest first."""
        while snapshot_id is not None:
            snapshot = self.snapshot(snapshot_id)
            yield snapshot
            snapshot_id = snapshot.parent
