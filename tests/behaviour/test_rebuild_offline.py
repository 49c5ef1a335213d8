"""A rebuild while nobody writes: the new table, adopted targets, refusals and the fallback."""

import pytest
from support import faults, index, order
from support.scenes import (
    ABORT,
    FENCING,
    LIVE,
    OFFLINE,
    STATUS,
    changes_to_table,
    differences,
    edited,
    start_and_hold,
)

BY_TIME = index("by-time", "pk:S,created:N")
ADD_GSI = ("apply", "orders", "--gsi", "by-customer=customer:S", "--json")


def test_the_new_table_has_old_and_new_indexes_and_every_item(db, tool, proxy):
    db.create("orders", 120, gsis=[index("by-status", "status:S", "KEYS_ONLY")], capacity=(300, 200))
    report = tool.run(*OFFLINE, "--gsi", "by-customer=customer:S,created:N").json
    assert (report["state"], report["strategy"], report["target"]) == ("done", "rebuild", "orders_v2")
    assert (report["verification"]["target_items"], differences(report)) == (120, (0, 0, 0))
    db.assert_same("orders", "orders_v2")
    indexes = db.indexes("orders_v2")
    assert sorted(indexes) == ["by-customer", "by-status", "by-time"]
    assert indexes["by-status"]["Projection"] == {"ProjectionType": "KEYS_ONLY"}
    assert indexes["by-customer"]["ProvisionedThroughput"]["WriteCapacityUnits"] == 200
    assert not proxy.mutations("orders") and db.stream("orders_v2") is None


def test_it_needs_consent(db, tool, proxy):
    db.create("orders", 5)
    assert "--yes" in tool.run("apply", "orders", "--lsi", "by-time=created:N", "--offline", code=4).text
    assert not proxy.mutations()


@pytest.mark.parametrize(
    ("source", "options", "target"),
    [("orders_v2", (), "orders_v3"), ("orders", ("--target", "next"), "next")],
)
def test_the_targets_name(db, tool, source, options, target):
    db.create(source, 5)
    tool.run("apply", source, *OFFLINE[2:], *options)
    db.assert_same(source, target)


def test_an_empty_source(db, tool):
    db.create("orders")
    assert tool.run(*OFFLINE).json["state"] == "done"


def test_a_finished_rebuild_is_known_on_any_machine_and_never_redone(db, tool, proxy):
    db.create("orders", 30)
    tool.run(*OFFLINE)
    db.put("orders_v2", edited(3))
    tool.new_machine()
    proxy.calls.clear()
    assert tool.run(*OFFLINE).json["state"] == tool.run(*STATUS).json["state"] == "done"
    assert not proxy.mutations("orders_v2") and edited(3) in db.items("orders_v2")


def test_an_empty_table_with_the_wanted_schema_is_adopted_as_it_is(db, tool, proxy):
    db.create("orders", 30, DeletionProtectionEnabled=True, Tags=[{"Key": "team", "Value": "old"}])
    db.create("orders_v2", lsis=[BY_TIME], capacity=(500, 400))
    tool.run(*OFFLINE)
    db.assert_same("orders", "orders_v2")
    assert changes_to_table(proxy, "orders_v2") <= FENCING and not db.policy("orders_v2")


def test_abort_never_deletes_an_adopted_table(db, tool):
    db.create("orders", 30)
    db.create("orders_v2", lsis=[BY_TIME])
    tool.run(*LIVE)
    assert tool.run(*ABORT).json["state"] == "aborted"
    assert db.stream("orders") is db.stream("orders_v2") is None


@pytest.mark.parametrize(
    "target",
    [
        {"items": [order(1000)], "lsis": [BY_TIME]},
        {},
        {"lsis": [index("by-time", "pk:S,status:S")]},
        {"keys": "pk:S,other:N", "lsis": [BY_TIME]},
    ],
    ids=["holds items", "lacks the index", "has another index of that name", "has another key"],
)
@pytest.mark.parametrize("command", [OFFLINE, LIVE], ids=["offline", "live"])
def test_any_other_existing_target_is_refused(db, tool, proxy, target, command):
    db.create("orders", 5)
    db.create("orders_v2", **target)
    assert "orders_v2" in tool.run(*command, code=4).json["error"]["message"]
    assert not proxy.mutations("orders") and not proxy.mutations("orders_v2")


def test_a_table_that_someone_else_creates_meanwhile_is_not_taken_for_ours(db, tool, proxy):
    db.create("orders", 5)
    theirs = faults.before(lambda call: db.create("orders_v2", [edited(1)], lsis=[BY_TIME]))
    proxy.on("CreateTable", theirs, table="orders_v2", nth=1)
    tool.run(*OFFLINE, code=4)
    tool.run(*ABORT, code=(0, 4))
    db.assert_holds("orders_v2", [edited(1)])


def test_a_lost_reply_to_create_table(db, tool, proxy):
    db.create("orders", 5)
    proxy.on("CreateTable", faults.drop_after, table="orders_v2", nth=1)
    tool.run(*LIVE)
    tool.run(*ABORT)
    assert "orders_v2" not in db.tables()


def test_a_source_that_changes_after_all_is_never_passed_as_equal(aws):
    aws.db.create("orders", 20)
    run, hold = start_and_hold(aws, OFFLINE, nth=1, table="orders_v2")
    aws.db.put("orders", {**hold.calls[0].items[0], "note": {"S": "late"}})
    hold.release()
    assert differences(run.wait(3).json) == (0, 0, 1) and run.json["state"] == "different"


def test_a_table_with_replicas_is_refused(db, tool, proxy):
    db.create("orders", 5)
    replicas = [{"RegionName": "eu-west-1", "ReplicaStatus": "ACTIVE"}]
    proxy.on("DescribeTable", faults.describe_as(Replicas=replicas, GlobalTableVersion="2019.11.21"))
    tool.run(*OFFLINE, code=4)
    assert not proxy.mutations()


@pytest.mark.parametrize("capacity", [None, (500, 500)], ids=["on demand", "provisioned"])
def test_a_service_that_cannot_add_an_index_falls_back_to_a_rebuild(dynalite, capacity):
    dynalite.db.create("orders", 200, capacity=capacity)
    dynalite.tool.run(*ADD_GSI, code=4)
    assert dynalite.db.tables() == ["orders"]
    report = dynalite.tool.run(*ADD_GSI, "--yes", "--offline").json
    assert (report["strategy"], report["state"], differences(report)) == ("rebuild", "done", (0, 0, 0))
    dynalite.db.assert_same("orders", "orders_v2")
    assert list(dynalite.db.indexes("orders_v2")) == ["by-customer"]
    dynalite.proxy.calls.clear()
    assert dynalite.tool.run(*ADD_GSI).json["state"] == "done"
    assert not dynalite.proxy.mutations("orders") and not dynalite.proxy.mutations("orders_v2")


def test_without_streams_a_rebuild_is_offline_but_never_unasked(new_world):
    world = new_world("bare-dynalite")
    world.db.create("orders", 50)
    assert "no streams" in world.tool.run(*LIVE[:4], code=4).err
    assert "--offline" in world.tool.run(*LIVE, code=4).json["error"]["message"]
    assert not world.proxy.mutations()
    report = world.tool.run(*OFFLINE).json
    assert report["state"] == "done" and report["offline"]
    world.db.assert_same("orders", "orders_v2")
