"""`verify --shard I/N`: machines share one comparison, and the same command without it gives the verdict."""

import threading
import time

import pytest
from support import ITEM_WRITES, faults, key, order, wait_until
from support.scenes import (
    CUTOVER,
    LIVE,
    REKEY,
    SYNC,
    differences,
    edited,
    items_scanned,
    kill_held,
    named_keys,
    start_and_hold,
)

VERIFY = ("verify", "orders", "twin", "--state", "dynamodb:jobs", "--json")
OF_REBUILD = ("verify", "orders", "orders_v2", "--state", "dynamodb:add-gsi-state", "--json")


@pytest.fixture
def twins(db):
    db.create("orders", 40)
    db.create("twin", 40)


def run_shards(tool, command, numbers=(0, 1)):
    for number in numbers:
        tool.new_machine()
        assert tool.run(*command, "--shard", f"{number}/2").json["state"] == "unverified"


def test_the_last_command_adds_up_the_shares_and_reads_nothing(twins, db, tool, proxy):
    db.delete("twin", key(11))
    db.put("twin", order(900), edited(22))
    run_shards(tool, VERIFY, [0])
    assert "1 of this job's 2 shards" in tool.run(*VERIFY, code=4).err
    run_shards(tool, VERIFY)
    report = tool.run(*VERIFY, code=3).json
    assert (differences(report), report["verification"]["source_items"]) == ((1, 1, 1), 40)
    assert named_keys(report, "different") == [key(22)] and items_scanned(proxy) == 80

    # A verdict is given once, so the next is of the tables as they are now.
    db.put("twin", order(11), order(22))
    db.delete("twin", key(900))
    assert tool.run(*VERIFY).json["state"] == "verified"


@pytest.mark.parametrize("different", [0, 1])
def test_tables_that_hash_differently(db, tool, proxy, dynalite, different):
    command = (*VERIFY, "--target-endpoint-url", dynalite.proxy.url)
    db.create("orders", 40)
    dynalite.db.create("twin", [edited(0) if different else order(0), *map(order, range(1, 40))])
    run_shards(tool, command)
    report = tool.run(*command, code=3 * different).json
    assert (differences(report), report["verification"]["target_items"]) == ((0, 0, different), 40)


@pytest.mark.parametrize("pause_after", [0, 1])
def test_shares_that_stood_still_are_no_proof(twins, db, tool, proxy, pause_after):
    for number in range(2):
        run_shards(tool, VERIFY, [number])
        proxy.clock.advance(60 * (20 if number == pause_after else 1))
    db.put("twin", edited(3))
    assert "stood still" in tool.run(*VERIFY, code=4).err
    assert differences(tool.run(*VERIFY, code=3).json) == (0, 0, 1)


def test_counts_are_shared_too_but_are_no_proof_of_content(twins, db, tool):
    counting = (*VERIFY, "--verify", "count")
    db.delete("twin", key(1))
    run_shards(tool, counting)
    assert differences(tool.run(*counting, code=3).json) == (1, 0, 0)
    run_shards(tool, counting)
    assert "another --verify" in tool.run(*VERIFY, code=4).err


def test_only_the_last_command_repairs(twins, db, tool):
    db.delete("twin", key(1))
    assert "without --shard" in tool.run(*VERIFY, "--repair", "--shard", "0/2", code=2).err
    assert "--state dynamodb" in tool.run(*VERIFY[:3], "--shard", "0/2", code=2).err
    run_shards(tool, VERIFY)
    assert tool.run(*VERIFY, "--repair", "--yes").json["verification"]["repaired"] == 1


@pytest.mark.parametrize("behind", [False, True])
def test_a_cutover_takes_the_shards_verdict_for_its_own(fenced, db, tool, proxy, behind):
    db.create("orders", 40)
    tool.run(*LIVE, "--verify", "none")
    if behind:
        db.put("orders", edited(1))
    run_shards(tool, OF_REBUILD)
    tool.run(*OF_REBUILD, code=3 if behind else 0)
    db.put("orders", edited(2))
    tool.run(*SYNC)
    proxy.calls.clear()
    assert tool.run(*CUTOVER).json["verification"]["source_items"] == 40
    assert items_scanned(proxy) == (80 if behind else 0)
    db.assert_same("orders", "orders_v2")


def start_a_follower_that_is_behind(world):
    """Edits item 1, and holds the follower's write of it."""
    world.db.put("orders", edited(1))
    return start_and_hold(
        world,
        (*SYNC, "--follow"),
        ITEM_WRITES,
        nth=1,
        table="orders_v2",
        when=lambda call: b"edited" in call.body,
    )


def change_at_the_second_reading(proxy, change):
    """The worker reads both tables at once, so the target's read waits for the source's."""
    changed = threading.Event()
    proxy.on("BatchGetItem", faults.before(lambda call: (change(), changed.set())), table="orders", nth=1)
    proxy.on("BatchGetItem", faults.before(lambda call: changed.wait()), table="orders_v2", nth=1)


