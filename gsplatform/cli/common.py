"""What the commands share."""

import os
import shlex
import subprocess
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from gsplatform.cli.output import WRITERS, printable

Format = StrEnum("Format", list(WRITERS))  # type: ignore[misc]
FormatOption = Annotated[Format, Option("--format")]
TABLE = Format("table")


def say(text: object) -> None:
    """Print a result."""
    print(printable(str(text)))


def command_in(folder: Path) -> str:
    """Return how a command on a programme starts, quoted for this system's shell."""
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote(["gsplatform", "-C", str(folder)])
