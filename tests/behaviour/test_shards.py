"""`--shard I/N`: tasks on separate machines share one copy, rebuild or derive."""

import pytest
from support import key, order
from support.scenes import COPY, CUTOVER, LIVE, OFFLINE, STATUS, edited, kill_held, start_and_hold

SHARED = ("--state", "dynamodb:jobs")
SHARED_COPY = (*COPY, *SHARED)
ITEMS = 60


@pytest.fixture(autouse=True)
def tables(db):
    db.create("orders", ITEMS)
    db.create("copy")


def shard(command, number, total=3):
    return (*command, "--shard", f"{number}/{total}")


def start_together(tool, command, numbers):
    runs = []
    for number in numbers:
        tool.new_machine()
        runs.append(tool.start(*shard(command, number)))
    return runs


@pytest.mark.parametrize(
    ("command", "target", "state"),
    [(SHARED_COPY, "copy", "verified"), (OFFLINE, "orders_v2", "done")],
    ids=["copy", "rebuild"],
)
def test_shards_started_together_write_each_item_once(db, tool, proxy, command, target, state):
    reports = [run.wait().json for run in start_together(tool, command, range(3))]
    assert {report["state"] for report in reports} == {"unverified"}
    assert sum(report["copy"]["written"] for report in reports) == ITEMS
    db.assert_same("orders", target)
    proxy.calls.clear()
    report = tool.run(*command).json
    assert (report["state"], report["verification"]["target_items"]) == (state, ITEMS)
    assert not proxy.item_writes(target)


def test_changes_between_the_shards_of_a_live_rebuild_arrive(db, tool):
    for number in range(3):
        tool.run(*shard(LIVE, number))
        db.put("orders", *(edited(each, f"after {number}") for each in range(number, ITEMS + 10, 10)))
    assert tool.run(*LIVE).json["state"] == "in_sync"
    tool.run(*CUTOVER)
    db.assert_same("orders", "orders_v2")


def test_a_derive(db, tool, proxy):
    command = (
        "apply",
        "orders",
        "--gsi",
        "by-owner=owner:S",
        "--derive",
        "owner=C#{customer}",
        "--yes",
        *SHARED,
    )
    for run in start_together(tool, command, range(3)):
        run.wait()
    db.assert_holds("orders", [order(n, owner={"S": f"C#customer#{n % 7}"}) for n in range(ITEMS)])
    tool.run(*command)
    assert proxy.capacity.items_written["orders"] < ITEMS * 1.3 and "by-owner" in db.indexes("orders")


def test_a_finished_shard_that_runs_again_writes_nothing(tool, proxy):
    tool.run(*shard(SHARED_COPY, 0))
    proxy.calls.clear()
    tool.run(*shard(SHARED_COPY, 0))
    assert not proxy.mutations("copy")


def test_a_straggler_after_the_end_overwrites_nothing(db, tool):
    for number in range(3):
        tool.run(*shard(OFFLINE, number))
    tool.run(*OFFLINE)
    theirs = [edited(number) for number in range(ITEMS)]
    db.put("orders_v2", *theirs)
    tool.run(*shard(OFFLINE, 1))
    db.assert_holds("orders_v2", theirs)


def test_a_finished_job_stays_closed_and_revives_no_item(db, tool, proxy):
    for number in range(3):
        tool.run(*shard(SHARED_COPY, number))
    tool.run(*SHARED_COPY)
    db.delete("copy", key(1))
    proxy.calls.clear()
    for number in range(3):
        assert "finished already" in tool.run(*shard(SHARED_COPY[:3], number), *SHARED).out
    assert not proxy.mutations("copy") and tool.run(*STATUS, *SHARED).json["state"] != "copying"


def test_a_duplicated_task_is_harmless(db, tool, proxy):
    codes = [run.wait((0, 4)).code for run in start_together(tool, SHARED_COPY, [0, 0, 1, 1, 2, 2])]
    assert codes.count(0) >= 3 and proxy.capacity.items_written["copy"] < ITEMS * 1.3
    db.assert_same("orders", "copy")


def test_a_killed_shard_is_retried_elsewhere(aws):
    run, hold = start_and_hold(aws, shard(SHARED_COPY, 1), nth=1, applied=True)
    kill_held(aws, run, hold)
    for run in start_together(aws.tool, SHARED_COPY, range(3)):
        run.wait()
    aws.db.assert_same("orders", "copy")


@pytest.mark.parametrize("command", [SHARED_COPY, OFFLINE], ids=["copy", "rebuild"])
def test_another_count_is_refused_and_so_is_finishing_early(tool, proxy, command):
    tool.run(*shard(command, 0))
    proxy.calls.clear()
    tool.run(*shard(command, 1, total=4), code=4)
    tool.run(*command, code=4)
    assert not proxy.mutations("copy") and not proxy.mutations("orders_v2")


@pytest.mark.parametrize(
    ("command", "options"), [(SHARED_COPY, SHARED), (OFFLINE, ())], ids=["copy", "rebuild"]
)
def test_status_shows_every_shard(tool, command, options):
    written = tool.run(*shard(command, 1)).json["copy"]["written"]
    tool.new_machine()
    shards = tool.run(*STATUS, *options).json["shards"]
    assert [(each["index"], each["items"]) for each in shards] == [(0, 0), (1, written), (2, 0)]
    assert shards[0]["state"] == shards[2]["state"] != shards[1]["state"]


def test_someone_elses_items_stop_every_shard(db, tool, proxy):
    db.put("copy", *(edited(number) for number in range(0, ITEMS, 5)))
    for run in start_together(tool, SHARED_COPY, range(3)):
        run.wait(4)
    assert not proxy.mutations("copy")


@pytest.mark.parametrize("options", [(), ("--state", "state.json")])
def test_shards_need_shared_state(tool, proxy, options):
    assert "--state" in tool.run(*shard(COPY, 0), *options, code=2).out
    assert not proxy.mutations()
