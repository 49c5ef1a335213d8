"""Adding and dropping GSIs on the live table, and cancelling a build."""

import datetime
import math
import signal

import pytest
from support import faults, index, order, wait_until
from support.proxy.call import Reply
from support.scaling import KINDS, scale, scaling_of

ADD = ("apply", "orders", "--gsi", "by-customer=customer:S,created:N", "--json")
CANCEL = ("abort", "orders", "--index", "by-customer", "--json")
OLD = index("old", "status:S")


def changes(proxy):
    """Each index change that the service accepted, such as ("Create", "by-customer")."""
    return [
        (action, change["IndexName"])
        for call in proxy.select("UpdateTable")
        if call.reply and call.reply.ok
        for update in call.json["GlobalSecondaryIndexUpdates"]
        for action, change in update.items()
    ]


def describe_again(proxy, run, times=3):
    """Returns once the run has polled a few more times, and checks that it is still waiting."""
    seen = proxy.count("DescribeTable")
    wait_until(lambda: proxy.count("DescribeTable") >= seen + times or not run.running)
    assert run.running, run


def start_build(aws, phase="backfill"):
    setattr(aws.proxy.indexes, f"{phase}_seconds", math.inf)
    aws.db.create("orders", 10)
    return aws.tool.run(*ADD, "--no-wait")


def test_several_indexes_are_built_one_at_a_time(db, tool, proxy):
    proxy.indexes.stale_seconds = proxy.indexes.allocate_seconds = proxy.indexes.backfill_seconds = 0.1
    db.create("orders", [*map(order, range(20)), order(20, customer=None)])
    command = (
        *ADD,
        *("--gsi", "by-status=status:S", "--project", "by-status=keys-only"),
        *("--gsi", "both=customer:S+status:S,created:N", "--project", "both=note,total"),
    )
    report = tool.run(*command).json

    assert (report["state"], report["strategy"], report.get("next")) == ("done", "in-place", None)
    assert [
        (i["name"], i["status"], i["eligible"], i["sparse"], i["indexed"]) for i in report["indexes"]
    ] == [
        ("by-customer", "ACTIVE", 20, 1, 20),
        ("by-status", "ACTIVE", 21, 0, 21),
        ("both", "ACTIVE", 20, 1, 20),
    ]
    assert proxy.count("UpdateTable") == len(proxy.mutations()) == 3
    built = db.indexes("orders")
    assert [part["KeyType"] for part in built["both"]["KeySchema"]] == ["HASH", "HASH", "RANGE"]
    assert built["both"]["Projection"] == {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["note", "total"]}
    assert built["by-status"]["Projection"] == {"ProjectionType": "KEYS_ONLY"}
    assert tool.run(*command).json["strategy"] == "none"


def test_a_provisioned_index_gets_the_tables_capacity_and_scaling(db, tool):
    db.create("orders", 10, capacity=(40, 30))
    scale(db, "orders")
    tool.run(*ADD, "--gsi", "by-status=status:S", "--capacity", "by-status=7,9")
    units = {name: each["ProvisionedThroughput"] for name, each in db.indexes("orders").items()}
    assert {name: (u["ReadCapacityUnits"], u["WriteCapacityUnits"]) for name, u in units.items()} == {
        "by-customer": (40, 30),
        "by-status": (7, 9),
    }
    assert scaling_of(db, "orders/index/by-customer") == KINDS


def test_scaling_that_is_refused_during_the_build_is_given_after_it(db, tool, proxy):
    db.create("orders", 10, capacity=(40, 30))
    scale(db, "orders")
    proxy.on("RegisterScalableTarget", faults.error("ValidationException"), times=2)
    tool.run(*ADD)
    assert scaling_of(db, "orders/index/by-customer") == KINDS


def test_an_index_keeps_scaling_of_its_own(db, tool, proxy):
    proxy.indexes.backfill_seconds = math.inf
    db.create("orders", 10, capacity=(40, 30))
    tool.run(*ADD, "--no-wait")
    scale(db, "orders")
    scale(db, "orders/index/by-customer", {"Write": (1, 2, 30.0)})
    tool.run(*ADD, "--no-wait")
    assert scaling_of(db, "orders/index/by-customer") == {**KINDS, "Write": (1, 2, 30.0)}


