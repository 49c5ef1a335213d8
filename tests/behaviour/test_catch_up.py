"""Live writes reach the target, whatever the stream does."""

import signal
import time

import pytest
from support import ITEM_WRITES, faults, index, key, order, wait_until
from support.scenes import (
    ABORT,
    AS_AWS,
    CUTOVER,
    LIVE,
    REKEY,
    STATUS,
    SYNC,
    edited,
    kill_held,
    rebuild_until_in_sync,
    release_leases,
    start_and_hold,
    terminate_held,
)
from support.writer import Writer

VIEWS = [None, "KEYS_ONLY", "NEW_IMAGE", "OLD_IMAGE", "NEW_AND_OLD_IMAGES"]


def change_some(db, note="edited"):
    db.put("orders", edited(1, note), edited(500, note))
    db.delete("orders", key(2))


def toggle_stream(db, table="orders", **specification):
    db.client.update_table(TableName=table, StreamSpecification=specification)


@pytest.mark.parametrize("view", VIEWS)
def test_a_rebuild_under_writes_loses_none(db, tool, proxy, view):
    db.create("orders", 100, stream=view)
    arn = db.describe("orders").get("LatestStreamArn")
    proxy.streams.turbulent(seed=VIEWS.index(view))
    proxy.capacity.page_items = 10
    with Writer(db, 100) as writer:
        report = tool.run(*LIVE).json
    assert report["state"] == "in_sync" and "cutover orders" in report["next"] and report["deadline"]
    tool.new_machine()
    assert tool.run(*CUTOVER).json["state"] == "done"
    db.assert_holds("orders_v2", writer.items)
    assert db.stream("orders") == db.stream("orders_v2") == view and not proxy.item_writes("orders")
    if view:
        assert db.describe("orders")["LatestStreamArn"] == arn and not proxy.mutations("orders")


def test_a_scanned_item_does_not_overwrite_a_newer_change_or_revive_a_deleted_one(aws):
    def has_read_the_last_change():
        replies = [call.reply for call in aws.proxy.select("GetRecords", "orders") if call.reply]
        return any(b"order#00019" in reply.body for reply in replies)

    aws.db.create("orders", 20)
    run, hold = start_and_hold(aws, (*LIVE, "--verify", "none"), nth=1, table="orders_v2")
    aws.db.put("orders", *map(edited, range(10)))
    for number in range(10, 20):
        aws.db.delete("orders", key(number))
    wait_until(has_read_the_last_change)
    saves = len(aws.proxy.item_writes("add-gsi-state"))
    wait_until(
        lambda: len(aws.proxy.item_writes("add-gsi-state")) > saves, "its chance to overtake the batch"
    )
    aws.proxy.clear()
    hold.release()
    run.wait()
    aws.tool.run(*SYNC)
    aws.db.assert_holds("orders_v2", map(edited, range(10)))


def test_an_unanswered_write_that_lands_late_is_put_right(aws):
    def land_later(call, forward):
        late.append(lambda: forward(call))
        return faults.drop_before(call, forward)

    late = []
    rebuild_until_in_sync(aws)
    follower = aws.tool.start(*SYNC, "--follow")
    aws.proxy.on(ITEM_WRITES, land_later, table="orders_v2", times=2)
    for note in ("first", "second"):
        aws.db.put("orders", edited(1, note))
        wait_until(lambda note=note: aws.db.get("orders_v2", key(1)) == edited(1, note))
    late[0]()
    aws.tool.run(*CUTOVER)
    follower.wait()
    aws.db.assert_same("orders", "orders_v2")


def test_so_is_one_that_lands_after_the_run_has_started_again(fenced, db, tool, proxy):
    def land_later(call, forward):
        late.append(lambda: forward(call))
        return faults.drop_before(call, forward)

    late = []
    rebuild_until_in_sync(fenced, 5)
    follower = tool.start(*SYNC, "--follow", env=AS_AWS)
    wait_until(lambda: "keep in sync" in follower.err)
    proxy.on(ITEM_WRITES, land_later, table="orders_v2", times=1)
    for note in ("first", "second"):
        db.put("orders", edited(1, note))
        wait_until(lambda note=note: db.get("orders_v2", key(1)) == edited(1, note))
    proxy.clock.advance(60)
    wait_until(lambda: "has not been seen" in follower.err)
    time.sleep(5)  # long enough to read the key again too soon
    late[0]()
    assert db.get("orders_v2", key(1)) == edited(1, "first")
    wait_until(lambda: db.get("orders_v2", key(1)) == edited(1, "second"))


