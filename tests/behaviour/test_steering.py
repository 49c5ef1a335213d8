"""pause, resume, pace and abort reach a run through the state that it shares."""

import shlex
import signal

import pytest
from support import faults, wait_until
from support.scenes import (
    ABORT,
    COPY,
    CUTOVER,
    LIVE,
    OFFLINE,
    REVERT,
    STATUS,
    SYNC,
    changes_policy,
    edited,
    finding,
    rebuild_until_in_sync,
    release_leases,
    start_and_hold,
)
from test_permissions import Role, policy_of

PAUSE = ("pause", "orders", "--json")
RESUME = ("resume", "orders", "--json")
PACE = ("pace", "orders", "--json")
UNLIMITED = (*PACE, "--max-wcu", "unlimited", "--max-rcu", "unlimited")
# Past the first burst, the rest of the items would take hours.
CRAWL = ("--max-wcu", "0.02")
SHARED = ("--state", "dynamodb:jobs")
DERIVE = ("apply", "orders", "--gsi", "by-label=label:S", "--derive", "label=L#{pk}", "--yes", "--json")
ITEMS = 120


def start_crawling(world, command, state=(), runs=1):
    run = world.tool.start(*command, *state, *CRAWL)
    wait_until(lambda: len(world.tool.run(*STATUS, *state).json.get("runs", [])) == runs)

    def is_work(call):
        return call.table in ("orders", "orders_v2", "copy") and call.op != "DeleteItem"  # a fence's probe

    wait_until(lambda: any(map(is_work, world.proxy.item_writes())))
    return run


def item_calls(proxy):
    return [
        call
        for call in list(proxy.calls)
        if call.op
        in ("Scan", "BatchGetItem", "BatchWriteItem", "BatchExecuteStatement", "PutItem", "UpdateItem")
        and call.table not in ("add-gsi-state", "jobs")
    ]


def assert_stays_paused(world, state=()):
    """With all the pace it could want. Each of these commands returns only once the runs have obeyed."""
    before = len(item_calls(world.proxy))
    for _ in range(2):
        report = world.tool.run(*UNLIMITED, *state).json
    assert {run["activity"] for run in report["runs"]} == {"paused"}
    assert len(item_calls(world.proxy)) == before


def notices(db, table="add-gsi-state"):
    return [item["add_gsi_id"]["S"] for item in db.items(table) if "notice" in item]


@pytest.mark.parametrize("fences", [True, False], ids=["fenced", "unfenced"])
def test_a_rebuild_is_paused_and_paced_from_another_machine(aws, db, tool, proxy, fences):
    if fences:
        proxy.policies.enforce()
    db.create("orders", ITEMS)
    run = start_crawling(aws, LIVE)
    tool.new_machine()
    report = tool.run(*PAUSE).json
    assert (report["state"], report["paused"], report["next"]) == ("copying", True, "add-gsi resume orders")
    assert f"runs out at {report['deadline']}" in report["summary"]
    db.put("orders", edited(1), edited(500))
    assert_stays_paused(aws)
    assert "runs out at" in run.err

    tool.run(*RESUME)
    assert run.wait().json["state"] == "in_sync"
    tool.run(*CUTOVER)
    db.assert_same("orders", "orders_v2")
    assert not notices(db)


def test_an_unfenced_revert_looks_again_at_what_was_written_during_a_pause(aws, db, tool):
    db.create("orders", ITEMS)
    tool.run(*LIVE)
    tool.run(*CUTOVER)
    db.put("orders_v2", *(edited(n, "since") for n in range(ITEMS)))
    aws.proxy.calls.clear()
    run = tool.start(*REVERT, "--overwrite", *CRAWL)
    wait_until(lambda: any(call.table == "orders" for call in aws.proxy.item_writes()))
    tool.run("pause", "orders_v2")
    theirs = [edited(n, "theirs") for n in range(ITEMS)]
    db.put("orders", *theirs)
    tool.run("pace", "orders_v2", *UNLIMITED[2:])
    tool.run("resume", "orders_v2")
    run.wait(code=4)
    db.assert_holds("orders", theirs)


def test_a_pause_and_a_pace_outlast_a_kill(aws, db, tool):
    db.create("orders", ITEMS)
    run = start_crawling(aws, LIVE)
    tool.run(*PAUSE)
    tool.run(*UNLIMITED)
    run.kill()
    release_leases(aws)
    copied = len(db.items("orders_v2"))

    tool.new_machine()
    run = tool.start(*LIVE, *CRAWL)
    wait_until(lambda: "add-gsi resume orders" in run.err)
    assert_stays_paused(aws)
    assert len(db.items("orders_v2")) == copied
    tool.run(*RESUME)
    assert run.wait().json["state"] == "in_sync"


