"""`--hook CMD`: notifications, and the gate before a cutover."""

import json
import signal
import subprocess

import pytest
from support import faults, wait_until
from support.scenes import ABORT, COPY, CUTOVER, LIVE, OFFLINE, STATUS, rebuild_until_in_sync
from support.terminal import Terminal
from support.tool import validate

RECORD = 'cat >"report-$ADD_GSI_STATE"; echo "$ADD_GSI_STATE" >>heard'
HOOK = ("--hook", RECORD)
WAIT = "touch waiting; until [ -e go ]; do sleep 0.1; done"
DERIVE = ("apply", "orders", "--gsi", "by-label=label:S", "--derive", "label=L#{pk}", "--yes")


def heard(tool):
    return (tool.home / "heard").read_text().split()


def told(tool, state):
    return validate("report", json.loads((tool.home / f"report-{state}").read_text()))


@pytest.mark.parametrize(
    ("commands", "states"),
    [
        ([LIVE, CUTOVER], "creating copying verifying in_sync cutting_over done"),
        ([OFFLINE], "creating copying verifying cutting_over done"),
        ([LIVE, ABORT], "creating copying verifying in_sync aborting aborted"),
        ([COPY], "copying verifying verified"),
        ([DERIVE], "copying building verifying done"),
    ],
    ids=["live", "offline", "abort", "copy", "in place"],
)
def test_each_state_is_heard_once_and_in_order(fenced, db, tool, commands, states):
    db.create("orders", 20)
    db.create("copy")
    for command in commands:
        tool.run(*command, *HOOK)
    assert heard(tool) == states.split()
    assert [told(tool, state)["state"] for state in heard(tool)] == heard(tool)


def test_the_last_hook_gets_the_final_report_and_finds_the_lease_free(db, tool):
    db.create("orders", 20)
    hook = f'{RECORD}; [ "$ADD_GSI_STATE" != in_sync ] || "$TOOL" cutover "$ADD_GSI_SOURCE" --yes'
    run = tool.run(*LIVE, "--hook", hook, env={"TOOL": tool.start("--version").wait().command[0]})
    assert told(tool, "in_sync") == run.json
    assert tool.run(*STATUS).json["state"] == "done"


def test_a_failure_is_heard_with_its_cause(db, tool, proxy):
    db.create("orders", 20)
    proxy.on("CreateTable", faults.error("AccessDeniedException"), table="orders_v2")
    tool.run(*LIVE, *HOOK, code=(1, 4))
    assert heard(tool)[-1] == "failed"
    assert told(tool, "failed")["error"]["aws_type"] == "AccessDeniedException"


def test_a_pause_and_a_stop_are_heard(db, tool):
    db.create("orders", 200)
    run = tool.start(*LIVE, *HOOK, "--max-wcu", "0.02")
    wait_until(lambda: (tool.home / "report-copying").exists())
    tool.run("pause", "orders")
    tool.run("resume", "orders")
    run.signal(signal.SIGTERM)
    assert "next" not in run.wait(143).json  # it would lack the hook
    assert heard(tool) == ["creating", "copying", "paused", "resumed", "stopped"]


def test_a_failing_notification_is_only_a_warning(db, tool):
    db.create("orders", 20)
    run = tool.run(*LIVE, "--hook", "echo noise; exit 7")
    assert run.json["state"] == "in_sync"
    assert "the --hook command exited with status 7 at copying" in run.err


@pytest.mark.parametrize("fences", [True, False], ids=["fenced", "unfenced"])
@pytest.mark.parametrize("options", [(), ("--keep-target",)], ids=["proved", "kept"])
def test_a_failing_gate_stops_the_cutover_before_it_changes_anything(aws, db, tool, proxy, fences, options):
    if fences:
        proxy.policies.enforce()
    rebuild_until_in_sync(aws)
    before = db.policy("orders"), db.policy("orders_v2"), db.stream("orders")
    report = tool.run(*CUTOVER, *options, "--hook", "exit 1", code=4).json
    assert (report["state"], "--hook" in report["error"]["message"]) == ("in_sync", True)
    assert "next" not in report, "it would lack the hook, and pass the gate"
    assert (db.policy("orders"), db.policy("orders_v2"), db.stream("orders")) == before
    assert tool.run(*CUTOVER, *options).json["state"] == "done"


def test_a_failing_gate_stops_an_offline_rebuild_with_its_source_open(fenced, db, tool):
    db.create("orders", 20)
    tool.run(*OFFLINE, "--hook", '[ "$ADD_GSI_STATE" != cutting_over ]', code=4)
    assert db.takes_writes("orders")
    assert tool.run(*OFFLINE).json["state"] == "done"


def test_a_slow_gate_keeps_the_lease(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    run = tool.start(*CUTOVER, "--hook", WAIT)
    wait_until((tool.home / "waiting").exists)
    assert tool.run("sync", "orders", "--json", code=4).json["error"]["code"] == "busy"
    assert db.takes_writes("orders")
    tool.write("go", "")
    assert run.wait().json["state"] == "done"


@pytest.mark.parametrize("option", ["--hook", "--switch"])
def test_the_progress_line_leaves_a_commands_question_on_the_screen(fenced, tool, option):
    rebuild_until_in_sync(fenced)
    ask = f"[ -e go ] || {{ printf 'go on? '; {WAIT}; echo answered; }}"
    terminal = Terminal(tool, "cutover", "orders", "--yes", option, ask)
    terminal.expect("go on? ")
    tool.run("pace", "orders", "--reset")  # returns after the run's next look at its orders
    tool.write("go", "")
    assert f"run {option} ...\ngo on? answered" in terminal.wait()


def test_a_slow_notification_does_not_hold_the_work_up(db, tool):
    db.create("orders", 20)
    run = tool.start(*LIVE, "--hook", WAIT)
    wait_until(lambda: tool.run(*STATUS).json["state"] == "in_sync")
    assert run.running
    tool.write("go", "")
    run.wait()


def test_a_signal_ends_a_gate_that_hangs(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    run = tool.start(*CUTOVER, "--hook", f'[ "$ADD_GSI_STATE" = stopped ] || {{ {WAIT}; }}')
    wait_until((tool.home / "waiting").exists)
    run.signal(signal.SIGTERM)
    assert run.wait(143).json["state"] == "in_sync"


def test_a_hook_that_is_ended_leaves_no_child_to_hold_a_pipe_open(db, tool):
    db.create("orders", 5)
    run = tool.start(*LIVE, "--hook", f"({WAIT}); true", stderr=subprocess.PIPE)
    wait_until((tool.home / "waiting").exists)
    run.signal(signal.SIGTERM)
    try:
        assert b"no time to wait for the --hook command" in run.process.communicate(timeout=30)[1]
    finally:
        tool.write("go", "")
    run.wait(None)


def test_the_command_is_never_saved_suggested_or_run_by_a_plan(db, tool, proxy):
    db.create("orders", 20)
    hook = ("--hook", "touch ran # s3cret")
    plan = tool.run("plan", *LIVE[1:], *hook, "--out", "plan.json")
    assert not (tool.home / "ran").exists()
    run = tool.run(*LIVE, *hook, "--log", "log")
    saved = (
        (tool.home / "plan.json").read_text()
        + (tool.home / "log").read_text()
        + str(db.items("add-gsi-state"))
    )
    assert "s3cret" not in plan.text + run.text + saved
