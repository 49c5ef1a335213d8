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
