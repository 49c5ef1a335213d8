"""The new table enters service with the capacity that the old one has then."""

import pytest
from support import faults, index
from support.metrics import consume
from support.scaling import KINDS, scale, scaling_of
from support.scenes import ABORT, CUTOVER, LIVE, OFFLINE, SWITCH, changes_policy, detail, finding, statuses


def units(described):
    return tuple(described["ProvisionedThroughput"][f"{kind}CapacityUnits"] for kind in ("Read", "Write"))


def provision(db, read, write):
    throughput = {"ReadCapacityUnits": read, "WriteCapacityUnits": write}
    db.client.update_table(TableName="orders", ProvisionedThroughput=throughput)


def updates(proxy, member):
    return [call.json for call in proxy.select("UpdateTable", "orders_v2") if member in call.body]


def test_capacity_that_grew_during_the_rebuild_is_matched(db, tool):
    db.create("orders", 5, gsis=[index("old", "status:S")], capacity=(500, 500))
    tool.run(*LIVE, "--gsi", "new=customer:S", "--gsi", "chosen=created:N", "--capacity", "chosen=70,90")
    provision(db, 3000, 2000)
    run = tool.run(*CUTOVER)
    assert units(db.describe("orders_v2")) == (3000, 2000)
    built = {name: units(each) for name, each in db.indexes("orders_v2").items() if name != "by-time"}
    assert built == {"old": (500, 500), "new": (3000, 2000), "chosen": (70, 90)}
    assert statuses(run.json)["provisioned capacity"] == "carried" and "chosen keeps the 90" in run.err


def test_capacity_that_grows_during_the_lead_is_matched(fenced, db, tool, proxy):
    db.create("orders", 5, capacity=(500, 500))
    tool.run(*LIVE)
    grow = faults.after(lambda call: provision(db, 3000, 2000))
    proxy.on("PutResourcePolicy", grow, table="orders", nth=1, when=changes_policy)
    tool.run(*SWITCH)
    assert units(db.describe("orders_v2")) == (3000, 2000)


def test_equal_capacity_costs_no_update(db, tool, proxy):
    db.create("orders", 5, capacity=(500, 500))
    tool.run(*OFFLINE, "--gsi", "new=customer:S")
    assert not updates(proxy, b"Throughput")


def test_a_source_that_went_on_demand_takes_the_target_along(db, tool):
    db.create("orders", 5, capacity=(500, 500))
    tool.run(*LIVE)
    db.client.update_table(TableName="orders", BillingMode="PAY_PER_REQUEST")
    assert statuses(tool.run(*CUTOVER).json)["billing mode"] == "carried"
    assert db.describe("orders_v2")["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"


def test_a_refused_decrease_is_no_failure(db, tool, proxy):
    db.create("orders", 5, capacity=(500, 500))
    tool.run(*LIVE)
    provision(db, 900, 100)
    rationed = faults.error("LimitExceededException", "Next decrease can be made at noon")
    proxy.on("UpdateTable", rationed, when=lambda call: b'"WriteCapacityUnits":100' in call.body)
    assert statuses(tool.run(*CUTOVER).json)["provisioned capacity"] == "carried"
    assert units(db.describe("orders_v2")) == (900, 500)


def test_a_refused_increase_stops_the_cutover_unless_it_is_allowed(db, tool, proxy):
    db.create("orders", 5, capacity=(500, 500))
    tool.run(*LIVE)
    provision(db, 900, 900)
    quota = faults.error("LimitExceededException", "This request would exceed the account's limit")
    proxy.on("UpdateTable", quota, when=lambda call: b"Throughput" in call.body)
    refusal = tool.run(*CUTOVER, code=4).json
    assert refusal["state"] == "in_sync" and "--allow-less-capacity" in refusal["error"]["message"]
    assert db.stream("orders"), "the rebuild goes on"
    report = tool.run(*CUTOVER, "--allow-less-capacity").json
    assert statuses(report)["provisioned capacity"] == "not_carried" and finding(report, "less_capacity")
    assert "account's limit" in detail(report, "provisioned capacity")


@pytest.mark.parametrize(
    ("peak", "bought", "status"),
    [
        (None, [30000], "carried"),
        (3000, [], "not_carried"),
        (8000, [12000], "not_carried"),
        (25000, [30000], "carried"),
    ],
)
def test_warm_throughput_is_bought_as_the_recent_peak_needs(db, tool, proxy, peak, bought, status):
    db.create("orders", 5, WarmThroughput={"ReadUnitsPerSecond": 12000, "WriteUnitsPerSecond": 30000})
    if peak:
        consume(db, "Write", peak, hours_ago=9)
    assert statuses(tool.run(*OFFLINE).json)["warm throughput"] == status
    assert [each["WarmThroughput"] for each in updates(proxy, b"Warm")] == [
        {"ReadUnitsPerSecond": 12000, "WriteUnitsPerSecond": writes} for writes in bought
    ]


def scale_in_is_held(db):
    targets = db.service("application-autoscaling").describe_scalable_targets(ServiceNamespace="dynamodb")
    own = [each for each in targets["ScalableTargets"] if each["ResourceId"] == "table/orders_v2"]
    return [each["SuspendedState"]["DynamicScalingInSuspended"] for each in own]


def test_capacity_and_scaling_are_there_before_the_pause_and_scale_in_is_held(fenced, db, tool, proxy):
    seen = []
    db.create("orders", 5, capacity=(20, 20))
    scale(db, "orders")
    tool.run(*LIVE)
    assert not scaling_of(db, "orders_v2"), "it would cut the capacity of a table that is idle"
    provision(db, 40, 300)
    look = faults.before(
        lambda call: seen.extend(
            [units(db.describe("orders_v2")), scaling_of(db, "orders_v2"), scale_in_is_held(db)]
        )
    )
    proxy.on("PutResourcePolicy", look, nth=1)
    report = tool.run(*SWITCH).json
    assert seen == [(40, 300), KINDS, [True, True]]
    assert any("resume scale-in" in entry for entry in report["todo"])


def test_abort_takes_the_scaling_away_with_the_table(db, tool, proxy):
    db.create("orders", 5, capacity=(20, 20))
    scale(db, "orders")
    tool.run(*LIVE)
    proxy.on("UpdateTable", faults.denied, table="orders", nth=1)
    tool.run(*CUTOVER, code=1)
    assert scaling_of(db, "orders_v2")
    tool.run(*ABORT)
    assert not scaling_of(db, "orders_v2") and scaling_of(db, "orders") == KINDS
