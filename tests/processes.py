"""Watching processes that the tests did not start themselves."""

import time

import psutil


def all_end(processes, patience=30):
    """A process of the lowest priority may need seconds to end on a busy machine."""
    deadline = time.monotonic() + patience
    while any(map(_is_alive, processes)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _is_alive(process):
    """A container may have nothing that reaps orphans, so a zombie has ended."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
