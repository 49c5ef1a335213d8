"""An application that keeps writing to a table of orders, and remembers what the table should hold."""

import collections
import concurrent.futures
import random
import threading

from .witness import key, order, unless_denied

# A --switch command for a Writer whose setting is the file "table" in the tool's home.
MOVE = 'printf %s "$ADD_GSI_TARGET" >table.new && mv table.new table'


class Writer:
    """Inserts, replaces, updates and deletes for the length of a `with` block.

    Before each write it reads the table's name from the file `setting`, if that exists. A write that a fence
    refuses is counted in `refused`, and dropped.
    """

    def __init__(self, db, items, seed=0, pause_seconds=0.05, setting=None):
        self.db, self.pause_seconds, self.setting = db, pause_seconds, setting
        self.random = random.Random(seed)
        self.orders = {number: order(number) for number in range(items)}
        self.key_count = items + items // 2
        self.writes = self.refused = 0
        self.accepted = collections.Counter()

    @property
    def items(self):
        return list(self.orders.values())

    def write(self):
        table = self.setting.read_text() if self.setting and self.setting.exists() else "orders"
        with unless_denied() as outcome:
            self.write_to(table)
            self.accepted[table] += 1
        self.refused += outcome.denied

    def write_to(self, table):
        self.writes += 1
        number, roll = self.random.randrange(self.key_count), self.random.random()
        status = {"S": f"STEP-{self.writes}"}
        if number in self.orders and roll < 0.3:
            self.db.delete(table, key(number))
            del self.orders[number]
        elif number in self.orders and roll < 0.6:
            change = {"status": {"Value": status}}
            self.db.client.update_item(TableName=table, Key=key(number), AttributeUpdates=change)
            self.orders[number]["status"] = status
        else:
            item = order(number, status=status, data={"B": self.random.randbytes(8)})
            self.db.put(table, item)
            self.orders[number] = item

    def keep_writing(self):
        while not self.stopping.wait(self.pause_seconds):
            self.write()

    def __enter__(self):
        self.stopping = threading.Event()
        self.pool = concurrent.futures.ThreadPoolExecutor(1)
        self.outcome = self.pool.submit(self.keep_writing)
        return self

    def __exit__(self, *failure):
        self.stopping.set()
        self.pool.shutdown()
        self.outcome.result()