def test_a_repeated_order_needs_no_second_answer_from_the_run(aws, db, tool, proxy):
    db.create("orders", ITEMS)
    run = start_crawling(aws, LIVE)
    tool.run(*PAUSE)
    proxy.calls.clear()
    assert tool.run(*PAUSE).json["paused"] and run.running
    written = [call.json["Key"]["add_gsi_id"]["S"] for call in proxy.select("UpdateItem", "add-gsi-state")]
    assert not [name for name in written if name.startswith("orders#")]


def test_a_percentage_replaces_a_maximum_and_reset_forgets_both(aws, tool):
    rebuild_until_in_sync(aws)
    assert tool.run(*PACE, "--max-wcu", "5", "--max-rcu", "7").json["pace"] == "--max-rcu 7 --max-wcu 5"
    assert tool.run(*PACE, "--write-percent", "10").json["pace"] == "--max-rcu 7 --write-percent 10"
    assert "--max-rcu 7 --write-percent 10" in tool.run(*SYNC).err
    assert "pace" not in tool.run(*PACE, "--reset").json
    assert "--max-rcu" not in tool.run(*SYNC).err


@pytest.mark.parametrize("options", [(), ("--reset", "--max-wcu", "5")], ids=["nothing", "both"])
def test_pace_needs_to_be_told_one_thing(offline, options):
    assert "either --reset" in offline.run("pace", "orders", *options, code=2).err


def test_every_shard_obeys(aws, db, tool):
    db.create("orders", ITEMS)
    db.create("copy")
    workers = [start_crawling(aws, (*COPY, "--shard", f"{i}/3"), SHARED, runs=i + 1) for i in range(2)]
    tool.new_machine()
    report = tool.run(*PAUSE, *SHARED).json
    assert [run["shard"] for run in report["runs"]] == ["0/3", "1/3"]
    workers.append(tool.start(*COPY, "--shard", "2/3", *SHARED))
    wait_until(lambda: "paused" in workers[2].err)
    assert_stays_paused(aws, SHARED)

    tool.run(*RESUME, *SHARED)
    for worker in workers:
        worker.wait()
    assert tool.run(*COPY, *SHARED).json["state"] == "verified"
    assert not notices(db, "jobs")


@pytest.mark.parametrize("state", [(), ("--state", "state.json")], ids=["default", "file"])
@pytest.mark.parametrize("command", [COPY, DERIVE], ids=["copy", "derive"])
def test_work_with_local_state_is_steered_from_its_own_machine(aws, db, tool, command, state):
    db.create("orders", ITEMS)
    db.create("copy")
    run = start_crawling(aws, command, state)
    report = tool.run(*PAUSE, *state).json
    assert (report["state"], report["running"]) == ("copying", True)
    assert_stays_paused(aws, state)
    wait_until(lambda: "paused, until: " in run.err)
    tool.run(*shlex.split(run.err.split("paused, until: add-gsi ")[1].splitlines()[0]))
    run.wait()
    assert tool.run(*STATUS, *state).json["state"] == "none"
    assert not [*tool.home.rglob("*notices")]
    assert "add-gsi-state" not in db.tables()


def test_a_comparison_is_steered_too(db, tool, proxy):
    db.create("orders", ITEMS)
    db.create("copy", ITEMS)
    proxy.capacity.page_items = 2
    run = tool.start("verify", "orders", "copy", "--max-rcu", "0.01", "--json")
    wait_until(lambda: tool.run(*STATUS).json["state"] == "verifying")
    tool.run("pace", "copy", "--max-rcu", "unlimited")
    assert run.wait().json["state"] == "verified"


def test_a_stopped_copy_can_be_paused_for_its_next_run(aws, db, tool):
    db.create("orders", ITEMS)
    db.create("copy")
    run = start_crawling(aws, COPY)
    run.signal(signal.SIGTERM)
    run.wait(143)
    report = tool.run(*PAUSE).json
    assert (report["running"], report["runs"][0]["activity"]) == (False, "stopped")
    copied = db.items("copy")
    assert "paused" in tool.run(*COPY, "--time-limit", "3s", code=75).err
    assert db.items("copy") == copied


def test_with_nothing_to_pause_no_order_is_left_for_later(db, tool, proxy):
    db.create("orders", 5)
    assert "--state" in tool.run(*PAUSE, code=1).json["error"]["message"]
    assert not proxy.mutations()
    tool.run(*LIVE)


