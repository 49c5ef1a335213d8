"""status: who is at work, how far they are, and a next command that will be accepted."""

import itertools
import shlex
import signal
import socket

from support import faults, wait_until
from support.scenes import (
    ABORT,
    COPY,
    CUTOVER,
    LIVE,
    STATUS,
    SYNC,
    changes_policy,
    edited,
    rebuild_until_in_sync,
    start_and_hold,
)

CRAWL = ("--max-wcu", "0.5")
ITEMS = 300


def status_when(tool, condition, *command):
    reports = []
    wait_until(lambda: reports.append(tool.run(*(command or STATUS)).json) or condition(reports[-1]))
    return reports[-1]


def test_a_running_rebuild_shows_its_progress_runner_fences_and_bill(fenced, db, tool):
    db.create("orders", ITEMS, capacity=(1000, 2000))
    run = tool.start(*LIVE, "--max-wcu", "1")
    tool.new_machine()
    report = status_when(tool, lambda report: {"eta_seconds", "limit"} <= set(report.get("progress", ())))
    progress = report["progress"]
    assert (report["state"], progress["phase"], progress["limit"]) == ("copying", "copy", "--max-wcu 1")
    assert 0 < progress["items"] < progress["total_items"]
    assert "lag_seconds" in progress
    assert [each["runner"] for each in report["runs"]] == [f"pid {run.process.pid} on {socket.gethostname()}"]
    assert report["fences"] == [{"table": "orders", "open": True}, {"table": "orders_v2", "open": False}]
    # 1,000 read units at $0.00013 and 2,000 write units at $0.00065.
    assert [line.get("dollars_per_hour") for line in report["billing"] if "capacity" in line["what"]] == [
        1.43
    ]
    assert "next" not in report

    text = tool.run("status", "orders").out
    assert all(word in text for word in ("Phase", "Done", "Lag", "Limit", "pid", "refuses", "$1.43 an hour"))


def test_after_the_cutover_the_old_table_is_closed_and_still_billed(fenced, tool):
    rebuild_until_in_sync(fenced)
    tool.run(*CUTOVER)
    report = tool.run(*STATUS).json
    assert report["fences"] == [{"table": "orders", "open": False}, {"table": "orders_v2", "open": True}]
    assert report["billing"] == [{"what": "the storage of orders"}]


def test_a_follower_hands_over_so_cutover_is_still_next(aws, tool):
    rebuild_until_in_sync(aws)
    follower = tool.start(*SYNC, "--follow")
    report = status_when(tool, lambda report: "runs" in report)
    assert "Keep it current" not in report["summary"] and "is keeping it current" in report["summary"]
    tool.run(*shlex.split(report["next"])[1:], "--yes")
    follower.wait()


def test_a_cutover_at_work_is_not_to_be_run_again(fenced, tool):
    rebuild_until_in_sync(fenced)
    switch = (*CUTOVER, "--switch", "true")
    run, hold = start_and_hold(
        fenced, switch, "PutResourcePolicy", nth=1, table="orders", when=changes_policy
    )
    report = tool.run(*STATUS).json
    assert "has been begun" in report["summary"] and "again" not in report["summary"] and "next" not in report
    fenced.proxy.clear()
    hold.release()
    run.wait()


def test_a_plain_cutover_is_not_suggested_for_a_busy_table(aws, db, tool):
    rebuild_until_in_sync(aws)
    assert tool.run(*STATUS).json["next"] == "add-gsi cutover orders"
    follower = tool.start(*SYNC, "--follow")
    numbers = itertools.count(100)
    status_when(
        tool,
        lambda report: db.put("orders", edited(next(numbers))) or ("runs" in report and "next" not in report),
    )
    follower.signal(signal.SIGTERM)
    follower.wait(None)
    assert tool.run(*STATUS).json["next"] == "add-gsi sync orders --follow"


def test_the_next_command_of_a_sharded_rebuild_is_a_shard_until_all_are_done(db, tool):
    db.create("orders", 30)
    tool.run(*LIVE, "--shard", "1/3")
    for ending in ("--shard 0/3", "--shard 2/3", "--yes"):
        command = tool.run(*STATUS).json["next"]
        assert command.endswith(ending)
        text = tool.run("status", "orders").out
        assert "Shards" in text and "Caught up" not in text
        tool.run(*shlex.split(command)[1:])
    assert tool.run(*STATUS).json["state"] == "in_sync"
    text = tool.run("status", "orders").out
    assert "Shards" not in text and "Caught up" in text


def test_with_no_table_every_migration_is_listed(db, tool):
    assert tool.run("status", "--json").json["migrations"] == []
    for name in ("users", "carts", "gone"):
        db.create(name, 5)
        tool.run("apply", name, *LIVE[2:])
    tool.run("cutover", "carts", "--yes")
    tool.run("abort", "gone", *ABORT[2:])
    db.create("orders", ITEMS)
    db.create("copy")
    tool.start(*COPY, *CRAWL)
    status_when(tool, lambda report: report["state"] == "copying")
    report = tool.run("status", "--json").json
    listed = [(each["table"], each["state"]) for each in report["migrations"]]
    assert listed == [("carts", "done"), ("orders", "copying"), ("users", "in_sync")]
    assert "users_v2" in tool.run("status").out


def test_a_table_that_cannot_be_read_is_listed_with_its_error(db, tool, proxy):
    for name in ("carts", "users"):
        db.create(name, 5)
        tool.run("apply", name, *LIVE[2:])
    proxy.on("DescribeTable", faults.error("AccessDeniedException"), table="carts")
    carts, users = tool.run("status", "--json", code=1).json["migrations"]
    assert (carts["error"]["aws_type"], users["state"]) == ("AccessDeniedException", "in_sync")


def test_watch_follows_a_run_to_its_end_and_changes_nothing(db, tool):
    db.create("orders", ITEMS)
    run = tool.start(*LIVE, *CRAWL)
    status_when(tool, lambda report: "runs" in report)
    watchers = [tool.start(*command, "--watch") for command in (STATUS, ("status", "--json"), STATUS)]
    wait_until(lambda: all("orders: copy" in watcher.err for watcher in watchers))
    watchers[2].signal(signal.SIGINT)
    assert watchers[2].wait(130).json["state"] == "copying"

    tool.run("pace", "orders", "--max-wcu", "unlimited")
    run.wait()
    assert watchers[0].wait().json["state"] == "in_sync"
    assert watchers[1].wait().json["migrations"][0]["state"] == "in_sync"