@pytest.mark.parametrize("follower_is", ["keeping up", "stuck at once", "stuck later"])
def test_an_item_that_keeps_changing_is_left_to_a_follower(fenced, db, tool, proxy, follower_is):
    def change_again():
        db.put("orders", edited(1, "second"))
        if follower_is != "stuck at once":
            first.release()
            wait_until(lambda: db.get("orders_v2", key(1)) == edited(1, "second"))
        db.put("orders", edited(1, "third"))

    def rereads():
        """The follower reads the key too, if its write was held for so long that it timed out."""
        return [call for call in proxy.select("BatchGetItem", "orders_v2") if call.access_key == "verify"]

    db.create("orders", 40)
    tool.run(*LIVE, "--verify", "none")
    follower, first = start_a_follower_that_is_behind(fenced)
    third = faults.Hold()
    proxy.on(ITEM_WRITES, third, table="orders_v2", when=lambda call: b"third" in call.body)
    change_at_the_second_reading(proxy, change_again)
    tool.env["AWS_ACCESS_KEY_ID"] = "verify"
    worker = tool.start(*OF_REBUILD, "--shard", "0/1")
    if follower_is == "keeping up":
        wait_until(lambda: any(call.reply for call in rereads()))
        third.release()
    worker.wait()
    different = int(follower_is != "keeping up")
    assert differences(tool.run(*OF_REBUILD, code=3 * different).json) == (0, 0, different)
    assert len(rereads()) == 1 + different
    kill_held(fenced, follower, first if follower_is == "stuck at once" else third)


def test_a_follower_does_not_vouch_for_someone_elses_write(aws, db, tool, proxy):
    def change_both():
        db.put("orders", edited(1, "second"))
        first.release()
        wait_until(lambda: db.get("orders_v2", key(1)) == edited(1, "second"))
        db.put("orders_v2", edited(1, "theirs"))

    db.create("orders", 40)
    tool.run(*LIVE, "--verify", "none", "--no-fence")
    follower, first = start_a_follower_that_is_behind(aws)
    scanned = faults.Hold(applied=True)
    proxy.on("Scan", scanned, table="orders_v2", when=lambda call: b"Select" not in call.body)
    run = tool.start(*OF_REBUILD)
    scanned.wait(run)
    change_both()
    scanned.release()
    assert differences(run.wait(3).json) == (0, 0, 1)
    follower.wait(4)


def test_an_item_that_moves_while_a_stuck_follower_is_awaited_is_missing(fenced, db, tool, proxy):
    db.create("orders", 10)
    tool.run(*REKEY)
    follower, hold = start_and_hold(fenced, (*SYNC, "--follow"), "GetRecords", nth=1)
    db.put("orders", order(50))
    for nth, item in enumerate((edited(50), order(50, created={"N": "777777"})), 1):
        change = faults.before(lambda call, item=item: db.put("orders", item))
        proxy.on("BatchGetItem", change, table="orders", nth=nth)
    assert differences(tool.run(*OF_REBUILD, code=3).json) == (1, 0, 0)
    kill_held(fenced, follower, hold)


def test_with_no_follower_a_change_to_both_tables_is_a_difference(aws, db, tool, proxy):
    def change_both():
        db.put("orders", edited(1, "second"))
        db.delete("orders_v2", key(1))

    db.create("orders", 40)
    tool.run(*LIVE, "--verify", "none", "--no-fence")
    db.put("orders", edited(1))
    change_at_the_second_reading(proxy, change_both)
    assert differences(tool.run(*OF_REBUILD, code=3).json) == (1, 0, 0)


def test_an_expired_copy_is_no_sign_of_a_follower(fenced, db, tool, proxy):
    db.create("orders", [order(0), order(1, expires={"N": str(int(time.time()) - 3600)})])
    tool.run(*LIVE, "--verify", "none")
    for table in ("orders", "orders_v2"):
        db.enable_ttl(table)
    follower, hold = start_a_follower_that_is_behind(fenced)
    change_at_the_second_reading(proxy, lambda: db.put("orders", edited(1, "second")))
    assert differences(tool.run(*OF_REBUILD, code=3).json) == (0, 0, 1)
    kill_held(fenced, follower, hold)


@pytest.mark.parametrize("shared", [False, True])
def test_an_item_whose_new_key_has_changed_is_missing_once(db, tool, shared):
    db.create("orders", 40)
    tool.run(*REKEY, "--verify", "none")
    db.put("orders", *(order(n, created={"N": str(n)}) for n in range(30)))
    if shared:
        run_shards(tool, OF_REBUILD)
    assert differences(tool.run(*OF_REBUILD, code=3).json) == (30, 30, 0)
