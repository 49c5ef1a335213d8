"""An application that keeps writing to a table of orders, and remembers what the table should hold."""

import concurrent.futures
import random
import threading

from .witness import key, order


class Writer:
    """Inserts, replaces, updates and deletes for the length of a `with` block."""

    def __init__(self, db, items, seed=0, pause_seconds=0.05):
        self.db, self.pause_seconds = db, pause_seconds
        self.random = random.Random(seed)
        self.orders = {number: order(number) for number in range(items)}
        self.key_count = items + items // 2
        self.writes = 0

    @property
    def items(self):
        return list(self.orders.values())

    def write(self):
        self.writes += 1
        number, roll = self.random.randrange(self.key_count), self.random.random()
        status = {"S": f"STEP-{self.writes}"}
        if number in self.orders and roll < 0.3:
            self.db.delete("orders", key(number))
            del self.orders[number]
        elif number in self.orders and roll < 0.6:
            change = {"status": {"Value": status}}
            self.db.client.update_item(TableName="orders", Key=key(number), AttributeUpdates=change)
            self.orders[number]["status"] = status
        else:
            self.orders[number] = order(number, status=status, data={"B": self.random.randbytes(8)})
            self.db.put("orders", self.orders[number])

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
