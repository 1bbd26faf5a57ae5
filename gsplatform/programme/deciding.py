"""Record, audit and replay selection decisions."""

from gsplatform.programme.folder import Folder


class Deciding(Folder):
    """Part of `Programme`."""
