"""Plan the next season: what to phenotype and what to cross."""

from gsplatform.programme.folder import Folder


class Planning(Folder):
    """Part of `Programme`."""
