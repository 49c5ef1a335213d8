"""A stream counts as add-gsi's only if it follows a request at once: DynamoDB does not say whose it is."""

import math
import signal

import pytest
from support import faults, wait_until
from support.scenes import ABORT, CUTOVER, LIVE, finding, kill_held, release_leases, start_and_hold

VIEW = "NEW_AND_OLD_IMAGES"


def owner_turns_it_on(db):
    db.client.update_table(
        TableName="orders", StreamSpecification={"StreamEnabled": True, "StreamViewType": VIEW}
    )


def saves(world):
    return world.proxy.count("UpdateItem", "add-gsi-state")


def stop_while_it_waits(world, op, fault):
    """The table is busy, as it is during its owner's deploy."""
    world.proxy.on(op, fault, table="orders", times=math.inf, when=lambda call: saves(world))
    run = world.tool.start(*LIVE)
    wait_until(lambda: saves(world) or not run.running)
    looks = world.proxy.count("DescribeTable", "orders")
    wait_until(lambda: world.proxy.count("DescribeTable", "orders") > looks + 8 or not run.running)
    run.signal(signal.SIGTERM)
    run.wait(143)
    world.proxy.clear()
    release_leases(world)


def stop_while_it_is_updating(world):
    stop_while_it_waits(world, "DescribeTable", faults.describe_as(TableStatus="UPDATING"))


def stop_while_it_refuses(world):
    stop_while_it_waits(world, "UpdateTable", faults.error("ResourceInUseException"))


def kill_before_the_request_arrives(world):
    kill_held(world, *start_and_hold(world, LIVE, "UpdateTable", nth=1, table="orders"))
    world.proxy.clock.advance(20)


STOPS = [stop_while_it_is_updating, stop_while_it_refuses, kill_before_the_request_arrives]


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
