"""A stream counts as add-gsi's only if it follows a request at once: DynamoDB does not say whose it is."""

import signal

import pytest
from support import faults, wait_until
from support.scenes import (
    ABORT,
    CUTOVER,
    LIVE,
    SWITCH,
    SYNC,
    finding,
    kill_held,
    rebuild_until_in_sync,
    release_leases,
    start_and_hold,
)

VIEW = "NEW_AND_OLD_IMAGES"


def owner_turns_it_on(db):
    db.client.update_table(
        TableName="orders", StreamSpecification={"StreamEnabled": True, "StreamViewType": VIEW}
    )


def saves(world):
    return world.proxy.count("UpdateItem", "add-gsi-state")


def stop_while_it_is_updating(world, is_busy=saves):
    """The table is busy, as it is during its owner's deploy."""
    busy = faults.describe_as(TableStatus="UPDATING")
    rule = world.proxy.on("DescribeTable", busy, table="orders", when=lambda call: is_busy(world))
    run = world.tool.start(*LIVE)
    wait_until(lambda: rule.fired > 5 or not run.running)
    run.signal(signal.SIGTERM)
    run.wait(143)
    world.proxy.clear()
    release_leases(world)


def stop_after_a_refusal(world):
    world.proxy.on("UpdateTable", faults.error("ResourceInUseException"), table="orders")
    stop_while_it_is_updating(world, lambda world: world.proxy.count("UpdateTable"))


def kill_before_the_request_arrives(world):
    kill_held(world, *start_and_hold(world, LIVE, "UpdateTable", nth=1, table="orders"))
    world.proxy.clock.advance(20)


STOPS = [stop_while_it_is_updating, stop_after_a_refusal, kill_before_the_request_arrives]


@pytest.mark.parametrize("stop", STOPS)
def test_abort_leaves_a_stream_that_the_owner_turned_on_meanwhile(aws, stop):
    aws.db.create("orders", 5)
    stop(aws)
    owner_turns_it_on(aws.db)
    report = aws.tool.run(*ABORT).json
    assert aws.db.stream("orders") == VIEW
    if stop is kill_before_the_request_arrives:
        assert "counts as the owner's" in finding(report, "stream_left_on")["message"]


@pytest.mark.parametrize("stop", STOPS)
def test_a_rerun_leaves_it_and_carries_it(aws, stop):
    aws.db.create("orders", 5)
    stop(aws)
    owner_turns_it_on(aws.db)
    aws.tool.run(*LIVE)
    aws.tool.run(*CUTOVER)
    assert aws.db.stream("orders") == aws.db.stream("orders_v2") == VIEW


def test_a_stream_that_came_of_a_request_with_no_answer_is_ours(aws):
    aws.db.create("orders", 5)
    kill_held(aws, *start_and_hold(aws, LIVE, "UpdateTable", nth=1, applied=True, table="orders"))
    aws.proxy.clock.advance(3600)
    assert not aws.tool.run(*ABORT).json.get("findings")
    assert not aws.db.stream("orders")


def test_a_request_with_no_answer_claims_no_stream_of_minutes_later(aws, db, proxy):
    db.create("orders", 5)
    proxy.on("UpdateTable", faults.server_error, table="orders", times=1)
    proxy.on("UpdateTable", faults.error("ResourceInUseException"), table="orders")
    busy = faults.describe_as(TableStatus="UPDATING")
    proxy.on("DescribeTable", busy, table="orders", when=lambda call: proxy.count("UpdateTable") > 1)
    run = aws.tool.start(*LIVE)
    wait_until(lambda: proxy.count("UpdateTable") > 1)
    looks = proxy.count("DescribeTable", "orders")
    wait_until(lambda: proxy.count("DescribeTable", "orders") > looks + 1)
    proxy.clock.advance(60)
    owner_turns_it_on(db)
    proxy.clear()
    run.wait()
    aws.tool.run(*ABORT)
    assert db.stream("orders") == VIEW


def test_a_cutover_that_is_taken_back_claims_no_stream_that_it_finds(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, 5)
    kill_held(fenced, *start_and_hold(fenced, SWITCH, "UpdateTable", nth=1, applied=True, table="orders"))
    proxy.clock.advance(600)
    db.set_policy("orders")
    owner_turns_it_on(db)
    tool.run(*SYNC)
    tool.run(*ABORT)
    assert db.stream("orders") == VIEW