def test_a_namesake_in_another_account_is_left_alone(aws, db, tool, new_world):
    db.create("orders", ITEMS)
    db.create("copy")
    run = start_crawling(aws, COPY)
    other = new_world()
    other.db.create("orders", 1)
    tool.run(*PAUSE, "--endpoint-url", other.proxy.url, code=1)
    assert "paused" not in run.err


def test_a_pause_that_cannot_see_the_runs_fails(aws, tool, proxy):
    rebuild_until_in_sync(aws)
    proxy.on("Scan", faults.error("AccessDeniedException"), table="add-gsi-state")
    assert "Scan" in tool.run(*PAUSE, code=1).json["error"]["message"]
    report = tool.run(*STATUS).json
    assert report["state"] == "in_sync"
    assert finding(report, "runs_unknown")
    tool.run(*ABORT)


@pytest.mark.parametrize("denied", ["Scan", None], ids=["a role of 0.1.0", "no right to the state table"])
def test_local_work_is_steered_without_listing_the_state_table(aws, db, tool, proxy, denied):
    db.create("orders", ITEMS)
    db.create("copy")
    proxy.on(denied, faults.denied, table="add-gsi-state")
    run = tool.start(*COPY, *CRAWL)
    wait_until(proxy.item_writes)
    report = tool.run(*PAUSE).json
    assert report["runs"][0]["activity"] == "paused" and finding(report, "runs_unknown")
    tool.run(*ABORT)
    run.wait(4)


def test_the_policy_of_a_change_in_place_covers_its_steering(aws, db, tool, proxy):
    db.create("orders", ITEMS)
    role = Role(proxy, policy_of(tool, *DERIVE[1:6]))
    run = start_crawling(aws, DERIVE)
    tool.run(*PAUSE)
    assert len(tool.run("status", "--json").json["migrations"]) == 1
    tool.run(*ABORT)
    run.wait(4)
    assert not role.denied


def test_an_abort_that_cannot_see_the_run_says_why_and_does_not_advise_going_on(aws, db, tool, proxy):
    db.create("orders", ITEMS)
    start_crawling(aws, LIVE)
    proxy.on("Scan", faults.denied, table="add-gsi-state")
    run = tool.run(*ABORT, code=4)
    assert "dynamodb:Scan" in run.err and "next" not in run.json


def test_a_pause_fails_beside_a_run_that_reads_no_orders(aws, db, tool):
    """As one of 0.1.0, which holds the lease and has no notice."""
    rebuild_until_in_sync(aws)
    db.client.update_item(
        TableName="add-gsi-state",
        Key={"add_gsi_id": {"S": "rebuild#orders"}},
        UpdateExpression="SET holder = :holder, held_until = :until",
        ExpressionAttributeValues={":holder": {"S": "old"}, ":until": {"N": str(2**33)}},
    )
    assert "has not obeyed" in tool.run(*PAUSE, code=4).json["error"]["message"]


@pytest.mark.parametrize("options", [(), ("--keep-target",)], ids=["plain", "keep target"])
def test_a_cutover_that_a_pause_refuses_leaves_the_follower_at_work(fenced, tool, options):
    rebuild_until_in_sync(fenced)
    follower = tool.start(*SYNC, "--follow")
    wait_until(lambda: "runs" in tool.run(*STATUS).json)
    tool.run(*PAUSE)
    assert "add-gsi resume orders" in tool.run(*CUTOVER, *options, code=4).json["error"]["message"]
    assert [run["command"] for run in tool.run(*RESUME).json["runs"]] == ["sync"]
    tool.run(*CUTOVER, *options)
    follower.wait()


