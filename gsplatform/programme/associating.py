"""Scan markers for association with a trait."""

from gsplatform.programme.folder import Folder


class Associating(Folder):
    """Part of `Programme`."""
