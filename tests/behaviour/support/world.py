"""An empty account behind a proxy, with a witness and a machine to run the tool on."""

from .proxy import Proxy
from .tool import Tool
from .witness import Witness


class World:
    def __init__(self, kind, emulator_url, folder):
        self.emulator_url = emulator_url
        self.proxy = Proxy(kind, emulator_url)
        self.db = Witness(self.proxy.witness_url)
        self.tool = Tool(self.proxy.url, folder, self.proxy.calls)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        with self.proxy, self.tool:
            pass
