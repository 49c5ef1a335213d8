"""--load provisioned: the rate, and what is left when the load ends, is stopped or is killed."""

import signal

import pytest
from support import faults, index
from support.scenes import (
    ABORT,
    BATCH_WRITES,
    LIVE,
    STATUS,
    finding,
    kill_held,
    start_and_hold,
    terminate_held,
)

APPLY = (*LIVE, "--load", "provisioned")


def write_units(db):
    """0 on demand."""
    table = db.describe("orders_v2")
    on_demand = table.get("BillingModeSummary", {}).get("BillingMode") == "PAY_PER_REQUEST"
    return 0 if on_demand else table["ProvisionedThroughput"]["WriteCapacityUnits"]


def start_loading(world, *options):
    return start_and_hold(world, (*APPLY, *options), nth=1, table="orders_v2")


def codes(report):
    return {each["code"] for each in report.get("findings", [])}


def switches_mode(call):
    return call.json.get("BillingMode") == "PAY_PER_REQUEST"


@pytest.mark.parametrize("offline", [(), ("--offline",)])
def test_the_table_ends_on_demand_with_its_caps(fenced, db, offline):
    caps = {"MaxReadRequestUnits": 9000, "MaxWriteRequestUnits": 700}
    db.create("orders", 40, gsis=[index("by-status", "status:S")], OnDemandThroughput=caps)
    run, hold = start_loading(fenced, *offline)
    assert write_units(db) == 1000
    assert db.indexes("orders_v2")["by-status"]["ProvisionedThroughput"]["WriteCapacityUnits"] == 1000
    hold.release()
    assert "capacity_raised" not in codes(run.wait().json)
    assert write_units(db) == 0 and db.describe("orders_v2")["OnDemandThroughput"] == caps
    db.assert_same("orders", "orders_v2")


def test_a_provisioned_source_gives_the_table_its_own_capacity_back(aws, db):
    db.create("orders", 40, capacity=(5000, 7))
    run, hold = start_loading(aws)
    assert write_units(db) == 1000
    terminate_held(run, hold)
    assert write_units(db) == 7
    aws.tool.run(*APPLY)
    assert write_units(db) == 7


def test_half_of_the_spare_quota_is_left_to_production(aws, db, tool, proxy):
    db.create("orders", 40, gsis=[index("by-status", "status:S")])
    db.create("production", gsis=[index("by-status", "status:S")], capacity=(1, 400))
    proxy.transfers.account_quota = 2000
    assert tool.run(*APPLY).json["load"]["write_units"] == (2000 - 2 * 400) // 2 // 2
    tool.run(*ABORT)
    proxy.transfers.account_quota = 900
    assert "100 write units to spare" in tool.run(*APPLY, code=4).json["error"]["message"]
    report = tool.run(*APPLY, "--load-wcu", "60").json
    assert report["load"]["write_units"] == 60
    assert "25 would not" in finding(report, "load_takes_quota")["message"]
    tool.run(*ABORT)
    assert "load_takes_quota" not in codes(tool.run(*APPLY, "--load-wcu", "25").json)


def test_a_quota_that_cannot_be_read_is_said_to_be_assumed(db, tool, proxy):
    db.create("orders", 10)
    proxy.on(("DescribeLimits", "ListTables"), faults.denied)
    assert "taking the account's quota to be 80000" in tool.run(*APPLY).err


def test_a_stopped_run_lowers_the_capacity_and_the_next_raises_it(fenced, db, tool, proxy):
    db.create("orders", 40)
    assert "capacity_raised" not in codes(terminate_held(*start_loading(fenced, "--load-wcu", "5000")))
    assert write_units(db) == 1 and "capacity_raised" not in codes(tool.run(*STATUS).json)
    proxy.clear()
    tool.new_machine()
    tool.run(*LIVE)
    raised = [
        call.json["ProvisionedThroughput"]["WriteCapacityUnits"]
        for call in proxy.select("UpdateTable", "orders_v2")
        if "ProvisionedThroughput" in call.json
    ]
    assert raised == [1, 5000] and write_units(db) == 0
    assert sum(map(switches_mode, proxy.select("UpdateTable"))) == 1


def test_a_description_from_before_the_raise_does_not_pass_for_lowered(fenced, db, tool, proxy):
    db.create("orders", 40)
    terminate_held(*start_loading(fenced))
    proxy.clear()
    low = db.describe("orders_v2")["ProvisionedThroughput"]
    units = {name: low[name] for name in ("ReadCapacityUnits", "WriteCapacityUnits")}
    stale = faults.describe_as(ProvisionedThroughput=units)

    def fail_and_go_stale(call, forward):
        proxy.on("DescribeTable", stale, table="orders_v2", times=1)
        return faults.denied(call, forward)

    proxy.on(BATCH_WRITES, fail_and_go_stale, table="orders_v2")
    report = tool.run(*APPLY, code=1).json
    assert write_units(db) == 1 or "capacity_raised" in codes(report)


