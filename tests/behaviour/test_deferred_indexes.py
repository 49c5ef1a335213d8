"""--defer-indexes: the GSIs are built after the load, and counted before the table is in sync."""

import math

import pytest
from support import faults, index, key, order, wait_until
from support.scenes import (
    ABORT,
    CUTOVER,
    STATUS,
    edited,
    fences,
    finding,
    kill_held,
    named_keys,
    release_leases,
    start_and_hold,
)

CHANGE = ("orders", "--lsi", "by-time=created:N", "--gsi", "by-customer=customer", "--defer-indexes")
APPLY = ("apply", *CHANGE, "--yes", "--json")
GSIS = {"by-customer", "by-status"}


@pytest.fixture(autouse=True)
def orders(db):
    db.create("orders", 30, gsis=[index("by-status", "status:S")])


def gsis(db):
    return {each["IndexName"] for each in db.describe("orders_v2").get("GlobalSecondaryIndexes", [])}


def start_building(world, *options):
    world.proxy.indexes.backfill_seconds = math.inf
    run = world.tool.start(*APPLY, *options)
    wait_until(lambda: "is backfilling" in run.err or not run.running)
    assert run.running, run
    return run


@pytest.mark.parametrize("fences", [True, False])
@pytest.mark.parametrize("offline", [(), ("--offline",)])
def test_the_load_has_only_the_lsi_and_the_gsis_are_counted(db, tool, proxy, fences, offline):
    if fences:
        proxy.policies.enforce()
    during_load = []
    proxy.on(
        "Scan",
        faults.before(lambda call: during_load.append(gsis(db))),
        table="orders",
        when=lambda call: "orders_v2" in db.tables(),
        nth=1,
    )
    report = tool.run(*APPLY, *offline, "--verify", "count").json
    assert report["state"] == ("done" if offline else "in_sync") and during_load == [set()]
    (created,) = proxy.select("CreateTable", "orders_v2")
    assert "LocalSecondaryIndexes" in created.json and gsis(db) == GSIS
    assert {each["name"]: each["indexed"] for each in report["indexes"]} == dict.fromkeys(GSIS, 30)
    db.assert_same("orders", "orders_v2")


def test_catch_up_runs_during_the_build_and_cutover_waits_for_it(fenced, db, tool, proxy):
    run = start_building(fenced)
    db.put("orders", edited(3))
    wait_until(lambda: db.get("orders_v2", key(3)) == edited(3))
    run.kill()
    release_leases(fenced)
    assert "building and counting" in tool.run(*STATUS).json["summary"]
    tool.run(*CUTOVER, code=4)

    proxy.indexes.backfill_seconds = 0
    tool.new_machine()
    assert tool.run(*APPLY[:-3], "--yes", "--json").json["state"] == "in_sync"  # the state knows the way
    assert gsis(db) == GSIS and proxy.count("CreateTable", "orders_v2") == 1
    tool.run(*CUTOVER)


def test_a_rerun_takes_an_open_key_type_from_the_state(aws, db, tool, proxy):
    kill_held(aws, *start_and_hold(aws, APPLY, nth=1, table="orders_v2"))
    db.delete("orders", key(0))
    db.put("orders", *(order(number, customer=None) for number in range(30)))
    assert tool.run(*APPLY).json["state"] == "in_sync" and gsis(db) == GSIS


@pytest.mark.parametrize("offline", [(), ("--offline",)])
def test_an_invalid_key_is_named_as_in_a_direct_load(db, tool, offline):
    db.put("orders", order(7, customer={"N": "1"}))
    command = [
        word.replace("=customer", "=customer:S") for word in (*APPLY, *offline, "--check-items", "none")
    ]
    assert named_keys(tool.run(*command, code=3).json, "rejected") == [key(7)]
    db.put("orders", order(7))
    tool.run(*command)
    db.assert_same("orders", "orders_v2")


def test_an_index_that_lacks_an_item_keeps_the_table_from_being_in_sync(db, tool, proxy):
    def lose_item(page):
        page["Items"] = [item for item in page["Items"] if item["sk"] != key(4)["sk"]]
        page["Count"] = len(page["Items"])

    proxy.on(
        ("Scan", "Query"), faults.edit(lose_item), when=lambda call: call.json.get("IndexName") == "by-status"
    )
    assert named_keys(tool.run(*APPLY, "--verify", "none", code=3).json, "missing_from_index") == [key(4)]
    assert tool.run(*STATUS).json["state"] == "verifying"
    proxy.clear()
    assert tool.run(*APPLY).json["state"] == "in_sync"


def test_abort_cancels_the_build(fenced, db, tool):
    start_building(fenced).kill()
    release_leases(fenced)
    tool.run(*ABORT)
    assert "orders_v2" not in db.tables() and not db.stream("orders")


def test_a_target_that_is_kept_early_is_reported_without_its_indexes(aws, tool):
    kill_held(
        aws,
        *start_and_hold(
            aws, APPLY, "UpdateTable", nth=1, when=lambda call: "GlobalSecondaryIndexUpdates" in call.json
        ),
    )
    report = tool.run(*CUTOVER, "--keep-target").json
    assert report["state"] == "done" and finding(report, "indexes_pending")


def test_a_saved_plan_and_a_file_carry_the_option(db, tool, proxy):
    tool.write("change.yaml", "TableName: orders\nStrategy: rebuild\nDeferIndexes: true\nLoad: provisioned\n")
    plan = tool.run("plan", "-f", "change.yaml", "--out", "plan.json", "--json").json
    assert {"build_indexes", "restore_capacity"} <= {step["action"] for step in plan["steps"]}
    load = tool.run("apply", "--plan", "plan.json", "--yes", "--json").json["load"]
    assert load["route"] == "provisioned" and load["defer_indexes"] and gsis(db) == {"by-status"}


def test_a_rerun_cannot_change_the_way(aws, tool):
    plain = [word for word in APPLY if word != "--defer-indexes"]
    kill_held(aws, *start_and_hold(aws, plain, nth=1, table="orders_v2"))
    for option in (("--defer-indexes",), ("--load", "provisioned")):
        assert "was begun with --load direct" in tool.run(*plain, *option, code=4).json["error"]["message"]


@pytest.mark.parametrize("defers", [True, False])
def test_cutover_refuses_a_target_whose_index_was_dropped(fenced, db, tool, defers):
    tool.run(*(each for each in APPLY if defers or each != "--defer-indexes"))
    drop = [{"Delete": {"IndexName": "by-status"}}]
    db.client.update_table(TableName="orders_v2", GlobalSecondaryIndexUpdates=drop)
    assert "the index by-status" in tool.run(*CUTOVER, code=4).json["error"]["message"]
    assert not fences(db, "orders")
