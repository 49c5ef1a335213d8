"""What the behaviour tests share. conftest.py is the guide."""

from .paths import BINARY, BUILD, ROOT
from .proxy import faults
from .waiting import wait_until
from .witness import index, key, order

__all__ = ["BINARY", "BUILD", "ROOT", "faults", "index", "key", "order", "wait_until"]