def test_sync_reads_through_generations_of_shards_without_scanning(aws):
    rebuild_until_in_sync(aws)
    aws.proxy.streams.turbulent(seed=1)
    writer = Writer(aws.db, 40)
    for _ in range(6):
        for _ in range(15):
            writer.write()
        aws.proxy.streams.split("orders")
    aws.proxy.calls.clear()
    assert aws.tool.run(*SYNC).json["sync"]["changes"] > 0
    aws.db.assert_holds("orders_v2", writer.items)
    assert not aws.proxy.count("Scan")


def test_sync_starts_where_the_last_one_ended(aws):
    rebuild_until_in_sync(aws)
    change_some(aws.db)
    aws.tool.run(*SYNC)
    aws.proxy.calls.clear()
    aws.tool.run(*SYNC)
    assert not aws.proxy.item_writes("orders_v2") and aws.tool.run(*STATUS).json["state"] == "in_sync"


def test_a_follower_outlives_splits_and_expired_iterators(aws):
    rebuild_until_in_sync(aws)
    follower = aws.tool.start(*SYNC, "--follow")
    for upset in (aws.proxy.streams.expire_iterators, lambda: aws.proxy.streams.split("orders")) * 2:
        upset()
        change_some(aws.db, note := str(aws.proxy.count()))
        wait_until(
            lambda note=note: aws.db.get("orders_v2", key(500)) == edited(500, note) or not follower.running
        )
    follower.signal(signal.SIGINT)
    follower.wait(130)
    aws.tool.run(*SYNC)
    aws.db.assert_same("orders", "orders_v2")


def test_an_idle_follower_is_frugal_with_someone_elses_stream(aws):
    rebuild_until_in_sync(aws, stream="KEYS_ONLY")
    aws.proxy.calls.clear()
    run = aws.tool.run(*SYNC, "--follow", "--time-limit", "6s", code=(0, 75))
    assert aws.proxy.count("GetRecords", "orders") <= 10 + 2 * run.seconds


def trim(world):
    change_some(world.db)
    world.proxy.streams.trim("orders")


def trim_whole_shards(world):
    world.proxy.streams.split("orders")
    change_some(world.db)
    world.proxy.streams.split("orders")
    world.proxy.streams.trim("orders")


def replace_stream(world):
    toggle_stream(world.db, StreamEnabled=False)
    change_some(world.db)
    toggle_stream(world.db, StreamEnabled=True, StreamViewType="NEW_IMAGE")


def turn_stream_off(world):
    toggle_stream(world.db, StreamEnabled=False)
    change_some(world.db)


@pytest.mark.parametrize("gap", [trim, trim_whole_shards, replace_stream, turn_stream_off])
@pytest.mark.parametrize("command", [SYNC, CUTOVER], ids=["sync", "cutover"])
def test_a_gap_is_closed_by_comparison(aws, gap, command):
    rebuild_until_in_sync(aws)
    gap(aws)
    aws.tool.run(*command)
    aws.db.assert_same("orders", "orders_v2")
    if gap is replace_stream:
        assert aws.db.stream("orders") == "NEW_IMAGE", "that stream is someone else's"


def test_a_follower_lets_the_owner_replace_its_stream(aws):
    rebuild_until_in_sync(aws, stream="KEYS_ONLY")
    follower = aws.tool.start(*SYNC, "--follow")
    wait_until(lambda: "keep in sync ..." in follower.err or not follower.running)
    toggle_stream(aws.db, StreamEnabled=False)
    wait_until(lambda: "waiting for them" in follower.err or not follower.running)
    aws.proxy.clock.advance(3600)
    looks = aws.proxy.count("DescribeTable", "orders")
    wait_until(lambda: aws.proxy.count("DescribeTable", "orders") > looks + 1 or not follower.running)
    change_some(aws.db)
    toggle_stream(aws.db, StreamEnabled=True, StreamViewType="NEW_IMAGE")
    wait_until(lambda: aws.db.get("orders_v2", key(500)) or not follower.running)
    assert follower.running and not aws.proxy.mutations("orders")


def test_so_does_a_run_after_one_that_was_killed_as_soon_as_it_had_found_that_stream(aws):
    aws.db.create("orders", 10, stream="KEYS_ONLY")
    aws.db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    kill_held(aws, *start_and_hold(aws, LIVE, "PutResourcePolicy", nth=1, table="orders_v2"))
    toggle_stream(aws.db, StreamEnabled=False)
    run = aws.tool.start(*LIVE)
    wait_until(lambda: "waiting for them" in run.err or not run.running)
    toggle_stream(aws.db, StreamEnabled=True, StreamViewType="NEW_IMAGE")
    run.wait()
    assert not aws.proxy.mutations("orders")


