"""What the behaviour tests share. conftest.py is the guide."""

from .paths import BINARY, BUILD, ROOT
from .proxy import faults
from .proxy.call import BATCH_WRITES, ITEM_WRITES
from .waiting import wait_until
from .witness import index, key, order

__all__ = [
    "BATCH_WRITES",
    "BINARY",
    "BUILD",
    "ITEM_WRITES",
    "ROOT",
    "faults",
    "index",
    "key",
    "order",
    "wait_until",
]
