"""What happened, append-only and hash-chained. Each entry is a file, so none is ever half written."""

import getpass
import hashlib
import json
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from gsplatform.store.files import now, read_json, write_json
from gsplatform.store.store import Store

ANALYSIS_EVENT, DECISION_EVENT = "analysis", "decision"


def entries(store: Store, event: str | None = None) -> list[dict[str, Any]]:
    """Return the entries, or those of one kind of event, oldest first."""
    found = map(read_json, sorted((store.root / "journal").glob("[0-9]*.json")))
    return [entry for entry in found if event in (None, entry["event"])]


def decision_entry(store: Store, name: str) -> dict[str, Any] | None:
    """Return the entry that recorded a decision."""
    return next((entry for entry in entries(store, DECISION_EVENT) if entry["decision"] == name), None)


def length(store: Store) -> int:
    """Count the entries."""
    return sum(1 for _ in (store.root / "journal").glob("[0-9]*.json"))


def entry_hash(entry: dict[str, Any]) -> str:
    """Return the hash of everything in an entry but its own hash."""
    content = {key: value for key, value in entry.items() if key != "hash"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def head_path(store: Store) -> Path:
    """Return the file that names the last entry, whose loss the chain alone would not show."""
    return store.root / "journal" / "head.json"


def append(store: Store, event: str, **details: object) -> dict[str, Any]:
    """Add an entry, and return it."""
    with store.lock():
        last, head = max((store.root / "journal").glob("[0-9]*.json"), default=None), head_path(store)
        ends = [read_json(path) for path in (head, last) if path and path.exists()] or [{"number": 0, "hash": None}]
        # After a lost entry the chain goes on from the head, so that the gap stays in sight.
        end = max(ends, key=lambda each: each["number"])
        if not head.exists():
            write_json(head, {"number": end["number"], "hash": end["hash"]})
        entry = {"number": end["number"] + 1, "previous": end["hash"], "time": now(), "user": user_name()}
        entry |= {"gsplatform": metadata.version("gsplatform"), "event": event, **details}
        entry["hash"] = entry_hash(entry)
        write_json(entry_path(store, entry["number"]), entry)
        # The entry stands even if the disk is now full, and a head may lag.
        with suppress(OSError):
            write_json(head, {"number": entry["number"], "hash": entry["hash"]})
    return entry


def entry_path(store: Store, number: int) -> Path:
    """Return where an entry is."""
    return store.root / "journal" / f"{number:08}.json"


def user_name() -> str:
    """Return the name under which this process runs."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # Containers can run under a user id that has no name.
        return "unknown"
