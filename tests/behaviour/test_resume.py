"""A stopped run continues where it was, once, and only on the tables that it began with."""

import json
import shlex
import signal

import pytest
from support import ITEM_WRITES, faults, order, wait_until
from support.scenes import (
    COPY,
    LIVE,
    OFFLINE,
    STATUS,
    kill_held,
    start_and_hold,
    terminate_held,
)

ITEMS = 2500


def saved_writes(world):
    envelopes = world.saved_envelopes() or [json.loads((world.tool.home / "state.json").read_text())]
    records = [record for envelope in envelopes for record in envelope["records"].values()]
    return max(record.get("copy", {}).get("written", 0) for record in records)


@pytest.mark.parametrize(
    ("command", "target", "state", "stop"),
    [
        (COPY, "copy", "state.json", signal.SIGKILL),
        (COPY, "copy", "dynamodb:jobs", signal.SIGTERM),
        (OFFLINE, "orders_v2", "state.json", signal.SIGTERM),
        (OFFLINE, "orders_v2", "dynamodb:jobs", signal.SIGKILL),
    ],
    ids=["copy, killed", "copy, stopped", "rebuild, stopped", "rebuild, killed"],
)
def test_the_same_command_continues_and_repeats_little(dynalite, command, target, state, stop):
    db, tool, proxy = dynalite.db, dynalite.tool, dynalite.proxy
    db.create("orders", ITEMS)
    db.create("copy")
    proxy.capacity.page_items = 25
    command = (*command, "--state", state, "--verify", "none")  # a repair could hide a faulty checkpoint
    run, hold = start_and_hold(
        dynalite, command, nth=1, when=lambda call: proxy.capacity.items_written[target] > ITEMS * 0.75
    )
    if stop == signal.SIGKILL:
        wait_until(lambda: saved_writes(dynalite) > ITEMS / 2, "a checkpoint")
        kill_held(dynalite, run, hold)
    else:
        run.signal(stop)
        hold.release()
        assert run.wait(128 + stop).json["next"]
    if state.startswith("dynamodb:"):
        tool.new_machine()
    tool.run(*command)
    db.assert_holds(target, map(order, range(ITEMS)))
    assert proxy.capacity.items_written[target] < ITEMS * 1.5


def test_a_checkpoint_does_not_cover_a_write_that_failed_after_later_ones_were_done(dynalite):
    def fail_late(call, forward):
        wait_until(lambda: written["copy"] > 50, "later batches")
        return faults.denied(call, forward)

    def holds_the_victim(call):
        """An item of the third batch, however it is sent again."""
        batches = dynalite.proxy.select("BatchExecuteStatement")
        return len(batches) > 2 and batches[2].items[0] in call.items

    written = dynalite.proxy.capacity.items_written
    dynalite.db.create("orders", 1000)
    dynalite.db.create("copy")
    dynalite.proxy.capacity.page_items = 10
    dynalite.proxy.on(ITEM_WRITES, fail_late, when=holds_the_victim)
    dynalite.tool.run(*COPY, "--verify", "none", code=1)
    dynalite.proxy.clear()
    dynalite.tool.run(*COPY, "--verify", "none")
    dynalite.db.assert_same("orders", "copy")


@pytest.mark.parametrize(
    ("command", "target"), [(COPY, "copy"), (OFFLINE, "orders_v2")], ids=["copy", "rebuild"]
)
def test_a_second_run_is_turned_away(aws, command, target):
    aws.db.create("orders", 60)
    aws.db.create("copy")
    first, hold = start_and_hold(aws, command, table=target)
    aws.tool.run(*command, code=4, env={"AWS_ACCESS_KEY_ID": "second"})
    hold.release()
    first.wait()
    assert all(call.access_key != "second" for call in aws.proxy.mutations(target))


def test_status_tells_a_running_rebuild_from_a_stopped_one(aws):
    aws.db.create("orders", 60)
    assert aws.tool.run(*STATUS).json["state"] == "none" and not aws.proxy.mutations()
    run, hold = start_and_hold(aws, LIVE, table="orders_v2")
    aws.tool.new_machine()
    report = aws.tool.run(*STATUS).json
    assert (report["state"], report["target"], report["running"]) == ("copying", "orders_v2", True)
    terminate_held(run, hold)
    report = aws.tool.run(*STATUS).json
    assert not report["running"] and "apply orders" in report["next"] and report["deadline"]


def test_the_suggested_command_finishes_the_job(aws):
    aws.db.create("orders", 60)
    run, hold = start_and_hold(aws, (*OFFLINE, "--target", "next"), table="next")
    aws.tool.run(*shlex.split(terminate_held(run, hold)["next"])[1:], "--yes")
    aws.db.assert_same("orders", "next")
