"""What a cutover with --switch reports, and where its command may come from."""

import json
import re
import signal

import pytest
from support import ROOT, wait_until
from support.scenes import CUTOVER, LIVE, fences, rebuild_until_in_sync, start_and_hold

TOUCH = "touch switched"
PROBES = 4


@pytest.fixture
def in_sync(aws):
    aws.proxy.policies.enforce()
    rebuild_until_in_sync(aws, items=5)


@pytest.mark.usefixtures("in_sync")
def test_the_result_shows_the_pause_that_was_measured(tool):
    run = tool.run("cutover", "orders", "--switch", "true", "--yes", "--log", "log")
    pause = run.log[-1]["report"]["pause"]
    assert pause["seconds"] > 0
    assert re.search(rf"Writes +paused for {pause['seconds']:.2f}s, from {pause['began']}\n", run.out)

    report = tool.run("revert", "orders", "--yes", "--json").json
    assert (report["command"], report["table"], report["target"]) == ("revert", "orders_v2", "orders")
    assert "pause" not in report


def test_no_file_and_no_saved_plan_can_hold_one(aws, db, tool):
    aws.proxy.policies.enforce()
    db.create("orders", 5)
    members = dict.fromkeys(("Switch", "switch", "switch_command"), TOUCH)
    migration = {"TableName": "orders", "Strategy": "rebuild"}
    for name in members:
        file = tool.write("migration.json", json.dumps({**migration, name: TOUCH}))
        assert name in tool.run("apply", "-f", file, "--yes", code=2).err
    for command in ("plan", "apply"):
        assert "is for cutover" in tool.run(command, *LIVE[1:], "--switch", TOUCH, code=2).err

    saved = tool.run("plan", *LIVE[1:]).json
    saved["basis"].update(members, options=members)
    file = tool.write("plan.json", json.dumps({**saved, **members, "next": TOUCH}))
    tool.run("apply", "--plan", file, "--yes")
    for option in ("--plan", "--file"):
        assert "does not take" in tool.run(*CUTOVER, option, file, code=2).json["error"]["message"]
    assert tool.run(*CUTOVER).json["state"] == "done"
    assert not (tool.home / "switched").exists()


@pytest.mark.usefixtures("in_sync")
def test_one_that_failed_is_neither_kept_nor_shown_nor_run_by_the_next_cutover(aws, tool):
    failed = tool.run(*CUTOVER, "--switch", f"{TOUCH}; exit 3", "--log", "log", "--verbose", code=1)
    (tool.home / "switched").unlink()
    status = tool.run("status", "orders")
    assert TOUCH not in failed.text + status.text + json.dumps([failed.log, aws.saved_envelopes()])
    assert tool.run(*CUTOVER).json["state"] == "done"
    assert not (tool.home / "switched").exists()


@pytest.mark.usefixtures("in_sync")
def test_a_run_that_wakes_to_find_the_cutover_finished_by_another_does_not_switch(aws, tool):
    command = (*CUTOVER, "--switch", TOUCH)
    # The answers to these probes are the last thing that it needs.
    sleeper, hold = start_and_hold(
        aws,
        command,
        "DeleteItem",
        nth=1,
        applied=True,
        table="orders_v2",
        when=lambda _: not fences(aws.db, "orders_v2"),
    )
    wait_until(lambda: len(hold.calls) == PROBES)
    sleeper.signal(signal.SIGSTOP)
    aws.proxy.clear()
    hold.release()
    tool.run(*command)
    (tool.home / "switched").unlink()
    sleeper.signal(signal.SIGCONT)
    assert "lost its lease" in sleeper.wait(4).json["error"]["message"]
    assert not (tool.home / "switched").exists()


def test_the_examples_that_pass_options_on_take_no_cutover(offline):
    words = ("cutover", "orders", "--switch", TOUCH)
    assert (
        "copy|apply"
        in offline.run("queue", 2, *words, program=ROOT / "docs/examples/batch/submit.sh", code=2).err
    )
    driver = ROOT / "docs/examples/spark/driver.py"
    assert (
        "copy, apply or verify"
        in offline.run(driver, "--shards", 2, "--", *words, program="python", code=2).err
    )
