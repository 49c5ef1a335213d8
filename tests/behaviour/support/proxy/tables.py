"""What moto leaves out of a table: its TableId, class and caps, and the checks on a write's keys."""

import json
import uuid

from .call import Reply
from .capacity import value_size

DESCRIBING = ("CreateTable", "DescribeTable", "UpdateTable", "DeleteTable")
KEY_BYTES = {"HASH": 2048, "RANGE": 1024}


def index_key_fault(table, item):
    types = {each["AttributeName"]: each["AttributeType"] for each in table["AttributeDefinitions"]}
    for index in table.get("GlobalSecondaryIndexes", []) + table.get("LocalSecondaryIndexes", []):
        for element in index["KeySchema"]:
            name = element["AttributeName"]
            if name not in item:
                continue
            where = f"Index Key {name} IndexName: {index['IndexName']}"
            if types.get(name) not in item[name]:
                return f"Type mismatch for {where}"
            if value_size(item[name]) == 0:
                return f"The AttributeValue for a key attribute cannot contain an empty string value. {where}"
            if value_size(item[name]) > KEY_BYTES[element["KeyType"]]:
                return f"Size limit exceeded for {where}"
    return None


def write_fault(table, call):
    """Why DynamoDB would refuse the whole request, or None."""
    if call.op == "PutItem":
        return index_key_fault(table, call.json["Item"])
    (entries,) = call.json["RequestItems"].values()
    items = call.items
    keys = [entry["DeleteRequest"]["Key"] for entry in entries if "DeleteRequest" in entry]
    names = [element["AttributeName"] for element in table["KeySchema"]]
    if not entries:
        return "The batch has no requests"
    if len({json.dumps([each.get(name) for name in names]) for each in items + keys}) < len(entries):
        return "Provided list of item keys contains duplicates"
    return next(filter(None, (index_key_fault(table, item) for item in items)), None)


class Tables:
    def __init__(self, clock):
        self.clock = clock
        self.additions = {}
        self.descriptions = {}

    def __call__(self, call, forward):
        table = self.descriptions.get(call.place)
        if table and call.op in ("PutItem", "BatchWriteItem") and (fault := write_fault(table, call)):
            return Reply.error("ValidationException", f"One or more parameter values were invalid: {fault}")
        if call.op not in DESCRIBING:
            return forward(call)
        return forward(call).with_table(lambda table: self.complete(call, table))

    def complete(self, call, table):
        identity = {"TableId": str(uuid.uuid4()), "CreationDateTime": round(self.clock.now(), 3)}
        additions = self.additions.setdefault(call.place, identity)
        if "TableClass" in call.json:
            additions["TableClassSummary"] = {"TableClass": call.json["TableClass"]}
        if "OnDemandThroughput" in call.json:
            additions["OnDemandThroughput"] = call.json["OnDemandThroughput"]
        table.update(additions)
        self.descriptions[call.place] = table
        if call.op == "DeleteTable":
            del self.additions[call.place], self.descriptions[call.place]
