"""One decision as a zip file: the part of the store that it takes to audit and replay it."""

import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import duckdb
import pyarrow as pa

from gsplatform.audit.chain import intact_files
from gsplatform.audit.decisions import Decision, decisions
from gsplatform.audit.integrity import ID, MALFORMED, SHA256, TABLE_FILE
from gsplatform.errors import InputError
from gsplatform.inputs.text import MEGABYTE
from gsplatform.store.files import commit, scratch
from gsplatform.store.store import Store

MEMBER = re.compile(
    rf"(?:[^/]*/)?(store/(?:format\.json|journal/[0-9]{{8}}\.json|raw/{SHA256.pattern}|snapshots/{ID.pattern}\.json"
    rf"|versions/{ID.pattern}/(?:manifest\.json|{TABLE_FILE.pattern})))"
)
"""Nothing else is unpacked. An archive that was unzipped and zipped again can have a folder around it."""
MOST_MEMBERS, LARGEST_JSON = 200_000, 100 * MEGABYTE
README = """This is one decision of a breeding programme, with the raw files and results that it rests on.
audit.json describes it, and names each raw file. Their copies are in store/raw, under their SHA-256.
To recompute it, install gsplatform and run: gsplatform audit --archive THIS.zip --replay
"""


def write_archive(decision: Decision, audit: str, path: Path) -> None:
    """Write the archive whole, or not at all."""
    if path.suffix.lower() != ".zip":
        raise InputError(f"An archive is a zip file. Call it {path.stem}.zip.")
    with scratch(path.parent) as temporary:
        with ZipFile(temporary, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr("README.txt", README)
            archive.writestr("audit.json", audit)
            for name in ["format.json", *intact_files(decision)]:
                method = ZIP_STORED if name.endswith(".parquet") else ZIP_DEFLATED
                archive.write(decision.store.root / name, f"store/{name}", method)
        commit(temporary, path)


@contextmanager
def opened(path: Path) -> Iterator[Decision]:
    """Unpack an archive in a scratch folder. Whoever made it, nothing in it is run or chooses a path."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            _unpack(path, Path(folder))
            found = decisions(Store(Path(folder)))
            if len(found) != 1:
                raise InputError(f"{path} is not the archive of a decision. `audit NAME --export FILE` writes one.")
            yield found[0]
        except InputError as error:
            raise InputError(str(error).replace(" `gsplatform verify` says more.", " Ask for a new copy.")) from None
        except (*MALFORMED, LookupError, BadZipFile, EOFError, zlib.error, duckdb.Error, pa.ArrowException) as error:
            raise InputError(
                f"{path} is damaged, or is no archive of a decision ({error}). Ask for a new copy."
            ) from None


def _unpack(path: Path, folder: Path) -> None:
    with ZipFile(path) as archive:
        members = {match[1]: each for each in archive.infolist() if (match := MEMBER.fullmatch(each.filename))}
        # zipfile reads no more of a member than the size that it declares.
        size, room = sum(each.file_size for each in members.values()), shutil.disk_usage(folder).free // 2
        if size > room:
            raise InputError(
                f"{path} unpacks to {size // MEGABYTE:,} MB, and the folder for temporary files has room for "
                f"{room // MEGABYTE:,} MB and its replay. Set TMPDIR to a larger one."
            )
        if len(members) > MOST_MEMBERS:
            raise ValueError(f"it has over {MOST_MEMBERS:,} files")
        for name, member in members.items():
            if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ValueError("it is encrypted, or packed by an unusual method")
            if name.endswith(".json") and member.file_size > LARGEST_JSON:
                raise ValueError(f"{name} is larger than {LARGEST_JSON // MEGABYTE} MB")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as packed, (folder / name).open("wb") as file:
                shutil.copyfileobj(packed, file)
