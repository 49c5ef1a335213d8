"""A programmable proxy between the tool and an emulator.

A call from the tool is recorded, meets the test's rules, and goes through the models to the emulator. The
witness has a port of its own that leads straight to the models. One call at a time is in the models and the
emulator, since moto does not lock its tables.
"""

import contextlib
import functools
import random
import threading

from .call import BATCH_WRITES, ITEM_WRITES
from .capacity import Capacity
from .clock import Clock
from .indexes import Indexes
from .policies import Policies
from .server import Server, ask_emulator
from .statements import Statements
from .streams import Streams
from .tables import Tables
from .transfers import Transfers

BULK = ("Scan", "BatchGetItem", "PutItem", *BATCH_WRITES)


def chain(layers, last):
    return functools.reduce(
        lambda rest, layer: functools.partial(layer, forward=rest), reversed(layers), last
    )


class Rule:
    """Proxy.on explains the members. `fired` counts the calls that met the fault."""

    def __init__(self, ops, fault, nth, times, table, when):
        self.ops = (ops,) if isinstance(ops, str) else ops
        self.fault, self.first, self.table, self.when = fault, nth or 1, table, when
        self.times = times or (1 if nth else float("inf"))
        self.seen = self.fired = 0

    def claims(self, call):
        if (self.ops and call.op not in self.ops) or self.table not in (None, call.table):
            return False
        if self.when and not self.when(call):
            return False
        self.seen += 1
        due = self.seen >= self.first and self.fired < self.times
        self.fired += due
        return due


class Proxy:
    def __init__(self, kind, emulator_url):
        self.calls = []
        self.rules = []
        self.account = None
        self.model_lock, self.rule_lock = threading.RLock(), threading.RLock()
        self.bulk_lock = threading.RLock()
        self.clock = Clock()
        models = []
        if kind == "dynalite":
            self.capacity = Capacity()
            models = [self.capacity, Statements(self.capacity)]
        if kind == "moto":
            self.capacity = Capacity()
            self.account = str(random.SystemRandom().randrange(10**11, 10**12))
            self.indexes, self.streams = Indexes(self.clock), Streams(self.clock, self.model_lock)
            self.tables = Tables(self.clock)
            self.policies = Policies(self.clock, self.tables)
            statements = Statements(self.capacity, self.tables)
            self.transfers = Transfers(self.clock, self.account)
            models = [
                self.transfers,
                self.policies,
                self.capacity,
                statements,
                self.indexes,
                self.streams,
                self.tables,
            ]
        self.models = chain(models, lambda call: ask_emulator(emulator_url, call, self.account))
        self.servers = Server(self.answer_tool, self.clock), Server(self.answer, self.clock, witness=True)
        self.url, self.witness_url = (server.url for server in self.servers)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for server in self.servers:
            server.close()
        crashes = [crash for server in self.servers for crash in server.crashes]
        assert not crashes, crashes[0]

    def answer(self, call):
        # Hundreds of these may come at once, and a lease's renewal must not wait behind them all.
        with self.bulk_lock if call.op in BULK else contextlib.nullcontext(), self.model_lock:
            return self.models(call)

    def answer_tool(self, call):
        with self.rule_lock:
            self.calls.append(call)
            faults = [rule.fault for rule in self.rules if rule.claims(call)]
        call.reply = chain(faults, self.answer)(call)
        return call.reply

    def on(self, ops, fault, *, nth=None, times=None, table=None, when=None):
        """Makes calls meet a fault, and returns the Rule.

        `ops` is an operation's name, a tuple of them, or None for all; `table` and when(call) narrow it. The
        fault meets every such call, or only the nth from now, or `times` of them from the first or the nth.
        """
        rule = Rule(ops, fault, nth, times, table, when)
        with self.rule_lock:
            self.rules.append(rule)
        return rule

    def clear(self):
        """Drops every rule."""
        with self.rule_lock:
            self.rules.clear()

    def select(self, op=None, table=None):
        return [call for call in list(self.calls) if op in (None, call.op) and table in (None, call.table)]

    def count(self, op=None, table=None):
        return len(self.select(op, table))

    def mutations(self, table=None):
        """The calls that tried to change something."""
        return [call for call in self.select(table=table) if call.mutates]

    def item_writes(self, table=None):
        return [call for call in self.select(table=table) if call.op in ITEM_WRITES]
