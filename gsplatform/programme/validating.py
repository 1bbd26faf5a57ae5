"""Validate models on a programme's own data."""

from gsplatform.programme.folder import Folder


class Validating(Folder):
    """Part of `Programme`."""
