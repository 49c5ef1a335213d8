"""Tables that are deleted, or deleted and made again under the same name, in the middle of a migration."""

import pytest
from support import index, order
from support.scenes import (
    ABORT,
    COPY,
    CUTOVER,
    LIVE,
    OFFLINE,
    SYNC,
    edited,
    rebuild_until_in_sync,
    start_and_hold,
    terminate_held,
)

SCHEMAS = {"orders": {}, "copy": {}, "orders_v2": {"lsis": [index("by-time", "pk:S,created:N")]}}
THEIRS = [edited(number, "theirs") for number in range(0, 100, 3)]
JOBS = pytest.mark.parametrize(
    ("command", "target"),
    [(COPY, "copy"), (OFFLINE, "orders_v2"), (LIVE, "orders_v2")],
    ids=["copy", "offline", "live"],
)


def recreate(db, table, items):
    db.drop(table)
    db.create(table, items, **SCHEMAS[table])


def start_copying(world, command, target):
    world.db.create("orders", 100)
    world.db.create("copy")
    return start_and_hold(world, command, table=target)


def stop_halfway(world, command, target):
    run, hold = start_copying(world, command, target)
    terminate_held(run, hold)


@JOBS
@pytest.mark.parametrize("side", ["source", "target"])
def test_a_table_deleted_during_the_copy_is_named(aws, command, target, side):
    run, hold = start_copying(aws, command, target)
    gone = "orders" if side == "source" else target
    aws.db.drop(gone)
    hold.release()
    assert gone in run.wait((1, 4)).json["error"]["message"]
    assert gone not in aws.db.tables()


@JOBS
def test_a_source_recreated_during_the_copy_is_no_success_and_empties_nothing(aws, command, target):
    run, hold = start_copying(aws, command, target)
    recreate(aws.db, "orders", [])
    hold.release()
    run.wait((1, 3, 4))
    assert aws.db.items(target)


@JOBS
def test_a_checkpoint_is_not_applied_to_someone_elses_target(aws, command, target):
    stop_halfway(aws, command, target)
    recreate(aws.db, target, THEIRS)
    aws.tool.run(*command, code=4)
    aws.tool.run(*ABORT, code=1 if command is COPY else 0)  # a copy leaves nothing to abort
    aws.db.assert_holds(target, THEIRS)


@JOBS
def test_a_checkpoint_is_not_applied_to_an_emptied_target(aws, command, target):
    stop_halfway(aws, command, target)
    recreate(aws.db, target, [])
    if aws.tool.run(*command, "--verify", "none", code=(0, 4)).code == 0:
        aws.db.assert_same("orders", target)


@JOBS
def test_a_checkpoint_is_not_applied_to_another_source(aws, command, target):
    stop_halfway(aws, command, target)
    recreate(aws.db, "orders", [edited(number) for number in range(100)])
    before = aws.db.items(target)
    aws.tool.run(*command, code=4)
    aws.db.assert_holds(target, before)


@pytest.mark.parametrize("table", ["orders", "orders_v2"])
def test_nothing_is_synced_with_a_recreated_table(aws, table):
    rebuild_until_in_sync(aws)
    recreate(aws.db, table, THEIRS)
    aws.db.put("orders", order(3))
    before = aws.db.items("orders_v2")
    for command in (SYNC, CUTOVER):
        assert table in aws.tool.run(*command, code=4).json["error"]["message"]
    aws.db.assert_holds("orders_v2", before)


def test_abort_keeps_the_only_copy_of_a_deleted_source(aws):
    rebuild_until_in_sync(aws)
    aws.db.drop("orders")
    aws.tool.run(*ABORT, code=None)
    aws.db.assert_holds("orders_v2", map(order, range(40)))


def test_after_the_target_is_deleted_abort_clears_the_way(aws):
    rebuild_until_in_sync(aws)
    aws.db.drop("orders_v2")
    aws.tool.run(*CUTOVER, code=(1, 4))
    aws.tool.run(*ABORT)
    assert aws.db.stream("orders") is None
    aws.tool.run(*OFFLINE)
    aws.db.assert_same("orders", "orders_v2")
