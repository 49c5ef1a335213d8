"""The proxy's models behave as DynamoDB is documented to, since every other test leans on them."""

import math

import botocore.exceptions
import pytest
from support import faults, index, key, order
from support.witness import Witness

BINARY = {
    "b": {"B": b"\0\xff"},
    "bs": {"BS": [b"a"]},
    "l": {"L": [{"B": b"b"}, {"M": {"bs": {"BS": [b"c"]}, "b": {"B": b"d"}}}]},
}


@pytest.fixture
def client(proxy):
    """boto3 in the tool's place."""
    return Witness(proxy.url).client


def refused(code):
    return pytest.raises(botocore.exceptions.ClientError, match=code)


def read_shard(streams, arn, shard):
    start = {"ShardIteratorType": "AT_SEQUENCE_NUMBER"}
    start["SequenceNumber"] = shard["SequenceNumberRange"]["StartingSequenceNumber"]
    iterator = streams.get_shard_iterator(StreamArn=arn, ShardId=shard["ShardId"], **start)["ShardIterator"]
    while iterator:
        page = streams.get_records(ShardIterator=iterator)
        yield from page["Records"]
        iterator = page.get("NextShardIterator")


def close_and_read_stream(db):
    db.client.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})
    arn, streams = db.describe("orders")["LatestStreamArn"], db.service("dynamodbstreams")
    (shard,) = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    return list(read_shard(streams, arn, shard))


def test_worlds_do_not_share_tables(db, new_world, dynalite):
    db.create("orders", items=3)
    dynalite.db.create("others", items=30)
    assert (db.tables(), new_world().db.tables(), dynalite.db.tables()) == (["orders"], [], ["others"])
    dynalite.db.assert_holds("others", [order(n) for n in range(30)])
    with pytest.raises(AssertionError, match="1 lacking"):
        db.assert_holds("orders", [order(n) for n in range(4)])


def test_rules_meet_the_calls_that_they_name(db, proxy, client):
    db.create("orders")
    proxy.on("PutItem", faults.denied, nth=2)
    proxy.on("PutItem", faults.drop_after, nth=3)
    client.put_item(TableName="orders", Item=order(1))
    with refused("AccessDenied"):
        client.put_item(TableName="orders", Item=order(2))
    with pytest.raises(botocore.exceptions.ConnectionClosedError):
        client.put_item(TableName="orders", Item=order(3))
    db.assert_holds("orders", [order(1), order(3)])
    assert len(proxy.mutations()) == proxy.count() == 3


def test_batches_are_checked_metered_and_divided(db, proxy, client):
    db.create("orders", gsis=[index("by-status", "status:S")])
    with refused("Type mismatch"):
        db.put("orders", order(1), order(2, status={"N": "1"}))
    proxy.capacity.unprocessed = 0.5
    batch = [{"PutRequest": {"Item": order(n, pad={"S": "x" * 1500})}} for n in range(25)]
    left = client.batch_write_item(RequestItems={"orders": batch})["UnprocessedItems"]["orders"]
    assert len(db.items("orders")) == 25 - len(left) == proxy.capacity.write_units["orders"] / 2
    proxy.capacity.limit("orders", read=0)
    with refused("ProvisionedThroughputExceeded"):
        client.scan(TableName="orders")


def insert(client, table, *items):
    """Inserts in one batch, and returns each statement's error code or None."""
    statements = []
    for item in items:
        members = ",".join("'" + name.replace("'", "''") + "':?" for name in item)
        statements.append(
            {"Statement": f'INSERT INTO "{table}" VALUE {{{members}}}', "Parameters": [*item.values()]}
        )
    responses = client.batch_execute_statement(Statements=statements)["Responses"]
    return [response.get("Error", {}).get("Code") for response in responses]


