"""For tests that start a server."""

import socket
import time

PATIENCE_SECONDS = 900


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, *processes):
    """Return the condition's value once it is true, unless a process ends first."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert all(process.poll() is None for process in processes), "a process ended"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found
