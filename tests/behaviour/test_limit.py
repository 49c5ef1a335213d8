"""The progress line names the limit that binds. Each run is watched until it does."""

import json

import pytest
from support import faults, order, wait_until
from support.scenes import COPY

BATCH = "BatchWriteItem"
FREELY = ("--overwrite", "--max-rcu", "unlimited", "--max-wcu", "unlimited")


def await_limit(world, command, limit):
    log = world.tool.home / "run.log"

    def is_named():
        lines = log.read_text().rpartition("\n")[0].splitlines() if log.exists() else []
        return any(json.loads(line).get("progress", {}).get("limit", "").startswith(limit) for line in lines)

    run = world.tool.start(*command, "--log", log.name)
    wait_until(is_named, f"the limit {limit!r}")
    run.kill()


def heavy(count):
    return [order(number, padding={"S": "x" * 3900}) for number in range(count)]


@pytest.mark.parametrize(
    ("reads", "writes", "limit"), [("4", "400", "--max-rcu 4"), ("8", "16", "--max-wcu 16")]
)
def test_the_tighter_of_two_budgets(dynalite, reads, writes, limit):
    dynalite.db.create("orders", heavy(1000))
    dynalite.db.create("copy")
    await_limit(dynalite, (*COPY, "--overwrite", "--max-rcu", reads, "--max-wcu", writes), limit)


def test_the_budget_of_an_index_that_is_counted(aws):
    aws.db.create("orders", heavy(400), capacity=(9000, 9000))
    command = (
        "apply",
        "orders",
        "--gsi",
        "by-customer=customer:S",
        "--capacity",
        "by-customer=2,9000",
        "--yes",
    )
    await_limit(aws, command, "50% of the read capacity of index by-customer")


def test_a_hot_partition(dynalite):
    hot = order(7)["pk"]

    def refuse_hot(call, forward):
        left = [{"PutRequest": {"Item": item}} for item in call.items if item["pk"] == hot]
        return faults.answer({"UnprocessedItems": {"copy": left} if left else {}})(call, forward)

    dynalite.db.create("orders", heavy(600))
    dynalite.db.create("copy")
    dynalite.proxy.on(BATCH, refuse_hot)
    await_limit(dynalite, (*COPY, *FREELY), "a hot partition of copy throttles writes")


@pytest.mark.parametrize(
    ("reason", "limit"),
    [
        ("TableWriteProvisionedThroughputExceeded", "copy throttles writes"),
        ("TableWriteKeyRangeThroughputExceeded", "a hot partition of copy throttles writes"),
    ],
)
def test_a_throttle_that_gives_its_reason(dynalite, reason, limit):
    dynalite.db.create("orders", 200)
    dynalite.db.create("copy")
    dynalite.proxy.on(BATCH, faults.error("ThrottlingException", ThrottlingReasons=[{"reason": reason}]))
    await_limit(dynalite, (*COPY, *FREELY), limit)


def test_replies_that_do_not_come(dynalite):
    dynalite.db.create("orders", 200)
    dynalite.db.create("copy")
    hold = faults.Hold()
    dynalite.proxy.on(BATCH, hold)
    await_limit(dynalite, (*COPY, *FREELY), "the latency of writes to copy, ")
    hold.release()