def test_a_batch_of_inserts_answers_for_each_statement(db, proxy, client):
    db.create("orders", gsis=[index("by-status", "status:S")], stream="KEYS_ONLY")
    odd = order(1, **BINARY, **{"it's:?,\n": {"S": "x"}})
    mistyped, long = order(7, status={"N": "1"}), order(8, pad={"S": "x" * 410_000})
    assert insert(client, "orders", order(0), odd) == [None, None]
    assert insert(client, "orders", order(1), order(2), mistyped) == [
        "DuplicateItem",
        None,
        "ValidationError",
    ]
    assert insert(client, "orders", order(3), long, order(4)) == [None, "ValidationError", None]
    assert insert(client, "orders", order(8, sk=None), order(9, sk={"S": "9"})) == ["ValidationError"] * 2
    assert insert(client, "absent", order(0)) == ["ResourceNotFound"]
    for items in ([order(5), order(5)], map(order, range(26)), [order(5, **{"n" * 8192: {"N": "1"}})]):
        with refused("ValidationException"):
            insert(client, "orders", *items)

    db.assert_holds("orders", [order(0), odd, order(2), order(3), order(4)])
    assert len(proxy.item_writes("orders")) == len(proxy.mutations("orders")) == 7
    assert [item["sk"]["N"] for item in proxy.calls[0].items] == ["0", "1"]
    assert [record["eventName"] for record in close_and_read_stream(db)] == ["INSERT"] * 5


def test_inserts_are_metered_and_throttled_one_by_one(db, proxy, client):
    db.create("orders", items=1)
    proxy.capacity.unprocessed = 0.5
    codes = insert(client, "orders", *(order(n, pad={"S": "x" * 1500}) for n in range(25)))
    assert set(codes) == {"DuplicateItem", None, "ProvisionedThroughputExceeded"}
    assert len(db.items("orders")) - 1 == codes.count(None) == proxy.capacity.items_written["orders"]
    assert proxy.capacity.write_units["orders"] == 2 * len(db.items("orders"))
    proxy.capacity.limit("orders", write=0)
    assert insert(client, "orders", order(30), order(31)) == ["ProvisionedThroughputExceeded"] * 2
    assert insert(db.client, "orders", order(30)) == [None]


def test_an_index_goes_through_its_phases(db, proxy):
    def update(**change):
        types = [
            *db.describe("orders")["AttributeDefinitions"][:2],
            {"AttributeName": "a", "AttributeType": "S"},
        ]
        db.client.update_table(
            TableName="orders", AttributeDefinitions=types, GlobalSecondaryIndexUpdates=[change]
        )

    def status():
        return [(each["IndexStatus"], each.get("Backfilling")) for each in db.indexes("orders").values()]

    db.create("orders")
    phases = proxy.indexes
    phases.stale_seconds = phases.allocate_seconds = phases.backfill_seconds = phases.delete_seconds = (
        math.inf
    )
    update(Create=index("one", [{"AttributeName": "a", "KeyType": "HASH"}]))
    assert status() == []
    phases.stale_seconds = 0
    assert status() == [("CREATING", False)]
    with refused("resource allocation"):
        update(Delete={"IndexName": "one"})
    phases.allocate_seconds = 0
    assert status() == [("CREATING", True)]
    with refused("Only 1 online index"):
        update(Create=index("two", [{"AttributeName": "a", "KeyType": "HASH"}]))
    update(Delete={"IndexName": "one"})
    assert status() == [("DELETING", None)]
    phases.delete_seconds = 0
    assert status() == []


def test_a_disabled_stream_gives_each_change_once_and_ends(db, proxy):
    db.create("orders", stream="NEW_IMAGE")
    proxy.streams.records_per_shard, proxy.streams.empty_pages = 10, 0.3
    db.put("orders", *(order(n, **BINARY) for n in range(50)))
    db.put("orders", order(0, **BINARY))
    db.client.update_item(TableName="orders", Key=key(50), AttributeUpdates={"a": {"Value": {"N": "1"}}})
    proxy.streams.as_ttl("orders", lambda: db.delete("orders", key(1)))
    db.client.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})
    db.put("orders", order(99))

    arn, streams = db.describe("orders")["LatestStreamArn"], db.service("dynamodbstreams")
    shards = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    records = [record for shard in shards for record in read_shard(streams, arn, shard)]
    assert db.stream("orders") is None and len(shards) > 3 and len(records) == 52
    assert [record["eventName"] for record in records if "userIdentity" in record] == ["REMOVE"]
    assert records[0]["dynamodb"]["NewImage"] == order(0, **BINARY)


def test_trimming_is_reported_to_a_reader_that_names_its_place(db, proxy):
    db.create("orders", items=5, stream="KEYS_ONLY")
    proxy.streams.trim("orders")
    arn, streams = db.describe("orders")["LatestStreamArn"], db.service("dynamodbstreams")
    (shard,) = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    with refused("TrimmedDataAccess"):
        next(read_shard(streams, arn, shard))
