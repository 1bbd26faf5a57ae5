"""Writes that are whole or absent, whenever the process or the power stops."""

import errno
import hashlib
import json
import os
import re
import shutil
import time
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gsplatform.errors import InputError

ID_LENGTH = 20
SCRATCH_NAME = re.compile(r"\.[0-9a-f]{12}\.tmp(\.wal)?")
ABANDONED_SECONDS = 24 * 3600
# SQLite gives the last where it has no room for its shared memory.
FULL_DISK = re.compile(
    "No space left on device|not enough space on the disk|quota exceeded|disk is full|disk I/O error"
)


def identify(*parts: object) -> str:
    """Return a short hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:ID_LENGTH]


def file_hash(path: Path) -> str:
    """Return the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def now() -> str:
    """Return the time in UTC, as ISO 8601."""
    return datetime.now(UTC).isoformat()


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Lend an unused name in a folder, and remove whatever is left under it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".{uuid.uuid4().hex[:12]}.tmp"
    try:
        yield path
    finally:
        _remove(path)


def sweep(folder: Path) -> None:
    """Remove what killed processes left under lent names, once it is too old to be another's work in hand."""
    for path in folder.glob(".*.tmp*"):
        with suppress(OSError):
            if SCRATCH_NAME.fullmatch(path.name) and time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink(missing_ok=True)


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    """Turn the many ways in which libraries say that the disk is full into one."""
    try:
        yield
    except Exception as error:
        if not FULL_DISK.search("".join(traceback.format_exception(error))):
            raise
        raise OSError(
            errno.ENOSPC, "The disk is full, or takes no writes. Nothing was lost: make room, and run again."
        ) from None


def commit(temporary: Path, path: Path) -> None:
    """Sync a finished file or folder, and give it its name."""
    for file in temporary.iterdir() if temporary.is_dir() else [temporary]:
        with file.open("r+b") as handle:
            os.fsync(handle.fileno())
    _sync_folder(temporary)
    temporary.replace(path)
    _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    if os.name == "posix" and path.is_dir():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_json(path: Path, value: object) -> None:
    """Write or replace a JSON file."""
    with scratch(path.parent) as temporary:
        temporary.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")
        commit(temporary, path)


def read_json(path: Path) -> Any:
    """Read a JSON file."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        raise InputError(
            f"{path} is damaged. Restore it from a backup; `gsplatform verify` says what rests on it."
        ) from None
