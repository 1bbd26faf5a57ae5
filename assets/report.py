"""Keep the newest cycle's report in step with the results. This needs no Dagster, so an idle run stays quick."""

from pathlib import Path

from gsplatform.store.files import read_json, write_json
from gsplatform.store.store import Store


def refresh_report(store: Store) -> Path:
    """Write the report unless that of the snapshot in use is there, and return where it is."""
    note, snapshot = store.dagster_home / "report.json", store.pointer()["snapshot"]
    if note.exists() and (last := read_json(note))["snapshot"] == snapshot:
        path: Path = store.programme / last["file"]
        if path.exists():
            return path
    from gsplatform.report.page import write_report

    path = write_report(store)
    write_json(note, {"snapshot": snapshot, "file": path.relative_to(store.programme).as_posix()})
    return path
