"""Saved state and its lease, seen through `copy`."""

import ctypes
import gzip
import json
import signal
import socket
import time

import pytest
from support import BINARY, faults, order, wait_until

COPY = ("copy", "orders", "archive", "--json")
IN_FILE = (*COPY, "--state", "state.json")
IN_TABLE = (*COPY, "--state", "dynamodb:jobs")
STATE_WRITES = ("UpdateItem", "DeleteItem")
LEASE_SECONDS = 10
WRITE_DEADLINE_SECONDS = 7

DAMAGE = {
    "truncated": (lambda text: text[: len(text) // 2], "remove it to start over"),
    "edited": (lambda text: text.replace('"records":{', '"records":{"x":{},'), "checksum"),
    "foreign": (lambda text: '{"version": 4, "resources": []}', "is not add-gsi's"),
    "newer": (lambda text: text.replace('"version":2', '"version":3', 1), "Upgrade add-gsi"),
}


def make_tables(world, items=60):
    world.db.create("orders", items=items)
    world.db.create("archive")
    world.proxy.capacity.page_items = 10
    return world


@pytest.fixture
def tables(aws):
    return make_tables(aws)


def hold_reads(world):
    """Stalls the copy once it reads on from a cursor. Its sample comes before its look into the target."""

    def reads_on(call):
        return "ExclusiveStartKey" in call.json and world.proxy.count("Scan", "archive")

    hold = faults.Hold()
    world.proxy.on("Scan", hold, table="orders", when=reads_on)
    return hold


def start_stalled(world, command):
    hold = hold_reads(world)
    run = world.tool.start(*command)
    hold.wait(run)
    return run, hold


def leave_unfinished(world, command):
    run, hold = start_stalled(world, command)
    run.signal(signal.SIGTERM)
    run.wait(143)
    world.proxy.clear()
    hold.discard()


def state_item(db):
    (item,) = db.records("jobs")
    return item


def assert_state_error(run, words):
    assert run.json["error"]["code"] == "state"
    assert words in run.json["error"]["message"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_refused_and_kept(tables, db, tool, proxy, damage):
    leave_unfinished(tables, IN_FILE)
    change, advice = DAMAGE[damage]
    text = change((tool.home / "state.json").read_text())
    path = tool.write("state.json", text)
    changes = len(proxy.mutations())

    assert_state_error(tool.run(*IN_FILE, code=1), advice)
    assert path.read_text() == text
    assert len(proxy.mutations()) == changes

    path.unlink()
    tool.run(*IN_FILE)
    db.assert_same("orders", "archive")


@pytest.mark.parametrize("damage", ["truncated", "newer"])
def test_a_damaged_item_is_refused_and_kept(tables, db, tool, proxy, damage):
    leave_unfinished(tables, IN_TABLE)
    change, advice = DAMAGE[damage]
    item = state_item(db)
    text = item["envelope"].get("S") or gzip.decompress(item["envelope"]["B"]).decode()
    envelope = {"S": change(text)}
    db.put("jobs", {**item, "envelope": envelope})
    writes = len(proxy.item_writes("archive"))

    assert_state_error(tool.run(*IN_TABLE, code=1), advice)
    assert state_item(db)["envelope"] == envelope
    assert "holder" not in state_item(db)
    assert len(proxy.item_writes("archive")) == writes


def test_a_file_saved_again_by_an_editor_still_resumes(tables, db, tool):
    leave_unfinished(tables, IN_FILE)
    pretty = json.dumps(json.loads((tool.home / "state.json").read_text()), indent=2, sort_keys=True)
    tool.write("state.json", "\ufeff" + pretty.replace("\n", "\r\n"))
    tool.run(*IN_FILE)
    db.assert_same("orders", "archive")


def obey_permissions():
    """Takes from root the right to write anywhere. For anyone else the call fails, and is not needed."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override)


def test_an_unwritable_folder_stops_the_run_before_any_write(tables, tool, proxy):
    (tool.home / "locked").mkdir(mode=0o500)
    run = tool.run(*COPY, env={"XDG_STATE_HOME": tool.home / "locked"}, code=1, preexec_fn=obey_permissions)
    assert_state_error(run, "locked/add-gsi: permission denied")
    assert not proxy.mutations()


def test_a_full_disk_keeps_the_last_checkpoint(tables, db, tool):
    leave_unfinished(tables, IN_FILE)
    saved = (tool.home / "state.json").read_bytes()
    without_room = 'set -o pipefail; (ulimit -f 0; exec "$@") 2>&1 | cat'
    hold = hold_reads(tables)  # until a checkpoint is due
    assert "Make room" in tool.run("-c", without_room, "bash", BINARY, *IN_FILE, program="bash", code=1).out
    assert (tool.home / "state.json").read_bytes() == saved
    hold.release()
    tool.run(*IN_FILE)
    db.assert_same("orders", "archive")


def test_the_file_lock_turns_a_second_run_away_and_dies_with_the_first(tables, db, tool, proxy):
    first, hold = start_stalled(tables, COPY)
    assert tool.run(*COPY, code=4).json["error"]["code"] == "busy"
    first.kill()
    proxy.clear()
    hold.discard()
    tool.run(*COPY)
    db.assert_same("orders", "archive")


def test_an_existing_state_table_costs_one_call_to_acquire(tables, db, tool, proxy):
    db.create("jobs", keys="add_gsi_id:S")
    tool.run(*IN_TABLE)
    calls = proxy.select(table="jobs")
    assert {call.op for call in calls} <= {"GetItem", *STATE_WRITES}
    assert len({call.body for call in calls if b"attribute_not_exists" in call.body}) == 1
    assert not any("holder" in item for item in db.items("jobs"))


@pytest.mark.parametrize("keys", ["id:S", "add_gsi_id:S,sk:N"])
def test_a_table_with_other_keys_is_no_state_table(dynalite, keys):
    make_tables(dynalite, items=3).db.create("jobs", keys=keys)
    assert_state_error(dynalite.tool.run(*IN_TABLE, code=1), "add_gsi_id")
    assert not dynalite.db.items("jobs") + dynalite.db.items("archive")


def test_of_runs_that_race_to_make_the_table_one_goes_on(dynalite):
    hold = hold_reads(make_tables(dynalite))
    runs = [dynalite.tool.start(*IN_TABLE) for _ in range(4)]
    wait_until(lambda: sum(run.running for run in runs) <= 1, "the losers to leave")
    (winner,) = [run for run in runs if run.running]
    for loser in set(runs) - {winner}:
        message = loser.wait(4).json["error"]["message"]
        assert f"pid {winner.process.pid} on {socket.gethostname()}" in message
    hold.release()
    winner.wait()
    dynalite.db.assert_same("orders", "archive")


def test_a_paused_run_writes_nothing_once_another_has_taken_over(tables, db, tool, proxy):
    paused, hold = start_stalled(tables, IN_TABLE)
    paused.signal(signal.SIGSTOP)
    proxy.clear()
    hold.release()  # so that it wakes with pages to write
    # A wall clock counts for nothing, unless the lease ran out long ago.
    db.put("jobs", {**state_item(db), "held_until": {"N": str(int(time.time()))}})

    assert tool.run(*IN_TABLE).seconds >= LEASE_SECONDS
    writes, state = len(proxy.item_writes("archive")), db.records("jobs")
    paused.signal(signal.SIGCONT)

    assert "lost its lease" in paused.wait(4).json["error"]["message"]
    assert len(proxy.item_writes("archive")) == writes
    assert db.records("jobs") == state
    db.assert_same("orders", "archive")


def test_a_state_table_too_slow_for_a_lease_is_named(tables, db, tool, proxy):
    """The simulator has state tables that are slow, but none as slow as this."""
    db.create("jobs", keys="add_gsi_id:S")
    slow = faults.after(lambda call: time.sleep(WRITE_DEADLINE_SECONDS))
    proxy.on("UpdateItem", slow, table="jobs", when=lambda call: b":yields" in call.body)
    proxy.on("Scan", faults.Hold(), table="archive")
    assert "too slow to hold a lease" in tool.run(*IN_TABLE, code=1).json["error"]["message"]


def test_a_run_shorter_than_the_lease_takes_over_one_that_ran_out_long_ago(tables, db, tool, proxy):
    def leave_lease(ran_out_ago):
        until = {"N": str(int(time.time()) - ran_out_ago)}
        db.put("jobs", {**name, "holder": {"S": "killed"}, "beat": {"N": "1"}, "held_until": until})

    tool.run(*IN_TABLE)
    name = proxy.select("UpdateItem", "jobs")[0].json["Key"]
    proxy.on("Scan", faults.Hold())
    for ran_out_ago, holder in ((1, {"S": "killed"}), (60, None)):
        leave_lease(ran_out_ago)
        tool.run(*IN_TABLE, "--time-limit", "9s", code=75)
        assert (db.get("jobs", name) or {}).get("holder") == holder


def test_every_state_write_survives_losing_its_reply(dynalite):
    make_tables(dynalite)
    seen = set()

    def is_new(call):
        return call.body not in seen and not seen.add(call.body)

    dynalite.proxy.on(("CreateTable", *STATE_WRITES), faults.drop_after, table="jobs", when=is_new)
    dynalite.tool.run(*IN_TABLE)
    assert not any("holder" in item for item in dynalite.db.items("jobs"))
    dynalite.db.assert_same("orders", "archive")


def lose_the_release_late(world, meanwhile=lambda call: None):
    """The release lands but its reply is lost, and retries are lost until the lease is in doubt."""

    def is_early(call):
        return is_release(call) and (not first or call.time < first[0].time + WRITE_DEADLINE_SECONDS)

    def fault(call, forward):
        if not first:
            first.append(call)
            forward(call)
            meanwhile(call)
        return faults.drop_before(call, forward)

    def is_release(call):
        return call.op == "DeleteItem" or "holder, runner" in call.json["UpdateExpression"]

    first = []
    return world.proxy.on(STATE_WRITES, fault, table="jobs", when=is_early)


@pytest.mark.parametrize("shard", [(), ("--shard", "0/1")], ids=["deleted", "saved"])
def test_a_release_that_its_own_first_attempt_refuses_is_no_lost_lease(tables, tool, shard):
    rule = lose_the_release_late(tables)
    assert "lease" not in tool.run(*IN_TABLE, *shard).err and rule.fired


def test_a_release_that_another_run_has_overtaken_is_one(tables, db, tool):
    theirs = {"holder": {"S": "another"}, "beat": {"N": "99"}, "envelope": {"S": "theirs"}}

    def take_over(release):
        db.put("jobs", {**theirs, **release.json["Key"]})

    lose_the_release_late(tables, take_over)
    assert "lost its lease" in tool.run(*IN_TABLE, "--shard", "0/1", code=4).json["error"]["message"]
    assert theirs["envelope"] in [item.get("envelope") for item in db.items("jobs")]


def test_writes_that_land_late_never_bring_back_an_older_save(tables, db, proxy):
    leave_unfinished(tables, IN_TABLE)
    newest = state_item(db)["envelope"]
    writes = proxy.item_writes("jobs")
    assert len({call.body for call in writes if b":envelope" in call.body}) > 1
    for call in writes:  # the claim among them, which takes the lease again
        proxy.answer(call)
        assert state_item(db)["envelope"] == newest


def test_large_state_is_compressed_and_resumes(aws, db, tool):
    make_tables(aws, [order(n, pk={"S": f"{n:x>2000}"}) for n in range(60)])
    run, hold = start_stalled(aws, IN_TABLE)
    packed = wait_until(lambda: state_item(db).get("envelope", {}).get("B"), "a checkpoint with a cursor")
    assert json.loads(gzip.decompress(packed))["format"] == "add-gsi-state"
    run.signal(signal.SIGTERM)
    run.wait(143)
    hold.release()
    tool.run(*IN_TABLE)
    db.assert_same("orders", "archive")


def test_a_follower_hands_its_lease_to_cutover_but_not_to_a_second_follower(db, tool):
    db.create("orders", items=10)
    state = ("--state", "dynamodb:jobs", "--json")
    tool.run("apply", "orders", "--lsi", "by-time=created:N", "--yes", *state)
    follower = tool.start("sync", "orders", "--follow", *state)
    wait_until(lambda: any(item.get("yields") == {"N": "1"} for item in db.items("jobs")), "its offer")

    assert tool.run("sync", "orders", "--follow", *state, code=4).json["error"]["code"] == "busy"
    assert tool.run("cutover", "orders", "--yes", *state).json["state"] == "done"
    follower.wait()