@pytest.mark.parametrize("reverts", [False, True], ids=["apply", "revert"])
def test_so_does_a_run_that_saw_that_stream_only_before_it_began(aws, reverts):
    def turn_off_first(call, forward):
        toggle_stream(aws.db, table, StreamEnabled=False)
        return forward(call)

    aws.db.create("orders", 10, stream="KEYS_ONLY")
    command, table = (("revert", "orders", "--yes"), "orders_v2") if reverts else (LIVE, "orders")
    if reverts:
        aws.tool.run(*LIVE)
        aws.tool.run(*CUTOVER)
    changes = aws.proxy.count("UpdateTable", table)
    aws.proxy.on("UpdateItem", turn_off_first, table="add-gsi-state", times=1)
    run = aws.tool.start(*command)
    wait_until(lambda: "waiting for them" in run.err or not run.running)
    assert aws.proxy.count("UpdateTable", table) == changes
    toggle_stream(aws.db, table, StreamEnabled=True, StreamViewType="NEW_AND_OLD_IMAGES")
    run.wait()
    aws.tool.run("abort", table, "--yes")
    assert aws.db.stream(table) == "NEW_AND_OLD_IMAGES"


@pytest.mark.parametrize("view", ["KEYS_ONLY", "NEW_AND_OLD_IMAGES"])
def test_so_does_a_run_that_begins_when_that_stream_is_off_already(aws, view):
    aws.db.create("orders", 10, stream=view)
    toggle_stream(aws.db, StreamEnabled=False)
    run = aws.tool.start(*LIVE)
    wait_until(lambda: "waiting for them" in run.err or not run.running)
    run.kill()
    release_leases(aws)
    assert not aws.proxy.mutations("orders")
    toggle_stream(aws.db, StreamEnabled=True, StreamViewType="NEW_AND_OLD_IMAGES")
    aws.tool.run(*LIVE)
    aws.tool.run(*ABORT)
    assert aws.db.stream("orders") == "NEW_AND_OLD_IMAGES"


def test_a_new_key_goes_no_further_once_the_owners_stream_lacks_old_images(aws):
    rebuild_until_in_sync(aws, 5, REKEY, stream="NEW_AND_OLD_IMAGES")
    toggle_stream(aws.db, StreamEnabled=False)
    toggle_stream(aws.db, StreamEnabled=True, StreamViewType="NEW_IMAGE")
    for command in (SYNC, SYNC, CUTOVER):
        assert "no old images" in aws.tool.run(*command, code=4).err


def test_nobody_is_awaited_for_the_stream_of_an_aborted_rebuild(aws):
    rebuild_until_in_sync(aws, 5)
    aws.tool.run(*ABORT)
    assert "waiting for them" not in aws.tool.run(*LIVE).err


def test_a_stream_that_the_owner_turns_on_as_ours_goes_off_stays_on(aws):
    def lose_reply_and_turn_on(call, forward):
        forward(call)
        toggle_stream(aws.db, StreamEnabled=True, StreamViewType="OLD_IMAGE")
        return faults.error("ResourceInUseException")(call, forward)

    rebuild_until_in_sync(aws, 5)
    aws.proxy.on("UpdateTable", lose_reply_and_turn_on, table="orders", times=1)
    aws.tool.run(*ABORT)
    assert aws.db.stream("orders") == "OLD_IMAGE"


@pytest.mark.parametrize("fence", [True, False], ids=["fenced", "unfenced"])
def test_a_gap_while_the_copy_was_stopped(aws, fence):
    aws.proxy.policies.enforced = fence
    aws.db.create("orders", 100)
    run, hold = start_and_hold(aws, LIVE, table="orders_v2")
    terminate_held(run, hold)
    aws.db.put("orders", *map(edited, range(50)))
    for number in range(50, 100):
        aws.db.delete("orders", key(number))
    aws.proxy.streams.trim("orders")
    if not fence:  # nothing shows whose the items in the target are
        copied = aws.db.items("orders_v2")
        assert "--overwrite" in aws.tool.run(*LIVE, code=4).err
        after = aws.db.items("orders_v2")
        assert copied and all(item in after for item in copied)
    aws.tool.run(*LIVE, *(() if fence else ("--overwrite",)))
    aws.db.assert_holds("orders_v2", map(edited, range(50)))


