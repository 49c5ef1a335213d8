"""An empty account behind a proxy, with a witness and a machine to run the tool on."""

import contextlib

from .proxy import Proxy
from .tool import Tool
from .witness import Witness


class World:
    def __init__(self, kind, emulator_url, folder):
        self.emulator_url = emulator_url
        self.parts = contextlib.ExitStack()
        self.proxy = self.parts.enter_context(Proxy(kind, emulator_url))
        self.db = Witness(self.proxy.witness_url)
        self.tool = self.parts.enter_context(Tool(self.proxy.url, folder))

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        """May come twice: a test can end a world early, and the fixture ends them all."""
        self.parts.close()
