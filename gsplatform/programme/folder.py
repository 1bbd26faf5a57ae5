"""What every part of `Programme` starts from. Heavy libraries are imported only by the methods that need them."""

from pathlib import Path

from gsplatform.errors import InputError
from gsplatform.store.store import Store


class Folder:
    """A programme's folder and its store."""

    def __init__(self, folder: str | Path = ".") -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / "gsplatform.toml").is_file():
            raise InputError(
                f"{folder} is not a programme: it has no gsplatform.toml. "
                "Name the programme's folder with -C DIR, or start one with `gsplatform init`."
            )
        self.store = Store(self.folder)
