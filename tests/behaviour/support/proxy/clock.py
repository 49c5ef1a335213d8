"""The service's clock: what the Date header says, and what the models stamp and time things by."""

import time


class Clock:
    """Runs at the usual speed, `offset` seconds ahead of this machine's. Nothing expires when it jumps."""

    def __init__(self):
        self.offset = 0.0

    def now(self):
        return time.time() + self.offset

    def advance(self, seconds):
        self.offset += seconds

    def set(self, epoch_seconds):
        self.offset = epoch_seconds - time.time()