def test_a_live_item_that_the_target_refuses_is_named_until_it_is_mended(aws):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", order(700, created={"S": "yesterday"}), edited(1))
    assert "order#00700" in aws.tool.run(*SYNC, code=3).out
    assert aws.db.get("orders_v2", key(1)) == edited(1)
    assert "order#00700" in aws.tool.run(*CUTOVER, code=(3, 4)).out
    aws.db.put("orders", order(700))
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")


def test_a_stale_description_does_not_lose_the_watch(aws):
    def is_early(call):
        first.append(time.monotonic())
        return first[-1] - first[0] < 0.3

    first = []
    rebuild_until_in_sync(aws)
    stale = faults.describe_as(StreamSpecification={"StreamEnabled": False})
    aws.proxy.on("DescribeTable", stale, table="orders_v2", when=is_early)
    aws.tool.run(*CUTOVER)
    assert not aws.db.stream("orders_v2")


def between_two_watches(world, action):
    """Opens a gap in the source's stream, so that the next run closes the watch and opens another."""

    def turns_on(call):
        return call.json.get("StreamSpecification", {}).get("StreamEnabled")

    change_some(world.db)
    trim(world)
    fault = faults.before(lambda call: action(world.db))
    return world.proxy.on("UpdateTable", fault, table="orders_v2", when=turns_on, nth=1)


UNSEEN_WRITES = {
    "insert": lambda db: db.put("orders_v2", order(900)),
    "update": lambda db: db.put("orders_v2", edited(20, "theirs")),
    "update of a stale item": lambda db: db.put("orders_v2", edited(1, "theirs")),
    "delete": lambda db: db.delete("orders_v2", key(20)),
}


@pytest.mark.parametrize("write", UNSEEN_WRITES)
@pytest.mark.parametrize("command", [SYNC, CUTOVER], ids=["sync", "cutover"])
def test_a_write_between_two_watches_stops_the_repair(aws, command, write):
    rebuild_until_in_sync(aws)
    rule = between_two_watches(aws, UNSEEN_WRITES[write])
    aws.proxy.calls.clear()
    assert "--overwrite" in aws.tool.run(*command, code=4).err
    assert rule.fired and not aws.proxy.item_writes("orders_v2")
    aws.tool.run(*command, "--overwrite")
    aws.db.assert_same("orders", "orders_v2")


def test_a_gap_does_not_use_up_overwrite(aws):
    rebuild_until_in_sync(aws)
    aws.db.put("orders_v2", order(900))
    aws.tool.run(*SYNC, code=4)
    aws.proxy.calls.clear()
    trimmed = faults.error("TrimmedDataAccessException")
    rule = aws.proxy.on(
        "GetRecords", trimmed, table="orders", times=1, when=lambda call: aws.proxy.count("Scan")
    )
    aws.proxy.on("BatchGetItem", faults.before(lambda call: wait_until(lambda: rule.fired)))
    aws.tool.run(*SYNC, "--overwrite")
    assert rule.fired
    aws.db.assert_same("orders", "orders_v2")


def test_expiry_between_two_watches_does_not(aws):
    soon, later = ({"N": str(int(time.time()) + seconds)} for seconds in (600, 86400))
    aws.db.create("orders", [*map(order, range(40)), order(41, expires=soon), order(42, expires=later)])
    aws.tool.run(*LIVE)
    for table in ("orders", "orders_v2"):
        aws.db.enable_ttl(table)

    def expire(db):
        aws.proxy.clock.advance(700)
        db.delete("orders_v2", key(41))

    rule = between_two_watches(aws, expire)
    aws.tool.run(*SYNC)
    assert rule.fired and aws.db.get("orders_v2", key(1)) == edited(1)


def test_a_write_between_two_watches_is_not_lost_by_a_later_abort(aws):
    rebuild_until_in_sync(aws)
    rule = between_two_watches(aws, UNSEEN_WRITES["insert"])
    kill_held(aws, *start_and_hold(aws, SYNC, "Scan", nth=1, when=lambda call: rule.fired))
    assert "order#00900" in aws.tool.run(*ABORT, code=4).out
    assert aws.db.get("orders_v2", key(900))


def test_a_stale_description_does_not_leave_our_stream_on(aws):
    def stale(reply):
        del reply["Table"]["StreamSpecification"]

    rebuild_until_in_sync(aws)
    aws.proxy.calls.clear()
    rule = aws.proxy.on(
        "DescribeTable",
        faults.edit(stale),
        table="orders",
        nth=1,
        when=lambda call: aws.proxy.count("DeleteTable"),
    )
    aws.tool.run(*ABORT)
    assert rule.fired and not aws.db.stream("orders")
