"""Capacity as DynamoDB meters it: units by item size, throttling, and batches that succeed in part."""

import collections
import math
import random
import time

from .call import Reply

THROTTLED = "The level of configured provisioned throughput for the table was exceeded"


def value_size(value):
    ((kind, content),) = value.items()
    if kind == "S":
        return len(content.encode())
    if kind == "B":
        return len(content.rstrip("=")) * 3 // 4
    if kind == "N":
        return 1 + math.ceil(len(content.lower().partition("e")[0].replace(".", "").strip("-+0")) / 2)
    if kind == "M":
        return 3 + len(content) + item_size(content)
    if kind == "L":
        return 3 + len(content) + sum(map(value_size, content))
    if kind in ("SS", "NS", "BS"):
        return sum(value_size({kind[0]: member}) for member in content)
    return 1


def item_size(item):
    return sum(len(name.encode()) + value_size(value) for name, value in item.items())


def write_units(item):
    return max(1, math.ceil(item_size(item) / 1024))


def read_units(items, request):
    units = max(1, math.ceil(sum(map(item_size, items)) / 4096))
    return units if request.get("ConsistentRead") else units / 2


class Bucket:
    """Holds one second's worth, and may be overdrawn by one request."""

    def __init__(self, rate):
        self.rate = self.units = rate
        self.time = time.monotonic()

    def has_room(self):
        now = time.monotonic()
        self.units, self.time = min(self.rate, self.units + (now - self.time) * self.rate), now
        return self.units > 0


class Capacity:
    """Meters the tool's calls, not the witness's. The counters are by table name, and leave out indexes."""

    def __init__(self):
        self.unprocessed = 0.0  # the chance that a batch hands back each of its items or keys but the first
        self.page_items = None  # ends Scan pages early
        self.random = random.Random(0)
        self.read_units, self.write_units = collections.Counter(), collections.Counter()
        self.items_read, self.items_written = collections.Counter(), collections.Counter()
        self.throttles = collections.Counter()
        self.buckets = {}

    def limit(self, table, read=None, write=None):
        """Throttles the table beyond these units a second; None lifts a limit."""
        for kind, rate in (("Read", read), ("Write", write)):
            self.buckets[table, kind] = Bucket(rate) if rate is not None else None

    def __call__(self, call, forward):
        meter = {
            "Scan": self.scan,
            "GetItem": self.get,
            "BatchGetItem": self.batch_get,
            "BatchWriteItem": self.batch_write,
            **dict.fromkeys(("PutItem", "UpdateItem", "DeleteItem"), self.write),
        }.get(call.op)
        if call.witness or not meter:
            return forward(call)
        kind = "Write" if call.mutates else "Read"
        if self.has_room(call.table, kind):
            return meter(call, forward)
        reasons = [{"reason": f"Table{kind}ProvisionedThroughputExceeded", "resource": call.table}]
        return Reply.error("ProvisionedThroughputExceededException", THROTTLED, ThrottlingReasons=reasons)

    def has_room(self, table, kind, taken=0):
        bucket = self.buckets.get((table, kind))
        if not bucket or (bucket.has_room() and bucket.units > taken):
            return True
        self.throttles[table] += 1
        return False

    def charge(self, call, document, units, items):
        (self.write_units if call.mutates else self.read_units)[call.table] += units
        (self.items_written if call.mutates else self.items_read)[call.table] += items
        if bucket := self.buckets.get((call.table, "Write" if call.mutates else "Read")):
            bucket.units -= units
        document.pop("ConsumedCapacity", None)
        if (detail := call.json.get("ReturnConsumedCapacity", "NONE")) != "NONE":
            consumed = {"TableName": call.table, "CapacityUnits": float(units)}
            if detail == "INDEXES":
                consumed["Table"] = {"CapacityUnits": float(units)}
            document["ConsumedCapacity"] = [consumed] if call.op.startswith("Batch") else consumed

    def scan(self, call, forward):
        if self.page_items:
            call = call.but({**call.json, "Limit": min(self.page_items, call.json.get("Limit", math.inf))})

        def meter(page):
            self.charge(call, page, read_units(page.get("Items", []), call.json), page["ScannedCount"])

        return forward(call).edited(meter)

    def get(self, call, forward):
        def meter(found):
            self.charge(call, found, read_units([found.get("Item", {})], call.json), "Item" in found)

        return forward(call).edited(meter)

    def write(self, call, forward):
        units = write_units(call.json.get("Item", {}))
        return forward(call).edited(lambda document: self.charge(call, document, units, 1))

    def divide(self, call, entries, kind, cost):
        taken, left, units = [], [], 0
        for entry in entries:
            if not taken or (
                self.random.random() >= self.unprocessed and self.has_room(call.table, kind, units)
            ):
                taken.append(entry)
                units += cost(entry)
            else:
                left.append(entry)
        return taken, left, units

    def batch_write(self, call, forward):
        ((name, entries),) = call.json["RequestItems"].items()
        if len(entries) > 25:
            return Reply.error("ValidationException", "Too many items requested for the BatchWriteItem call")
        taken, left, units = self.divide(
            call, entries, "Write", lambda entry: write_units(entry.get("PutRequest", {}).get("Item", {}))
        )

        def meter(document):
            document["UnprocessedItems"] = {name: left} if left else {}
            self.charge(call, document, units, len(taken))

        return forward(call.but({**call.json, "RequestItems": {name: taken}}) if left else call).edited(meter)

    def batch_get(self, call, forward):
        ((name, request),) = call.json["RequestItems"].items()
        taken, left, _ = self.divide(call, request["Keys"], "Read", lambda key: 1)

        def meter(document):
            items = document["Responses"].get(name, [])
            left.extend(document.get("UnprocessedKeys", {}).get(name, {}).get("Keys", []))
            document["UnprocessedKeys"] = {name: {**request, "Keys": left}} if left else {}
            units = sum(read_units([item], request) for item in items + [{}] * (len(taken) - len(items)))
            self.charge(call, document, units, len(items))

        part = {**call.json, "RequestItems": {name: {**request, "Keys": taken}}}
        return forward(call.but(part) if left else call).edited(meter)
