"""Cutting over a running application: `cutover --switch`, `--at`, `--max-pause` and `--close-stream`."""

import datetime
import json
import math
import signal

import pytest
from support import faults, key, order, wait_until
from support.scenes import (
    ABORT,
    CUTOVER,
    LIVE,
    STATUS,
    SWITCH,
    SYNC,
    changes_policy,
    edited,
    kill_held,
    open_tables,
    rebuild_until_in_sync,
    start_and_hold,
    terminate_held,
)
from support.writer import MOVE, Writer

pytestmark = pytest.mark.usefixtures("fenced")


def epoch_seconds(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def hold_in_the_pause(world, *options, committed=False):
    """The fence has fallen. The cutover is probing it, or has committed and is turning the stream off."""
    op = "UpdateTable" if committed else "DeleteItem"
    run, hold = start_and_hold(world, (*SWITCH, *options), op, nth=1, table="orders")
    assert not world.db.takes_writes("orders")
    return run, hold


def assert_refused_beforehand(world, *options):
    """Returns the message."""
    world.proxy.calls.clear()
    report = world.tool.run(*CUTOVER, *options, code=4).json
    assert report["state"] == "in_sync" and not world.proxy.count("PutResourcePolicy")
    return report["error"]["message"]


@pytest.mark.parametrize(
    ("view", "options"),
    [(None, ()), ("KEYS_ONLY", ()), ("NEW_IMAGE", ("--close-stream",))],
    ids=["our stream", "the owner's stream", "the owner's stream, closed"],
)
def test_a_running_application_loses_no_write(db, tool, proxy, view, options):
    db.create("orders", 40, stream=view)
    proxy.streams.turbulent(seed=3)
    with Writer(db, 40, setting=tool.home / "table") as writer:
        tool.run(*LIVE)
        proxy.calls.clear()
        report = tool.run(*CUTOVER, "--switch", MOVE, *options).json
        wait_until(lambda: writer.accepted["orders_v2"] > 3, "writes to the new table")
    db.assert_holds("orders_v2", writer.items)
    assert report["state"] == "done" and report["pause"]["seconds"] > 0 and writer.refused
    assert open_tables(db) == ["orders_v2"] and db.stream("orders_v2") == view
    compares = view is not None and not options
    assert bool(proxy.count("Scan")) == compares and db.stream("orders") == (view if compares else None)


def test_nor_where_policies_are_slow_to_change_and_to_be_enforced(db, tool, proxy):
    proxy.policies.enforce(lag=3, get_lag=0.5, cooldown=1)
    db.create("orders", 40)
    with Writer(db, 40, setting=tool.home / "table") as writer:
        tool.run(*LIVE, "--fence-lead", "3s")
        tool.run(*CUTOVER, "--switch", MOVE)
        refused = writer.refused
        wait_until(lambda: writer.accepted["orders_v2"] > 3, "writes to the new table")
    db.assert_holds("orders_v2", writer.items)
    assert writer.refused <= refused + 1, "only a write that was under way may meet a fence after the switch"


def test_the_carried_stream_holds_no_copied_write(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, stream="NEW_IMAGE")
    db.put("orders", edited(1))
    tool.run(*SWITCH)
    (stream,) = proxy.streams.history(("us-east-1", "orders_v2"))
    assert not any(shard.records for shard in stream.shards.values())


def test_it_is_on_before_the_switch_also_where_the_target_has_just_had_another(fenced, db, tool, proxy):
    def set_stream(**specification):
        db.client.update_table(TableName="orders_v2", StreamSpecification=specification)

    rebuild_until_in_sync(fenced, stream="NEW_IMAGE")
    set_stream(StreamEnabled=True, StreamViewType="KEYS_ONLY")
    turn_off = faults.before(lambda call: set_stream(StreamEnabled=False))
    proxy.on("PutResourcePolicy", turn_off, nth=1, when=changes_policy)
    tool.run(*CUTOVER, "--switch", 'printf %s "$ADD_GSI_STREAM_ARN" >seen')
    assert (tool.home / "seen").read_text() == db.describe("orders_v2")["LatestStreamArn"]


@pytest.mark.parametrize("view", [None, "KEYS_ONLY"])
def test_the_command_gets_its_variables_and_its_output_stays_out_of_the_report(fenced, db, tool, view):
    rebuild_until_in_sync(fenced, stream=view)
    run = tool.run(*CUTOVER, "--switch", "env >seen; echo to-out; echo to-err >&2", env={"MINE": "kept"})
    seen = dict(line.split("=", 1) for line in (tool.home / "seen").read_text().splitlines())
    target = db.describe("orders_v2")
    assert {name: value for name, value in seen.items() if name.startswith("ADD_GSI_")} == {
        "ADD_GSI_STATE": "cutting_over",
        "ADD_GSI_SOURCE": "orders",
        "ADD_GSI_TARGET": "orders_v2",
        "ADD_GSI_TARGET_ARN": target["TableArn"],
        "ADD_GSI_STREAM_ARN": target["LatestStreamArn"] if view else "",
    }
    assert seen["MINE"] == "kept" and json.loads(run.out)["state"] == "done"
    assert "to-out" in run.err and "to-err" in run.err


def test_names_reach_the_command_only_as_text(fenced, db, tool, proxy):
    """A table's name can only look like an option, but an endpoint can put anything in an ARN."""

    def with_odd_stream(reply):
        if "LatestStreamArn" in reply["Table"]:
            reply["Table"]["LatestStreamArn"] += odd

    def without_it(call, forward):
        return forward(call.but({**call.json, "StreamArn": call.json["StreamArn"].removesuffix(odd)}))

    odd = "$(touch ran)`touch ran`'\";touch ran"
    rebuild_until_in_sync(fenced, command=(*LIVE, "--target=-n.-e"), stream="KEYS_ONLY")
    proxy.on("DescribeTable", faults.edit(with_odd_stream), table="-n.-e")
    proxy.on("DescribeStream", without_it)
    tool.run(*CUTOVER, "--switch", 'printf "%s\\n" $# "$ADD_GSI_TARGET" "$ADD_GSI_STREAM_ARN" {target} >seen')
    count, target, stream, template = (tool.home / "seen").read_text().splitlines()
    assert (count, target, template) == ("0", "-n.-e", "{target}") and stream.endswith(odd)
    assert not (tool.home / "ran").exists()


def test_a_command_that_fails_is_run_again_by_the_same_cutover_and_never_saved(fenced, db, tool, proxy):
    command = (*CUTOVER, "--switch", "echo ran >>runs; test -e mended # hunter2", "--log", "log")
    rebuild_until_in_sync(fenced)
    run = tool.run(*command, code=1)
    assert run.json["state"] == "cutting_over" and "runs the switch again" in run.json["error"]["message"]
    assert "hunter2" not in f"{run.text}{run.log}{fenced.saved_envelopes()}"
    assert open_tables(db) == ["orders_v2"] and tool.run(*STATUS).json["state"] == "cutting_over"

    db.put("orders_v2", edited(1, "half of the fleet has moved"))
    kept = db.items("orders_v2")
    tool.run(*ABORT, code=4)
    tool.write("mended", "")
    assert tool.run(*command).json["state"] == "done"
    assert "not run" in tool.run(*command).err
    assert (tool.home / "runs").read_text() == "ran\nran\n"
    db.assert_holds("orders_v2", kept)


def test_after_a_move_by_hand_cutover_alone_finishes(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    tool.run(*CUTOVER, "--switch", "exit 7", code=1)
    with Writer(db, 40, setting=tool.write("table", "orders_v2")) as writer:
        assert tool.run(*CUTOVER).json["state"] == "done"
    db.assert_holds("orders_v2", writer.items)


def test_the_question_gives_the_worst_case(fenced, tool):
    rebuild_until_in_sync(fenced, command=(*LIVE, "--fence-lead", "5m"))
    assert "12 minutes" in tool.run("cutover", "orders", "--at", "+1h", "--max-pause", "2m", code=4).err
    assert "--at" in tool.run("cutover", "orders", code=4).err


@pytest.mark.parametrize("zone", ["+00:00", "+05:30", None], ids=["UTC", "another zone", "a delay"])
def test_the_fence_falls_at_the_given_time_by_the_services_clock(fenced, db, tool, proxy, zone):
    proxy.clock.advance(-120)
    rebuild_until_in_sync(fenced)
    moment = math.ceil(proxy.clock.now()) + 8
    tzinfo = zone and datetime.datetime.strptime(zone, "%z").tzinfo
    text = datetime.datetime.fromtimestamp(moment, tzinfo).isoformat() if zone else "+8s"
    with Writer(db, 40) as writer:
        began = epoch_seconds(tool.run(*CUTOVER, "--at", text).json["pause"]["began"])
    assert moment - (2 if zone is None else 0) <= began <= proxy.clock.now()
    db.assert_holds("orders_v2", writer.items)


def test_a_time_that_has_passed_is_refused(fenced):
    rebuild_until_in_sync(fenced)
    past = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    fenced.proxy.clock.advance(2 * 3600)
    assert "has passed" in assert_refused_beforehand(fenced, "--at", past.isoformat())


def test_a_pause_that_would_be_too_long_is_refused(fenced):
    rebuild_until_in_sync(fenced)
    assert "--max-pause" in assert_refused_beforehand(fenced, "--switch", "true", "--max-pause", "100ms")


def test_a_large_table_with_its_own_stream_is_pointed_to_close_stream(fenced, tool, proxy):
    rebuild_until_in_sync(fenced, stream="KEYS_ONLY")
    proxy.on("DescribeTable", faults.describe_as(ItemCount=10**9, TableSizeBytes=10**12), table="orders")
    assert "--close-stream" in assert_refused_beforehand(fenced, "--switch", "true")
    tool.run(*SWITCH, "--close-stream")


@pytest.mark.parametrize(
    ("lead", "options"), [("5m", ()), ("5m", ("--switch", "true")), ("1s", ("--at", "+10m"))]
)
def test_a_time_limit_that_would_end_in_the_pause_is_refused(fenced, lead, options):
    rebuild_until_in_sync(fenced, command=(*LIVE, "--fence-lead", lead))
    assert "--time-limit" in assert_refused_beforehand(fenced, *options, "--time-limit", "4m")


def test_sigterm_withdraws_both_fences(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    before = db.policy("orders_v2")
    run = tool.start(*CUTOVER, "--at", "+25s")
    wait_until(lambda: "takes writes until" in run.err or not run.running)
    assert db.policy("orders") and db.policy("orders_v2") != before
    run.signal(signal.SIGTERM)
    assert "withdrawn" in run.wait(143).json["error"]["message"]
    assert not db.policy("orders") and db.policy("orders_v2") == before


def test_sigterm_promises_no_more_while_a_fence_may_still_land(fenced, db):
    rebuild_until_in_sync(fenced)
    run, hold = start_and_hold(
        fenced, SWITCH, "PutResourcePolicy", nth=1, table="orders", when=changes_policy
    )
    run.signal(signal.SIGTERM)
    assert "may still stand" in run.wait(143).json["error"]["message"]
    hold.release()
    wait_until(lambda: db.policy("orders"))
    fenced.tool.run(*SYNC)
    assert not db.policy("orders") and open_tables(db) == ["orders"]


def test_sigterm_in_the_pause_lets_the_application_back_in_and_its_writes_still_arrive(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    assert (
        terminate_held(*start_and_hold(fenced, SWITCH, "DeleteItem", nth=1, table="orders"))["state"]
        == "in_sync"
    )
    assert open_tables(db) == ["orders"]
    db.put("orders", edited(1))
    db.delete("orders", key(2))
    tool.run(*SWITCH)
    db.assert_same("orders", "orders_v2")


def test_a_cutover_that_is_killed_in_the_pause_lets_the_application_back_in_by_itself(
    fenced, db, tool, proxy
):
    rebuild_until_in_sync(fenced)
    kill_held(fenced, *hold_in_the_pause(fenced))
    assert "refuses writes from" in tool.run("status", "orders").out
    proxy.clock.advance(61)
    assert open_tables(db) == ["orders"]
    db.put("orders", edited(1))
    tool.run(*SYNC)
    assert not db.policy("orders")
    tool.run(*SWITCH)
    db.assert_same("orders", "orders_v2")


def test_a_machine_that_sleeps_until_the_target_is_open_spares_what_was_written_there(
    fenced, db, tool, proxy
):
    rebuild_until_in_sync(fenced)
    run = tool.start(*CUTOVER, "--at", "+25s", "--max-pause", "10m")
    wait_until(lambda: "takes writes until" in run.err or not run.running)
    late = faults.Hold()
    proxy.on("GetRecords", late, times=math.inf)
    late.wait(run)
    db.put("orders", edited(1, "old"))
    proxy.clock.advance(26)
    db.put("orders_v2", edited(1, "new"))
    wait_until(lambda: "copy last writes" in run.err or not run.running)
    late.release()
    run.wait(4)
    assert db.get("orders_v2", key(1)) == edited(1, "new")


def test_a_cutover_that_is_killed_after_its_commit_stays_committed(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    committed = {"table": "orders", "applied": True, "when": lambda call: b"Retired" in call.body}
    kill_held(fenced, *start_and_hold(fenced, SWITCH, "PutResourcePolicy", nth=1, **committed))
    proxy.clock.advance(3600)
    assert open_tables(db) == ["orders_v2"]
    tool.run(*CUTOVER, "--switch", "touch ran")
    assert (tool.home / "ran").exists()
    db.assert_same("orders", "orders_v2")


def test_a_fence_that_is_removed_in_the_pause_voids_the_proof(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    run, hold = hold_in_the_pause(fenced, committed=True)
    db.set_policy("orders")
    hold.release()
    assert "someone else has changed" in run.wait(4).json["error"]["message"]
    assert open_tables(db) == ["orders"]
    db.put("orders", edited(1))
    tool.run(*SWITCH)  # the source got a stream again before it reopened, and that explains the edit
    db.assert_same("orders", "orders_v2")


def test_sigterm_after_the_commit_lets_the_switch_finish(fenced, db):
    rebuild_until_in_sync(fenced)
    run, hold = hold_in_the_pause(fenced, committed=True)
    run.signal(signal.SIGTERM)
    hold.release()
    assert run.wait().json["state"] == "done" and open_tables(db) == ["orders_v2"]


def test_a_rerun_never_takes_back_a_commit_that_the_application_has_followed(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    kill_held(fenced, *hold_in_the_pause(fenced, committed=True))
    status = tool.run(*STATUS).json
    assert "with its --switch" in status["summary"] and "next" not in status
    db.put("orders_v2", edited(1))
    proxy.clock.advance(2 * 86400)
    for _ in range(3):
        message = tool.run(*SWITCH, code=4).json["error"]["message"]
        assert open_tables(db) == ["orders_v2"]
    assert "--keep-target" in message


def test_a_switch_that_a_plain_cutover_skipped_is_still_run(fenced, tool, tmp_path):
    rebuild_until_in_sync(fenced)
    tool.run(*CUTOVER, "--switch", "false", code=1)
    assert "has not succeeded" in tool.run(*CUTOVER).json["summary"]
    for _ in range(2):
        report = tool.run(*CUTOVER, "--switch", f"echo moved >>{tmp_path}/runs").json
    assert (tmp_path / "runs").read_text() == "moved\n" and "not succeeded" not in report["summary"]


def test_a_stream_that_may_not_be_closed_reopens_the_source(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, stream="NEW_IMAGE")
    proxy.on("UpdateTable", faults.denied, table="orders")
    assert "withdrawn" in tool.run(*SWITCH, "--close-stream", code=1).json["error"]["message"]
    assert open_tables(db) == ["orders"]
    tool.run(*SWITCH)


@pytest.mark.parametrize("op", ["PutResourcePolicy", "DeleteResourcePolicy"])
@pytest.mark.parametrize("table", ["orders", "orders_v2"])
def test_a_missing_permission_is_found_before_any_fence_is_set(fenced, db, tool, proxy, op, table):
    rebuild_until_in_sync(fenced)
    proxy.on(op, faults.denied, table=table)
    assert "--no-fence" in tool.run(*SWITCH, code=4).json["error"]["message"]
    assert not db.policy("orders") and open_tables(db) == ["orders"]
    assert "begun with fences" in tool.run(*LIVE, "--no-fence", code=4).json["error"]["message"]


def test_a_fence_that_does_not_fall_proves_nothing(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    proxy.policies.enforced = False
    tool.run(*CUTOVER, "--switch", "touch ran", "--max-pause", "6s", code=4)
    assert not db.policy("orders") and not (tool.home / "ran").exists()


def test_the_owners_stream_goes_off_only_once_the_source_is_closed_for_good(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, stream="OLD_IMAGE")
    kill_held(fenced, *hold_in_the_pause(fenced, "--close-stream", committed=True))
    proxy.clock.advance(3600)
    assert not db.takes_writes("orders") and db.stream("orders") == "OLD_IMAGE"
    assert "abort" in tool.run(*SYNC, code=4).json["error"]["message"]


def test_a_stream_that_its_owner_turns_off_during_the_commit_is_left_to_them(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, stream="OLD_IMAGE")
    closing = (*SWITCH, "--close-stream")
    run, hold = start_and_hold(
        fenced, closing, "DeleteResourcePolicy", nth=1, table="orders_v2", when=changes_policy
    )
    db.client.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})
    assert "turned off" in run.wait(4).err
    hold.discard()
    assert db.stream("orders") is None and db.takes_writes("orders")


@pytest.mark.parametrize("command", [CUTOVER, ABORT], ids=["cutover", "abort"])
def test_the_table_that_ends_in_service_gets_the_closed_stream_back(fenced, db, tool, command):
    rebuild_until_in_sync(fenced, stream="OLD_IMAGE")
    closing = (*SWITCH, "--close-stream")
    kill_held(fenced, *start_and_hold(fenced, closing, "UpdateTable", nth=1, applied=True, table="orders"))
    assert db.stream("orders") is None
    tool.run(*command)
    table = "orders" if command is ABORT else "orders_v2"
    assert open_tables(db) == [table] and db.stream(table) == "OLD_IMAGE" and not db.policy(table)
    db.assert_holds(table, map(order, range(40)))


def test_a_description_without_the_stream_does_not_skip_the_wait_for_the_fence(aws):
    def stale(reply):
        del reply["Table"]["StreamSpecification"]

    def is_preparing(_call):
        return aws.proxy.count("GetRecords") and not any(
            map(changes_policy, aws.proxy.select("PutResourcePolicy", "orders"))
        )

    rebuild_until_in_sync(aws, command=(*LIVE, "--fence-lead", "2s"))
    aws.proxy.calls.clear()
    rule = aws.proxy.on("DescribeTable", faults.edit(stale), table="orders", when=is_preparing)
    aws.tool.run(*SWITCH)
    ops = [
        call.op
        for call in aws.proxy.calls
        if call.table == "orders" and call.op in ("DeleteItem", "UpdateTable")
    ]
    assert rule.fired and ops[0] == "DeleteItem" and ops[-1] == "UpdateTable"
