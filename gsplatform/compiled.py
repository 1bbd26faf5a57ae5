"""numba's decorator, from which every kernel takes it, so that the user is told of the wait for a first use."""

import logging

from numba import njit as njit
from numba import prange as prange
from numba.core import event


class _Announcer(event.Listener):
    """numba sends this event only for what is not in its cache."""

    said = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.said and compiling.data["dispatcher"].py_func.__module__.startswith("gsplatform."):
            self.said = True
            logging.getLogger("gsplatform").warning("Compiling for this machine. Only the first use takes this long.")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
