"""Which files of a programme's folder are inputs."""

from collections.abc import Iterator
from pathlib import Path

GENOTYPES, TRIALS, MAPS = "inputs/genotypes", "inputs/trials", "inputs/maps"
PEDIGREE, ALIASES, LINES = "inputs/pedigree", "inputs/aliases", "inputs/lines"
DOCUMENTS = {".md", ".pdf", ".doc", ".docx", ".png", ".jpg", ".jpeg", ".log"}
LEFTOVERS = {".tmp", ".part", ".crdownload", ".swp", ".tbi", ".csi"}


def is_data(path: Path) -> bool:
    """Tell data from hidden files, lock files, indexes, unfinished downloads and notes."""
    name = path.name.lower()
    if name.startswith((".", "~$", "readme", "__macosx")) or name.endswith("~") or name in ("thumbs.db", "desktop.ini"):
        return False
    return path.suffix.lower() not in DOCUMENTS | LEFTOVERS


def data_files(folder: Path) -> Iterator[Path]:
    """Yield the data files in and below a folder, in order of name."""
    for path in sorted(filter(is_data, folder.iterdir())) if folder.is_dir() else []:
        yield from data_files(path) if path.is_dir() else [path]
