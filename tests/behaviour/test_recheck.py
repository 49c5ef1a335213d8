"""What a plan would refuse is refused too if it comes about later, or in a revert."""

import pytest
from support import faults, index, order
from support.metrics import consume
from support.scenes import (
    ABORT,
    CUTOVER,
    GO_BACK,
    LIVE,
    OFFLINE,
    REKEY,
    REVERT,
    SWITCH,
    SYNC,
    changes_policy,
    cut_over,
    open_tables,
    rebuild_until_in_sync,
    start_and_hold,
    statuses,
)

pytestmark = pytest.mark.usefixtures("fenced")

ELSEWHERE = ("--state", "other.json")
REPLICATED = faults.describe_as(Replicas=[{"RegionName": "eu-west-1", "ReplicaStatus": "ACTIVE"}])
BY_STATUS = index("by-status", "status:S")


def add_index(db, table):
    attributes = {each["AttributeName"]: each for each in db.describe(table)["AttributeDefinitions"]}
    attributes["status"] = {"AttributeName": "status", "AttributeType": "S"}
    keys = [{"AttributeName": "status", "KeyType": "HASH"}]
    create = {"IndexName": "late", "KeySchema": keys, "Projection": {"ProjectionType": "ALL"}}
    db.client.update_table(
        TableName=table,
        AttributeDefinitions=list(attributes.values()),
        GlobalSecondaryIndexUpdates=[{"Create": create}],
    )


def replace_stream(db, table, view):
    db.client.update_table(TableName=table, StreamSpecification={"StreamEnabled": False})
    db.client.update_table(
        TableName=table, StreamSpecification={"StreamEnabled": True, "StreamViewType": view}
    )


def test_a_source_with_new_replicas_is_followed_but_not_retired(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, 5)
    proxy.on("DescribeTable", REPLICATED, table="orders")
    tool.run(*SYNC)
    assert "orders has replicas" in tool.run(*SWITCH, code=4).err
    assert open_tables(db) == ["orders"]
    proxy.clear()
    tool.run(*SWITCH)


def test_nor_if_it_gets_them_during_the_lead(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, 5)
    proxy.on("DescribeTable", REPLICATED, table="orders", when=lambda call: db.policy("orders"))
    assert "orders has replicas" in tool.run(*SWITCH, code=4).err
    assert open_tables(db) == ["orders"]


def test_nor_by_a_revert(fenced, db, tool, proxy):
    cut_over(fenced)
    proxy.on("DescribeTable", REPLICATED, table="orders_v2")
    tool.run(*REVERT)
    assert "orders_v2 has replicas" in tool.run(*GO_BACK, code=4).err
    assert open_tables(db) == ["orders_v2"]


@pytest.mark.parametrize("command", [LIVE, OFFLINE], ids=["live", "offline"])
def test_nothing_is_copied_behind_a_fence_that_replicas_would_pass(db, tool, proxy, command):
    db.create("orders", 5)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    proxy.on("DescribeTable", REPLICATED, table="orders_v2")
    assert "orders_v2 has replicas" in tool.run(*command, code=4).err
    assert not db.items("orders_v2")
    tool.run(*ABORT)


def test_nor_carried_there_by_sync_or_revert(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, 5)
    db.put("orders", order(900))
    proxy.on("DescribeTable", REPLICATED, table="orders_v2")
    assert "orders_v2 has replicas" in tool.run(*SYNC, code=4).err
    assert len(db.items("orders_v2")) == 5
    proxy.clear()
    tool.run(*CUTOVER)
    proxy.on("DescribeTable", REPLICATED, table="orders")
    assert "orders has replicas" in tool.run(*REVERT, code=4).err


@pytest.mark.parametrize("options", [(), ("--no-fence",)], ids=["fenced", "unfenced"])
def test_a_source_that_another_rebuild_has_retired_stays_retired(fenced, db, tool, options):
    rebuild_until_in_sync(fenced, 5, (*LIVE, *options, *ELSEWHERE))
    tool.run(*LIVE, "--target", "orders_b")
    tool.run(*CUTOVER)
    assert "another rebuild has retired" in tool.run(*CUTOVER, *ELSEWHERE, code=4).err
    tool.run(*ABORT, *ELSEWHERE)
    assert open_tables(db) == ["orders_b"]