@pytest.mark.parametrize("op", ["DescribeScalableTargets", "RegisterScalableTarget"])
def test_denied_scaling_is_a_warning(db, tool, proxy, op):
    db.create("orders", 10, capacity=(40, 30))
    scale(db, "orders")
    proxy.on(op, faults.denied)
    (finding,) = (each for each in tool.run(*ADD).json["findings"] if each["code"] == "auto_scaling")
    assert finding["severity"] == "warning" and op in finding["message"]


def test_an_old_index_goes_after_the_new_one_is_counted(db, tool, proxy):
    proxy.indexes.delete_seconds = 0.1
    db.create("orders", 10, gsis=[OLD])
    tool.run(*ADD, "--drop-gsi", "old", code=4)
    assert not proxy.mutations()
    assert tool.run(*ADD, "--drop-gsi", "old", "--yes").json["state"] == "done"
    assert changes(proxy) == [("Create", "by-customer"), ("Delete", "old")]
    assert proxy.select("Scan")[-1].time < proxy.select("UpdateTable")[-1].time
    assert list(db.indexes("orders")) == ["by-customer"]


@pytest.mark.parametrize(
    ("existing", "dropped"),
    [
        ([index("by-customer", "status:S")], "by-customer"),
        ([index("old", "extra:N")], "old"),
        ([OLD, *(index(f"more-{n}", "status:S") for n in range(19))], "old"),
    ],
    ids=["same name", "other type", "quota"],
)
def test_a_drop_goes_first_where_it_must(db, tool, proxy, existing, dropped):
    db.create("orders", 5, gsis=existing)
    command = ("apply", "orders", "--gsi", "by-customer=customer:S,extra:S", "--allow-empty-index")
    for _ in range(2):
        tool.run(*command, "--drop-gsi", dropped, "--yes")
    assert changes(proxy) == [("Delete", dropped), ("Create", "by-customer")]


def test_no_wait_spares_only_the_last_build(db, tool, proxy):
    proxy.indexes.backfill_seconds = math.inf
    db.create("orders", 10)
    run = tool.start(*ADD, "--gsi", "by-status=status:S", "--no-wait")
    wait_until(lambda: changes(proxy))
    describe_again(proxy, run)
    proxy.on("UpdateTable", faults.before(lambda _: setattr(proxy.indexes, "backfill_seconds", math.inf)))
    proxy.indexes.backfill_seconds = 0
    report = run.wait().json
    assert report["state"] == "building" and report["next"].endswith(" --verify content")
    assert [each["status"] for each in report["indexes"]] == ["ACTIVE", "CREATING"]


def test_a_later_run_attaches_to_the_build(aws, tool, proxy):
    start_build(aws)
    now = datetime.datetime.now(datetime.UTC)
    names = {"TableName": "orders", "GlobalSecondaryIndexName": "by-customer"}
    aws.db.service("cloudwatch").put_metric_data(
        Namespace="AWS/DynamoDB",
        MetricData=[
            {
                "MetricName": "OnlineIndexPercentageProgress",
                "Dimensions": [{"Name": name, "Value": value} for name, value in names.items()],
                "Timestamp": now - datetime.timedelta(minutes=minutes),
                "Value": percent,
            }
            for minutes, percent in ((4, 10), (2, 42.5))
        ],
    )
    tool.new_machine()
    run = tool.start(*ADD, "--gsi", "another=status:S")
    wait_until(
        lambda: any(call.reply and b"Percentage" in call.body for call in proxy.select("GetMetricData"))
    )
    describe_again(proxy, run)
    run.signal(signal.SIGINT)
    report = run.wait(130).json
    assert report["state"] == "building" and " apply " in report["next"]
    assert report["indexes"] == [
        {"name": "by-customer", "status": "CREATING", "backfilling": True, "percent": 42.5},
        {"name": "another"},
    ]

    run = tool.start(*ADD)
    wait_until(lambda: "backfilling" in run.err)
    proxy.indexes.backfill_seconds = 0
    assert run.wait().json["indexes"][0]["indexed"] == 10
    assert changes(proxy) == [("Create", "by-customer")]


