"""What happened, append-only and hash-chained. Each entry is a file, so none is ever half written."""

import getpass
import hashlib
import json
from typing import Any

from gsplatform.store.files import now, read_json, write_json
from gsplatform.store.store import Store


def entries(store: Store, event: str | None = None) -> list[dict[str, Any]]:
    """Return the entries, or those of one kind of event, oldest first."""
    found = map(read_json, sorted((store.root / "journal").glob("[0-9]*.json")))
    return [entry for entry in found if event in (None, entry["event"])]


def length(store: Store) -> int:
    """Count the entries."""
    return sum(1 for _ in (store.root / "journal").glob("[0-9]*.json"))


def entry_hash(entry: dict[str, Any]) -> str:
    """Return the hash of everything in an entry but its own hash."""
    content = {key: value for key, value in entry.items() if key != "hash"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def append(store: Store, event: str, **details: object) -> None:
    """Add an entry."""
    with store.lock():
        last = max((store.root / "journal").glob("[0-9]*.json"), default=None)
        number, previous = (1, None) if last is None else (int(last.stem) + 1, read_json(last)["hash"])
        entry = {"number": number, "previous": previous, "time": now(), "user": _user(), "event": event, **details}
        write_json(store.root / "journal" / f"{number:08}.json", entry | {"hash": entry_hash(entry)})


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # Containers can run under a user id that has no name.
        return "unknown"
