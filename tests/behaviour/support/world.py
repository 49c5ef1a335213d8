"""An empty account behind a proxy, with a witness and a machine to run the tool on."""

import base64
import contextlib
import gzip
import json

from .proxy import Proxy
from .schemas import validate
from .tool import Tool
from .witness import Witness


class World:
    def __init__(self, kind, emulator_url, folder):
        self.emulator_url = emulator_url
        self.parts = contextlib.ExitStack()
        self.proxy = self.parts.enter_context(Proxy(kind, emulator_url))
        self.parts.callback(self.check_saved_state)
        self.db = Witness(self.proxy.witness_url)
        self.tool = self.parts.enter_context(Tool(self.proxy.url, folder))

    def saved_envelopes(self):
        """Every version of its state that the tool has sent to a table as one item."""
        values = [call.json.get("ExpressionAttributeValues", {}) for call in self.proxy.select("UpdateItem")]
        saved = [each[":envelope"] for each in values if "M" not in each.get(":envelope", "M")]
        return [json.loads(each.get("S") or gzip.decompress(base64.b64decode(each["B"]))) for each in saved]

    def check_saved_state(self):
        for envelope in self.saved_envelopes():
            validate("state", envelope)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        """May come twice: a test can end a world early, and the fixture ends them all."""
        self.parts.close()