def test_a_run_that_gives_up_after_many_restarts_lowers_the_capacity(fenced, db, tool, proxy):
    db.create("orders", 40)
    proxy.on("GetRecords", faults.error("TrimmedDataAccessException"))
    proxy.on(BATCH_WRITES, faults.Hold(), table="orders_v2")  # so that the copy cannot end first
    assert "again and again" in tool.run(*APPLY, code=1).json["error"]["message"]
    assert write_units(db) == 1


def test_a_stop_that_may_not_lower_the_capacity_says_so(fenced, db, proxy):
    db.create("orders", 40)
    run, hold = start_loading(fenced)
    proxy.on("UpdateTable", faults.error("LimitExceededException", "Next decrease can be made at noon"))
    assert "1000 write units" in finding(terminate_held(run, hold), "capacity_raised")["message"]


@pytest.mark.parametrize("fences", [True, False])
def test_status_says_what_a_killed_run_costs_and_abort_ends_that(aws, db, tool, proxy, fences):
    if fences:
        proxy.policies.enforce()
    db.create("orders", 40)
    kill_held(aws, *start_loading(aws, "--load-wcu", "40000"))
    for table in ("orders", "orders_v2"):
        message = finding(tool.run("status", table, "--json").json, "capacity_raised")["message"]
        assert "40000 write units" in message and "$26.52 an hour" in message  # with 4,000 read units
    assert "capacity_raised" not in codes(tool.run(*ABORT).json) and "orders_v2" not in db.tables()


def test_a_refused_switch_leaves_the_capacity_low_and_the_rebuild_unfinished(fenced, db, tool, proxy):
    db.create("orders", 40)
    proxy.on("UpdateTable", faults.error("LimitExceededException", "4 in 1 day(s)"), when=switches_mode)
    assert tool.run(*APPLY, code=1).json["state"] == "verifying" and write_units(db) == 1
    proxy.clear()
    assert tool.run(*APPLY).json["state"] == "in_sync" and write_units(db) == 0


def test_a_switch_that_is_accepted_and_dropped_is_noticed(fenced, db, tool, proxy):
    db.create("orders", 10)
    proxy.on("UpdateTable", faults.answer({"TableDescription": {}}), when=switches_mode)
    assert "still provisioned" in tool.run(*APPLY, code=1).json["error"]["message"]


def test_a_table_that_exists_is_not_switched(db, tool, proxy):
    db.create("orders", 10)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    assert finding(tool.run(*APPLY, code=4).json, "load_unfit") and not proxy.mutations()


def test_abort_looks_again_for_a_table_that_was_only_just_created(fenced, db, tool, proxy):
    db.create("orders", 10)
    terminate_held(*start_and_hold(fenced, APPLY, "CreateTable", nth=1, applied=True, table="orders_v2"))
    proxy.clear()
    proxy.clock.advance(-60)  # however slow this machine is, the table is new
    hidden = proxy.on("DescribeTable", faults.error("ResourceNotFoundException"), table="orders_v2", times=2)
    tool.run(*ABORT)
    assert hidden.fired == 2 and "orders_v2" not in db.tables()


def test_a_stop_with_a_raise_on_its_way_does_not_claim_a_low_capacity(fenced, db, proxy):
    db.create("orders", 40)
    terminate_held(*start_loading(fenced))
    proxy.clear()
    run, hold = start_and_hold(fenced, APPLY, "UpdateTable", nth=1, table="orders_v2")
    run.signal(signal.SIGTERM)
    assert "capacity_raised" in codes(run.wait(143).json) and "lowered" not in run.err
    hold.discard()


def test_a_worker_says_what_the_capacity_that_it_leaves_costs(fenced, db, tool):
    db.create("orders", 40)
    report = tool.run(*APPLY, "--load-wcu", "40000", "--shard", "0/2").json
    assert "$26.52 an hour" in finding(report, "capacity_raised")["message"]


def test_a_table_that_was_not_created_costs_nothing(db, tool, proxy):
    db.create("orders", 10)
    proxy.on("CreateTable", faults.denied, table="orders_v2")
    assert "capacity_raised" not in codes(tool.run(*APPLY, code=1).json) | codes(tool.run(*STATUS).json)


def test_the_rate_allows_for_the_lsi_that_the_items_fill(db, tool, proxy):
    db.create("orders", 40)
    tool.run(*APPLY, "--max-rcu", "1")
    (created,) = proxy.select("CreateTable", "orders_v2")
    with_lsi = created.json["ProvisionedThroughput"]["WriteCapacityUnits"]
    tool.run(*ABORT)
    plain = ("apply", "orders", "--strategy", "rebuild", "--load", "provisioned", "--yes", "--json")
    without = tool.run(*plain, "--max-rcu", "1", "--check-items", "all").json["load"]["write_units"]
    assert with_lsi in (2 * without - 1, 2 * without)
