"""Failure, cancellation and a kill at every step of each command, after which the same command finishes.

An undisturbed run shows which requests a command makes. Each of them is then disturbed in a world of its own.
The simulator stops and kills rebuilds anywhere, so here they only have each change to a table refused.
"""

import collections
import dataclasses
import math
import signal
from collections.abc import Callable

import pytest
from support import faults, index, key, order, wait_until
from support.scaling import scale
from support.scenes import (
    ABORT,
    COPY,
    CUTOVER,
    LIVE,
    OFFLINE,
    SWITCH,
    edited,
    open_tables,
    rebuild_until_in_sync,
    release_leases,
    side_by_side,
)

ITEMS = 4
ADD = ("apply", "orders", "--gsi", "new=customer:S", "--drop-gsi", "old", "--yes", "--json")
BY_GSI = (*ADD[:4], "--strategy", "rebuild", "--yes", "--json")
CANCEL = ("abort", "orders", "--index", "new", "--yes", "--json")


def fresh(world):
    world.db.create("orders", ITEMS, DeletionProtectionEnabled=True)


def backed_up(world):
    fresh(world)
    world.db.back_up("orders")


def with_empty_target(world):
    fresh(world)
    world.db.create("copy")


def slightly_behind(world):
    rebuild_until_in_sync(world, ITEMS, DeletionProtectionEnabled=True)
    world.db.put("orders", edited(1))
    world.db.delete("orders", key(2))


def fenced(prepare):
    return lambda world: (world.proxy.policies.enforce(), prepare(world))


def with_old_index(world):
    world.db.create("orders", ITEMS, gsis=[index("old", "status:S")], capacity=(99, 99))
    scale(world.db, "orders", {"Write": (1, 99, 70.0)})


def building(world):
    world.proxy.indexes.backfill_seconds = math.inf
    fresh(world)
    world.tool.run(*ADD[:4], "--no-wait")


def replaced(world):
    assert list(world.db.indexes("orders")) == ["new"] and world.db.tables() == ["orders"]


def cancelled(world):
    assert not world.db.indexes("orders")


def copied(world):
    world.db.assert_holds("copy", map(order, range(ITEMS)))


def done(world):
    world.db.assert_same("orders", "orders_v2")
    assert world.db.stream("orders") is world.db.stream("orders_v2") is None
    settings = [each for run in world.tool.runs for each in (run.json or {}).get("settings", [])]
    admitted = any("protection" in each["name"].lower() and each["status"] != "carried" for each in settings)
    assert world.db.describe("orders_v2")["DeletionProtectionEnabled"] or admitted


def switched(world):
    done(world)
    assert open_tables(world.db) == ["orders_v2"] and not world.db.policy("orders_v2")


def aborted(world):
    assert "orders_v2" not in world.db.tables() and world.db.stream("orders") is None


def in_sync_and_its_own(world):
    """Only a rebuild that still knows the stream and the table for its own can undo them."""
    world.db.assert_same("orders", "orders_v2")
    world.tool.run(*ABORT)
    aborted(world)


@dataclasses.dataclass
class Job:
    prepare: Callable
    command: tuple
    check: Callable


JOBS = {
    "in place": Job(with_old_index, ADD, replaced),
    "cancel index": Job(building, CANCEL, cancelled),
    "copy": Job(with_empty_target, COPY, copied),
}
REBUILDS = {
    "offline": Job(fresh, OFFLINE, done),
    "live": Job(fresh, LIVE, in_sync_and_its_own),
    "cutover": Job(slightly_behind, CUTOVER, done),
    "abort": Job(slightly_behind, ABORT, aborted),
    "fenced offline": Job(fenced(fresh), OFFLINE, switched),
    "fenced live": Job(fenced(fresh), LIVE, in_sync_and_its_own),
    "fenced switch": Job(fenced(slightly_behind), SWITCH, switched),
    "provisioned, deferred": Job(
        fenced(fresh), (*BY_GSI, "--load", "provisioned", "--defer-indexes"), in_sync_and_its_own
    ),
    "through s3": Job(fenced(backed_up), (*BY_GSI, "--load", "s3://exports"), in_sync_and_its_own),
    "fenced abort": Job(fenced(slightly_behind), ABORT, aborted),
}


def steps_of(calls):
    """(operation, table, nth) for each call, less reads that repeat while nothing has changed."""
    counts, seen = collections.Counter(), set()
    for call in calls:
        kind = (call.op, call.table)
        counts[kind] += 1
        if call.mutates or kind not in seen:
            yield call, (*kind, counts[kind])
        seen = set() if call.mutates else seen | {kind}


def fail(world, command, step):
    op, table, nth = step
    world.proxy.on(op, faults.error("ValidationException"), table=table, nth=nth)
    run = world.tool.run(*command, code=(0, 1, 3))
    assert run.code == 0 or run.json["error"]["message"]


def interrupt(world, command, step, stop):
    op, table, nth = step
    hold = faults.Hold(applied=True)
    world.proxy.on(op, hold, table=table, nth=nth)
    run = world.tool.start(*command)
    wait_until(lambda: hold.calls or not run.running)
    run.signal(stop)
    hold.release()
    run.wait((0, 128 + stop, -signal.SIGKILL))


def cancel(world, command, step):
    interrupt(world, command, step, signal.SIGTERM)


def kill(world, command, step):
    interrupt(world, command, step, signal.SIGKILL)


def disturb_each_step(new_world, job, disturb, matters):
    def attempt(world, step):
        job.prepare(world)
        disturb(world, job.command, step)
        world.proxy.clear()
        release_leases(world)
        world.tool.run(*job.command)
        job.check(world)
        assert not [call for call in world.proxy.item_writes("orders") if call.reply.ok]  # but for probes

    undisturbed = new_world()
    job.prepare(undisturbed)
    undisturbed.proxy.calls.clear()
    undisturbed.tool.run(*job.command)
    side_by_side(
        new_world, [step for call, step in steps_of(undisturbed.proxy.select()) if matters(call)], attempt
    )


@pytest.mark.parametrize("disturb", [fail, cancel, kill])
@pytest.mark.parametrize("name", JOBS)
def test_the_same_command_finishes(new_world, name, disturb):
    # A kill after a read leaves the same behind as one after the write before it.
    disturb_each_step(new_world, JOBS[name], disturb, lambda call: call.mutates or disturb is not kill)


@pytest.mark.parametrize("name", REBUILDS)
def test_a_rebuild_finishes_after_any_refused_change(new_world, name):
    disturb_each_step(
        new_world, REBUILDS[name], fail, lambda call: call.mutates and call.table != "add-gsi-state"
    )
