"""Production comes first. These count units against time passed, so a slow machine cannot fail them."""

import pytest
from support import order
from support.scenes import COPY, LIVE, OFFLINE, kill_held, start_and_hold

FIRST_BURST_UNITS = 500
BATCH_UNITS = 25 * 4


def heavy(count):
    """Items of one read unit and four write units."""
    return [order(number, padding={"S": "x" * 3900}) for number in range(count)]


def write_capacity(db, table):
    return db.describe(table)["ProvisionedThroughput"]["WriteCapacityUnits"]


@pytest.mark.parametrize(
    ("capacity", "options", "rate"),
    [
        ((5000, 5000), ("--max-wcu", "20"), 20),
        ((5000, 40), (), 36),
        ((5000, 200), ("--write-percent", "10"), 20),
    ],
)
def test_writes_keep_to_the_budget(dynalite, capacity, options, rate):
    dynalite.db.create("orders", heavy(1000), capacity=(5000, 5000))
    dynalite.db.create("copy", capacity=capacity)
    run = dynalite.tool.run(*COPY, *options, "--time-limit", "5s", code=75)
    assert (
        0
        < dynalite.proxy.capacity.write_units["copy"]
        <= FIRST_BURST_UNITS + rate * run.seconds + BATCH_UNITS
    )


@pytest.mark.parametrize(
    ("capacity", "options", "rate"),
    [
        ((5000, 5000), ("--max-rcu", "20"), 20),
        ((40, 5000), (), 20),
        ((200, 5000), ("--read-percent", "10"), 20),
    ],
)
def test_reads_keep_to_the_budget(dynalite, capacity, options, rate):
    dynalite.db.create("orders", heavy(1500), capacity=capacity)
    dynalite.db.create("copy", capacity=(5000, 5000))
    run = dynalite.tool.run(*COPY, *options, "--time-limit", "5s", code=75)
    assert (
        0
        < dynalite.proxy.capacity.read_units["orders"]
        <= FIRST_BURST_UNITS + rate * run.seconds + BATCH_UNITS
    )


def test_other_pace_flags_continue_the_same_copy(dynalite):
    dynalite.db.create("orders", heavy(400))
    dynalite.db.create("copy")
    dynalite.tool.run(*COPY, "--max-wcu", "10", "--time-limit", "3s", code=75)
    dynalite.tool.run(*COPY, "--max-wcu", "unlimited")
    dynalite.db.assert_same("orders", "copy")


def test_throttling_slows_the_copy_instead_of_being_hammered(dynalite):
    dynalite.db.create("orders", 2000)
    dynalite.db.create("copy")
    dynalite.proxy.capacity.limit("copy", write=500)
    dynalite.tool.run(*COPY, "--verify", "none")
    dynalite.db.assert_same("orders", "copy")
    offered = sum(len(call.items) for call in dynalite.proxy.item_writes("copy"))
    assert 2000 <= offered < 3 * 2000


def test_the_units_reported_are_those_consumed(dynalite):
    dynalite.db.create("orders", heavy(100))
    dynalite.db.create("copy")
    usage, metered = dynalite.tool.run(*COPY).json["usage"], dynalite.proxy.capacity
    trial = 4  # the duplicate that shows whether an emulator's INSERT can be trusted
    assert usage["write_units"] == metered.write_units["copy"] == 400 + trial
    assert usage["read_units"] == pytest.approx(
        metered.read_units["orders"] + metered.read_units["copy"], abs=5
    )


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(("command", "target"), [(COPY, "copy"), (OFFLINE, "orders_v2"), (LIVE, "orders_v2")])
def test_load_capacity_is_raised_and_restored(aws, command, target, killed):
    aws.db.create("orders", 100, capacity=(100, 7))
    aws.db.create("copy", capacity=(100, 7))
    run, hold = start_and_hold(aws, (*command, "--load-wcu", "900"), table=target)
    assert write_capacity(aws.db, target) == 900
    if killed:
        kill_held(aws, run, hold)
        aws.tool.run(*command)  # the saved state must remember, since the flag is gone
    else:
        hold.release()
        run.wait()
    assert write_capacity(aws.db, target) == write_capacity(aws.db, "orders") == 7
    aws.db.assert_same("orders", target)


def test_load_capacity_warms_an_on_demand_target(db, tool):
    db.create("orders", 30)
    tool.run(*OFFLINE, "--load-wcu", "30000")
    assert db.describe("orders_v2")["WarmThroughput"]["WriteUnitsPerSecond"] == 30000
