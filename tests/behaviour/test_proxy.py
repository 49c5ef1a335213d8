"""The proxy's models behave as DynamoDB is documented to, since every other test leans on them."""

import email.utils
import json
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


def test_the_clock_dates_replies_tables_and_records(db, proxy):
    start, day = 1_500_000_000, 86400
    proxy.clock.set(start)
    db.create("orders", items=1, stream="KEYS_ONLY")
    proxy.clock.advance(day)
    db.put("orders", order(1))
    proxy.clock.advance(day)
    date = db.client.list_tables()["ResponseMetadata"]["HTTPHeaders"]["date"]
    times = [
        db.describe("orders")["CreationDateTime"],
        *(record["dynamodb"]["ApproximateCreationDateTime"] for record in close_and_read_stream(db)),
        email.utils.parsedate_to_datetime(date),
    ]
    assert [round((each.timestamp() - start) / day, 2) for each in times] == [0, 0, 1, 2]
    assert db.describe("orders")["LatestStreamLabel"].startswith("2017-07-14T")


WRITES = [
    "PutItem",
    "UpdateItem",
    "DeleteItem",
    "BatchWriteItem",
    "PartiQLInsert",
    "PartiQLUpdate",
    "PartiQLDelete",
]
DENIED = "with an explicit deny in a resource-based policy"


def deny(actions=WRITES, **members):
    actions = [f"dynamodb:{action}" for action in actions]
    return {"Effect": "Deny", "Principal": {"AWS": "*"}, "Action": actions, "Resource": "*", **members}


def policy(*statements):
    return json.dumps({"Statement": statements, "Version": "2012-10-17"}, indent=1)


def put_policy(db, *statements, **more):
    arn = db.describe("orders")["TableArn"]
    return db.client.put_resource_policy(ResourceArn=arn, Policy=policy(*statements), **more)["RevisionId"]


def delete_policy(db, **more):
    db.client.delete_resource_policy(ResourceArn=db.describe("orders")["TableArn"], **more)


def is_denied(write):
    try:
        write()
    except botocore.exceptions.ClientError as error:
        return error.response["Error"]["Code"] == "AccessDeniedException" and DENIED in str(error)
    return False


def is_fenced(db):
    return is_denied(lambda: db.put("orders", order(1)))


def test_a_policy_changes_only_from_the_revision_expected(db):
    db.create("orders")
    delete_policy(db)
    with refused("PolicyNotFound"):
        put_policy(db, deny(), ExpectedRevisionId="1")
    first = put_policy(db, deny(), ExpectedRevisionId="NO_POLICY")
    assert put_policy(db, deny()) == first
    second = put_policy(db, deny(Sid="second"), ExpectedRevisionId=first)
    for stale in ("NO_POLICY", first):
        with refused("PolicyNotFound"):
            put_policy(db, deny(), ExpectedRevisionId=stale)
        with refused("PolicyNotFound"):
            delete_policy(db, ExpectedRevisionId=stale)
    assert db.policy("orders") == [deny(Sid="second")] and not is_fenced(db)
    delete_policy(db, ExpectedRevisionId=second)
    assert db.policy("orders") == []


def test_a_policy_is_checked_and_respelt(db):
    db.create("orders")
    arn = db.describe("orders")["TableArn"]
    put_policy(db, deny(["PutItem"], Principal={"AWS": ["111122223333"]}, Sid="a"))
    assert db.client.get_resource_policy(ResourceArn=arn)["Policy"] == (
        '{"Version":"2012-10-17","Statement":[{"Sid":"a","Effect":"Deny",'
        '"Principal":{"AWS":"arn:aws:iam::111122223333:root"},"Action":"dynamodb:PutItem","Resource":"*"}]}'
    )
    for statements in (
        [],
        [deny(Sid="a"), deny(Sid="a")],
        [deny(["TransactWriteItems"])],
        [deny(Effect="Allow")],
        [deny(Sid="a" * 20480)],
    ):
        with refused("ValidationException"):
            put_policy(db, *statements)
    with refused("AccessDenied"):
        put_policy(db, deny(["*"]))
    for other, code in (
        ("orders", "Validation"),
        (f"{arn}/index/a", "Validation"),
        (f"{arn}2", "ResourceNotFound"),
    ):
        with refused(code):
            db.client.get_resource_policy(ResourceArn=other)


def test_a_change_of_policy_is_shown_allowed_and_enforced_late(db, proxy):
    proxy.policies.enforce(get_lag=200, cooldown=1500, lag=30000)
    db.create("orders", ResourcePolicy=policy(deny()))
    assert db.policy("orders") == [deny()] and is_fenced(db)
    delete_policy(db)
    assert db.policy("orders") == [deny()]
    with refused("ResourceInUseException.*pending previous resource-based policy update"):
        put_policy(db, deny())
    proxy.clock.advance(200)
    assert db.policy("orders") == []
    with refused("ThrottlingException.*modified within the previous 1500000 milliseconds"):
        put_policy(db, deny())
    proxy.clock.advance(1300)
    put_policy(db, deny())
    assert is_fenced(db)
    proxy.clock.advance(28500)
    assert not is_fenced(db)
    proxy.clock.advance(1500)
    assert is_fenced(db)
    db.drop("orders")
    db.create("orders")
    assert db.policy("orders") == [] and not is_fenced(db)


