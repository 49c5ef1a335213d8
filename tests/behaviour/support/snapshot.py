"""Saves a world on moto as JSON, and makes another world the same, down to its ARNs, shards and time.

A table keeps its keys, indexes, capacity, items, streams and resource policy, and no other setting. The
machine keeps the files in its home.
"""

import base64
import json

from .proxy.shards import Stream

SCHEMA = ("TableName", "KeySchema", "AttributeDefinitions")
INDEX = ("IndexName", "KeySchema", "Projection")
UNITS = ("ReadCapacityUnits", "WriteCapacityUnits")


def only(members, document):
    return {name: document[name] for name in members}


def create_request(table):
    provisioned = table.get("BillingModeSummary", {}).get("BillingMode") != "PAY_PER_REQUEST"

    def units(part):
        return {"ProvisionedThroughput": only(UNITS, part["ProvisionedThroughput"])} if provisioned else {}

    request = {**only(SCHEMA, table), **(units(table) or {"BillingMode": "PAY_PER_REQUEST"})}
    if indexes := table.get("GlobalSecondaryIndexes"):
        request["GlobalSecondaryIndexes"] = [{**only(INDEX, each), **units(each)} for each in indexes]
    if indexes := table.get("LocalSecondaryIndexes"):
        request["LocalSecondaryIndexes"] = [only(INDEX, each) for each in indexes]
    return request


def save_table(world, name):
    place = (world.db.region, name)
    policy = world.proxy.policies.version(place)
    return {
        "request": create_request(world.db.describe(name)),
        "identity": world.proxy.tables.additions[place],
        "policy": policy.document and {"document": policy.document, "revision": policy.revision},
        "streams": [stream.save() for stream in world.proxy.streams.history(place)],
        "items": world.db.items(name),
    }


def restore_table(world, saved):
    db, proxy, request = world.db, world.proxy, saved["request"]
    name = request["TableName"]
    place = (db.region, name)
    proxy.tables.additions[place] = saved["identity"]
    table = db.client.create_table(**request)["TableDescription"]
    db.put(name, *saved["items"])
    if saved["streams"]:
        on = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
        db.client.update_table(TableName=name, StreamSpecification=on)
        proxy.streams.replace_history(place, [Stream.load(table, each) for each in saved["streams"]])
    if saved["policy"]:
        proxy.policies.begin(place, **saved["policy"])


def save(world):
    home = world.tool.home
    files = [path for path in sorted(home.rglob("*")) if path.is_file()]
    return {
        "account": world.proxy.account,
        "time": round(world.proxy.clock.now()),
        "files": {str(path.relative_to(home)): path.read_bytes().decode() for path in files},
        "tables": [save_table(world, name) for name in world.db.tables()],
    }


def restore(world, saved, seconds_later=60):
    """The world takes the saved account, so only one world at a time can hold a given snapshot."""
    world.proxy.account = saved["account"]
    world.proxy.clock.set(saved["time"] + seconds_later)
    for name in world.db.tables():  # an earlier test's
        world.db.drop(name)
    for table in saved["tables"]:
        restore_table(world, table)
    for name, text in saved["files"].items():
        world.tool.write(name, text).chmod(0o600)


def dumps(value, indent=""):
    """JSON with a line for each item, record or file."""
    if isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        ends, members = "[]", [dumps(each, indent + " ") for each in value]
    elif isinstance(value, dict) and {"tables", "items", "shards", "records"} & set(value):
        ends, members = "{}", [f'"{name}":{dumps(each, indent + " ")}' for name, each in value.items()]
    else:
        return json.dumps(value, separators=(",", ":"), default=lambda data: base64.b64encode(data).decode())
    return ends[0] + ",".join(f"\n{indent} {each}" for each in members) + f"\n{indent}{ends[1]}"


def loads(text):
    """boto3 takes an item's binary values as bytes. Those in stream records stay as they are sent."""

    def decode(value):
        return {"B": base64.b64decode(value["B"])} if list(value) == ["B"] else value

    saved = json.loads(text)
    for table in saved["tables"]:
        table["items"] = json.loads(json.dumps(table["items"]), object_hook=decode)
    return saved