def test_the_time_limit_ends_a_wait(aws):
    start_build(aws, "allocate")
    assert aws.tool.run(*ADD, "--time-limit", "1s", code=75).json["error"]["code"] == "time_limit"


def test_someone_elses_build_is_waited_out(aws, tool, proxy):
    start_build(aws)
    run = tool.start("apply", "orders", "--gsi", "by-status=status:S")
    wait_until(lambda: "waiting for index by-customer" in run.err)
    assert proxy.count("UpdateTable") == 1
    proxy.indexes.backfill_seconds = 0
    run.wait()


def test_updating_is_not_ready(db, tool, proxy):
    def updating(table):
        for each in table.get("GlobalSecondaryIndexes", []):
            each.update(IndexStatus="UPDATING", Backfilling=True)

    db.create("orders", 10)
    proxy.on("DescribeTable", lambda call, forward: forward(call).with_table(updating))
    run = tool.start(*ADD)
    wait_until(lambda: changes(proxy))
    describe_again(proxy, run)
    proxy.clear()
    run.wait()


@pytest.mark.parametrize("kind", ["moto", "bare-moto"])
def test_a_lost_reply_is_no_conflict(new_world, kind):
    world = new_world(kind)
    world.db.create("orders", 10, gsis=[OLD])
    for action in (b"Create", b"Delete"):
        world.proxy.on(
            "UpdateTable", faults.drop_after, nth=1, when=lambda call, word=action: word in call.body
        )
    world.tool.run(*ADD, "--drop-gsi", "old", "--yes")
    assert list(world.db.indexes("orders")) == ["by-customer"]


def test_a_rival_index_of_the_same_name_is_not_adopted(aws, tool, proxy):
    aws.db.create("orders", 10)
    hold = faults.Hold()
    proxy.on("UpdateTable", hold, nth=1)
    run = tool.start(*ADD)
    hold.wait(run)
    tool.run("apply", "orders", "--gsi", "by-customer=status:S")
    hold.release()
    message = run.wait(4).json["error"]["message"]
    assert "status:S" in message and "customer:S,created:N" in message


@pytest.mark.parametrize(
    "fault",
    [
        faults.throttled,
        faults.error("ResourceInUseException", "Can't create or delete an index while the table is updated"),
        faults.error(
            "LimitExceededException", "Only 1 online index can be created or deleted simultaneously"
        ),
    ],
)
def test_a_busy_table_is_asked_again(db, tool, proxy, fault):
    db.create("orders", 10)
    proxy.on("UpdateTable", fault, times=3)
    assert tool.run(*ADD, "--yes").json["strategy"] == "in-place"
    assert db.tables() == ["orders"] and "by-customer" in db.indexes("orders")


@pytest.mark.parametrize(
    "fault", [faults.denied, faults.error("LimitExceededException", "exceeds per-table limit of 20")]
)
def test_a_final_refusal_is_no_reason_to_rebuild(db, tool, proxy, fault):
    db.create("orders", 10)
    proxy.on("UpdateTable", fault)
    report = tool.run(*ADD, "--yes", code=1).json
    assert "UpdateTable" in report["error"]["message"] and report["state"] == "planned"
    assert len(proxy.mutations()) == 1


def test_a_table_that_becomes_unusable_ends_the_wait(aws, tool, proxy):
    start_build(aws)
    run = tool.start(*ADD)
    wait_until(lambda: "backfilling" in run.err)
    proxy.on("DescribeTable", faults.describe_as(TableStatus="INACCESSIBLE_ENCRYPTION_CREDENTIALS"))
    assert "KMS key" in run.wait(1).json["error"]["message"]