@pytest.mark.parametrize("action", WRITES)
def test_a_deny_stops_its_action_however_that_is_sent(db, proxy, client, action):
    def transact(kind, **part):
        return lambda: client.transact_write_items(TransactItems=[{kind: part}])

    def partiql(text):
        statement = {"Statement": text, "Parameters": [*key(1).values()]}
        return [
            lambda: client.execute_statement(**statement),
            lambda: client.batch_execute_statement(Statements=[statement]),
            lambda: client.execute_transaction(TransactStatements=[statement]),
        ]

    put, delete = {"TableName": "orders", "Item": order(1)}, {"TableName": "orders", "Key": key(1)}
    update = {**delete, "UpdateExpression": "REMOVE created"}
    ways = {
        "PutItem": [lambda: client.put_item(**put), transact("Put", **put)],
        "UpdateItem": [lambda: client.update_item(**update), transact("Update", **update)],
        "DeleteItem": [lambda: client.delete_item(**delete), transact("Delete", **delete)],
        "BatchWriteItem": [lambda: db.put("orders", order(1))],
        "PartiQLInsert": partiql("""INSERT INTO "orders" VALUE {'pk':?,'sk':?}"""),
        "PartiQLUpdate": partiql('UPDATE "orders" REMOVE created WHERE pk=? AND sk=?'),
        "PartiQLDelete": partiql('DELETE FROM "orders" WHERE pk=? AND sk=?'),
        "ConditionCheckItem": [
            transact("ConditionCheck", **delete, ConditionExpression="attribute_exists(pk)")
        ],
    }
    db.create("orders", items=2)
    put_policy(db, deny([action]))
    proxy.policies.enforce()
    assert all(map(is_denied, ways[action])) and len(proxy.policies.denied) == len(ways[action])
    db.assert_holds("orders", map(order, range(2)))
    assert not any(is_denied(write) for other in ways if other != action for write in ways[other])


def test_a_denial_is_worded_as_on_aws(db, proxy):
    proxy.policies.enforce()
    db.create("orders", ResourcePolicy=policy(deny()))
    with refused(
        f"User: arn:aws:iam::{proxy.account}:user/witness is not authorized to perform: dynamodb:DeleteItem "
        f"on resource: {db.describe('orders')['TableArn']} {DENIED}$"
    ):
        db.delete("orders", key(1))
    proxy.policies.denies_each_statement = True
    assert insert(db.client, "orders", order(1), order(2)) == ["AccessDenied"] * 2


def test_a_deny_can_begin_and_lapse_by_the_clock(db, proxy):
    proxy.policies.enforce()
    window = {
        "DateGreaterThanEquals": {"aws:CurrentTime": "2030-01-01T01:00:00Z"},
        "DateLessThan": {"aws:CurrentTime": "2030-01-01T03:00:00+01:00"},
    }
    db.create("orders", ResourcePolicy=policy(deny(Condition=window)))
    for minutes, fenced in ((30, False), (60, True), (110, True), (120, False)):
        proxy.clock.set(1893456000 + 60 * minutes + 0.001)
        assert is_fenced(db) == fenced


ROLE = "arn:aws:iam::111122223333:role/path/shop"
NO_TOKEN = {"Null": {"aws:UserAgent": "false"}, "StringNotLike": {"aws:UserAgent": "*token-1*"}}


@pytest.mark.parametrize(
    ("members", "agent", "fenced"),
    [
        ({"Condition": NO_TOKEN}, "shop/1 token-2", True),
        ({"Condition": NO_TOKEN}, "add-gsi/1 token-1", False),
        ({"Condition": NO_TOKEN}, None, False),
        ({"Condition": {"StringNotLike": {"aws:UserAgent": "*token-1*"}}}, None, True),
        ({"Condition": {"StringLike": {"aws:useragent": ["other", "sho?/*"]}}}, "shop/1", True),
        ({"Condition": {"StringLike": {"aws:UserAgent": "*"}}}, None, False),
        ({"Condition": {"ArnNotEquals": {"aws:PrincipalArn": [ROLE + "2", ROLE]}}}, "shop", False),
        ({"Condition": {"ArnNotLike": {"aws:PrincipalArn": "arn:*:iam::*:role/*/shop"}}}, "shop", False),
        ({"Condition": {"StringNotLike": {"aws:PrincipalArn": "*:role/shop"}}}, "shop", True),
        ({"Principal": {"AWS": "111122223333"}}, "shop", True),
        ({"Principal": {"AWS": ROLE + "2"}}, "shop", False),
        ({"Resource": "arn:aws:dynamodb:*:table/orders_v2"}, "shop", False),
    ],
)
def test_whom_a_deny_stops(db, proxy, members, agent, fenced):
    def set_agent(call, forward):
        del call.headers["user-agent"]
        call.headers.update({"user-agent": agent} if agent else {})
        return forward(call)

    db.create("orders", ResourcePolicy=policy(deny(**members)))
    proxy.policies.enforce()
    proxy.policies.principals["witness"] = ROLE
    proxy.on(None, set_agent)
    assert is_fenced(Witness(proxy.url)) == fenced