def test_so_does_the_source_of_a_revert(fenced, db, tool):
    cut_over(fenced)
    tool.run("apply", "orders_v2", "--lsi", "other=status:S", "--yes", *ELSEWHERE)
    tool.run(*GO_BACK, *ELSEWHERE)
    tool.run(*REVERT)
    assert "another rebuild has retired" in tool.run(*GO_BACK, code=4).err
    tool.run("abort", "orders_v2", "--yes")
    assert open_tables(db) == ["orders_v3"]


@pytest.mark.parametrize("adds_it", [True, False], ids=["added", "given up"])
def test_an_index_that_the_source_has_gained_is_not_dropped_unasked(fenced, db, tool, adds_it):
    rebuild_until_in_sync(fenced, 5)
    add_index(db, "orders")
    assert "the index late" in tool.run(*CUTOVER, code=4).err
    assert open_tables(db) == ["orders"]
    if adds_it:
        add_index(db, "orders_v2")
    run = tool.run(*CUTOVER, *(() if adds_it else ("--allow-index-in-use",)))
    assert ("lacks the index late" in run.err) != adds_it


def test_a_revert_gives_up_only_the_indexes_that_its_rebuild_added(fenced, db, tool):
    cut_over(fenced, (*LIVE, "--drop-gsi", "by-status"), gsis=[BY_STATUS])
    add_index(db, "orders_v2")
    tool.run(*REVERT)
    assert "the index late" in tool.run(*GO_BACK, code=4).err
    add_index(db, "orders")
    assert "lacks the index" not in tool.run(*GO_BACK).err


def test_an_open_revert_says_how_to_leave_a_stream_that_has_lost_its_old_images(fenced, db, tool):
    cut_over(fenced, REKEY, stream="NEW_AND_OLD_IMAGES")
    tool.run(*REVERT)
    replace_stream(db, "orders_v2", "KEYS_ONLY")
    assert "or abort, and" in tool.run(*REVERT, code=4).err


def test_a_stream_that_the_owner_turns_on_during_the_commit_is_carried(fenced, db, proxy):
    rebuild_until_in_sync(fenced, 5)
    run, hold = start_and_hold(
        fenced, SWITCH, "DeleteResourcePolicy", nth=1, table="orders_v2", when=changes_policy
    )
    # A run that learns of the change before its commit withdraws instead.
    unseen = faults.Hold()
    proxy.on(("DescribeStream", "GetRecords"), unseen)
    proxy.on("DescribeTable", faults.before(lambda call: unseen.release()), table="orders")
    replace_stream(db, "orders", "KEYS_ONLY")
    hold.release()
    assert statuses(run.wait().json)["stream"] == "carried"
    assert db.stream("orders") == db.stream("orders_v2") == "KEYS_ONLY"


def drop_index(db, table):
    db.client.update_table(TableName=table, GlobalSecondaryIndexUpdates=[{"Delete": {"IndexName": "late"}}])


def test_a_planned_index_that_is_dropped_during_the_lead_stops_the_cutover(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, 5, (*LIVE, "--gsi", "late=status:S"))
    drop = faults.after(lambda call: drop_index(db, "orders_v2"))
    proxy.on("PutResourcePolicy", drop, table="orders", when=changes_policy, times=1)
    assert "the index late" in tool.run(*SWITCH, code=4).err
    assert open_tables(db) == ["orders"]


def test_so_does_another_index_under_its_name(fenced, db, tool):
    rebuild_until_in_sync(fenced, 5, (*LIVE, "--gsi", "late=status:S,created:N"))
    drop_index(db, "orders_v2")
    add_index(db, "orders_v2")
    assert "late (GSI status:S,created:N" in tool.run(*SWITCH, code=4).err


def test_a_revert_does_not_give_up_an_index_that_is_being_read(fenced, db, tool):
    cut_over(fenced, (*LIVE, "--gsi", "late=status:S"))
    consume(db, "Read", 50, table="orders_v2", index="late")
    assert "--allow-index-in-use" in tool.run(*REVERT).err
    assert "reads of the index late" in tool.run(*GO_BACK, code=4).err
    tool.run(*GO_BACK, "--allow-index-in-use")


@pytest.mark.parametrize("consent", [(), ("--allow-index-in-use",)], ids=["unasked", "allowed"])
def test_nor_does_a_cutover_one_that_has_got_readers_since_apply(fenced, db, tool, consent):
    rebuild_until_in_sync(fenced, 5, (*LIVE, "--drop-gsi", "by-status", *consent), gsis=[BY_STATUS])
    consume(db, "Read", 50, index="by-status")
    tool.run(*CUTOVER, code=0 if consent else 4)
