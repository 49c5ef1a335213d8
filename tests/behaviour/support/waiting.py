"""Waiting for something to happen, with patience enough for a loaded machine."""

import time

PATIENCE_SECONDS = 120


def wait_until(condition, what="the condition", timeout=PATIENCE_SECONDS):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