def test_a_brief_not_found_does_not(db, tool, proxy):
    db.create("orders", 10)
    missing = faults.error("ResourceNotFoundException")
    proxy.on("DescribeTable", missing, times=3, when=lambda _: proxy.count("UpdateTable"))
    tool.run(*ADD)


def test_every_region_must_be_active(db, tool, proxy):
    def in_region(call, forward):
        table = db.describe("orders")
        table["Replicas"] = [{"RegionName": name, "ReplicaStatus": "ACTIVE"} for name in regions]
        del table["CreationDateTime"]
        for each in table["GlobalSecondaryIndexes"] if call.region in behind else ():
            each.update(IndexStatus="CREATING", Backfilling=True)
        return Reply.of({"Table": table})

    regions, behind = ("us-east-1", "eu-west-1", "ap-south-1"), {"ap-south-1"}
    db.create("orders", 10)
    proxy.on("DescribeTable", in_region, table="orders")
    tool.run(*ADD, "--no-wait")
    run = tool.start(*ADD)
    wait_until(lambda: "ap-south-1" in run.err or not run.running)
    describe_again(proxy, run)
    behind.clear()
    run.wait()
    assert {call.region for call in proxy.select("DescribeTable")} == set(regions)


@pytest.mark.parametrize("capacity", [None, (100, 100)], ids=["on demand", "provisioned"])
def test_dynalite_falls_back_to_a_rebuild(dynalite, capacity):
    dynalite.db.create("orders", 30, capacity=capacity)
    report = dynalite.tool.run(*ADD, "--yes", "--offline").json
    assert (report["strategy"], report["state"]) == ("rebuild", "done")
    dynalite.db.assert_same("orders", "orders_v2")
    assert "by-customer" in dynalite.db.indexes("orders_v2")


def test_a_fallback_needs_consent(db, tool, proxy):
    db.create("orders", 10)
    proxy.on("UpdateTable", faults.error("ValidationException", "Adding an index is not supported"))
    assert tool.run(*ADD, code=4).json["strategy"] == "rebuild"
    tool.run(*ADD, "--yes", "--strategy", "in-place", code=4)
    assert db.tables() == ["orders"]


def test_a_drop_that_is_ignored_is_an_error(dynalite):
    dynalite.db.create("orders", 5, gsis=[OLD])
    run = dynalite.tool.run("apply", "orders", "--drop-gsi", "old", "--yes", code=1)
    assert "--strategy rebuild" in run.err and dynalite.db.tables() == ["orders"]


def test_abort_waits_out_the_allocation(aws, tool, proxy):
    start_build(aws, "allocate")
    proxy.indexes.backfill_seconds = math.inf
    assert tool.run(*CANCEL, code=4).json["state"] == "building"
    assert "by-customer" in tool.run("abort", "orders", "--index", "by-costumer", "--yes", code=2).err
    run = tool.start(*CANCEL, "--yes")
    describe_again(proxy, run)
    proxy.indexes.allocate_seconds = 0
    assert run.wait().json["state"] == "aborted"
    assert not aws.db.indexes("orders") and proxy.count("UpdateTable") == 2
    assert tool.run(*CANCEL, "--yes").json["state"] == "none"


def test_abort_leaves_a_built_index(aws, tool, proxy):
    start_build(aws, "allocate")
    waiting = tool.start(*CANCEL, "--yes")
    describe_again(proxy, waiting)
    proxy.indexes.allocate_seconds = 0
    for run in (waiting.wait(4), tool.run(*CANCEL, "--yes", code=4)):
        assert "--drop-gsi by-customer" in run.json["error"]["message"]
    assert "by-customer" in aws.db.indexes("orders")


def test_a_waiting_run_notices_an_abort(aws, tool):
    start_build(aws)
    run = tool.start(*ADD)
    wait_until(lambda: "backfilling" in run.err)
    aws.proxy.indexes.delete_seconds = math.inf
    tool.start(*CANCEL, "--yes")
    assert "cancelled its build" in run.wait(1).json["error"]["message"]