def test_a_paused_rebuild_is_not_cut_over_but_can_be_aborted(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    tool.run(*PAUSE)
    assert "resume" in tool.run(*CUTOVER, code=4).json["error"]["message"]
    assert db.takes_writes("orders")
    tool.run(*ABORT)
    assert not notices(db)
    assert tool.run(*LIVE).json["state"] == "in_sync"


def test_a_cutover_that_has_set_its_fences_cannot_be_paused(fenced, tool):
    rebuild_until_in_sync(fenced)
    run, hold = start_and_hold(
        fenced, CUTOVER, "PutResourcePolicy", nth=1, table="orders", when=changes_policy
    )
    assert "too far" in tool.run(*PAUSE, code=4).json["error"]["message"]
    fenced.proxy.clear()
    hold.release()
    assert run.wait().json["state"] == "done"


def test_nor_can_one_that_sets_them_and_dies_while_the_pause_is_on_its_way(fenced, tool):
    def is_order(call):
        return call.json["Key"]["add_gsi_id"]["S"].startswith("orders#")

    rebuild_until_in_sync(fenced)
    pause, order = start_and_hold(fenced, PAUSE, "UpdateItem", nth=1, when=is_order)
    run, _ = start_and_hold(fenced, CUTOVER, "PutResourcePolicy", nth=1, table="orders", when=changes_policy)
    run.kill()
    order.release()
    assert "too far" in pause.wait(4).json["error"]["message"]
    assert not tool.run(*STATUS).json.get("paused")


@pytest.mark.parametrize("command", [LIVE, OFFLINE], ids=["live", "offline"])
@pytest.mark.parametrize("paused", [False, True], ids=["working", "paused"])
def test_abort_stops_a_running_apply_and_undoes_it(fenced, db, tool, command, paused):
    db.create("orders", ITEMS)
    run = start_crawling(fenced, command)
    tool.new_machine()
    if paused:
        tool.run(*PAUSE)
    assert tool.run(*ABORT).json["state"] == "aborted"
    assert run.wait(4).json["error"]["message"] == "stopped by add-gsi abort"
    assert "orders_v2" not in db.tables()
    assert not db.stream("orders")
    assert not notices(db)


def test_abort_stops_every_shard(fenced, db, tool):
    db.create("orders", ITEMS)
    workers = [start_crawling(fenced, (*LIVE, "--shard", f"{i}/2"), runs=i + 1) for i in range(2)]
    tool.run(*ABORT)
    assert [worker.wait(4).json["error"]["code"] for worker in workers] == ["refused"] * 2
    assert "orders_v2" not in db.tables()


def test_abort_without_consent_stops_nothing(aws, db, tool):
    db.create("orders", ITEMS)
    run = start_crawling(aws, LIVE)
    tool.run("abort", "orders", code=4)
    tool.run(*UNLIMITED)
    assert run.wait().json["state"] == "in_sync"


def test_abort_stops_a_change_in_place_and_cancels_its_index(db, tool, proxy):
    db.create("orders", 5)
    proxy.indexes.backfill_seconds = 3600
    run = tool.start("apply", "orders", "--gsi", "by-status=status:S", "--json")
    wait_until(lambda: tool.run(*STATUS).json.get("running"))
    assert tool.run(*ABORT).json["state"] == "aborted"
    run.wait(4)
    assert not db.indexes("orders")


def test_abort_cancels_an_index_that_a_description_does_not_show_at_first(db, tool, proxy):
    db.create("orders", 5)
    db.create("copy")
    tool.run(*COPY, *SHARED)  # makes the state table
    proxy.indexes.backfill_seconds = 3600
    run = tool.start("apply", "orders", "--gsi", "by-status=status:S", *SHARED)
    wait_until(lambda: tool.run(*STATUS, *SHARED).json.get("running"))
    deleted = proxy.count("DeleteItem", "jobs")

    def has_stopped(call):
        return proxy.count("DeleteItem", "jobs") > deleted

    proxy.on("DescribeTable", faults.describe_as(GlobalSecondaryIndexes=[]), when=has_stopped, times=2)
    tool.run(*ABORT, *SHARED)
    run.wait(4)
    assert not db.indexes("orders")


def test_abort_judges_a_run_with_a_state_file_by_the_services_clock(aws, db, tool, proxy):
    db.create("orders", ITEMS)
    db.create("copy")
    proxy.clock.advance(-120)
    run = start_crawling(aws, COPY, ("--state", "state.json"))
    tool.run(*ABORT, "--state", "state.json")
    run.wait(4)


def test_abort_ends_the_pause_of_a_sharded_copy(aws, db, tool):
    db.create("orders", ITEMS)
    db.create("copy")
    shard = (*COPY, "--shard", "0/2")
    worker = start_crawling(aws, shard, SHARED)
    tool.run(*PAUSE, *SHARED)
    tool.run(*ABORT, *SHARED)
    worker.wait(4)
    assert not notices(db, "jobs")
    assert "paused" not in tool.run(*shard, *SHARED).err


def test_abort_stops_a_copy_and_deletes_nothing(aws, db, tool):
    db.create("orders", ITEMS)
    db.create("copy")
    run = start_crawling(aws, COPY)
    assert "stay as they are" in tool.run(*ABORT).json["summary"]
    run.wait(4)
    assert db.items("copy")
    assert tool.run(*COPY).json["state"] == "verified"
