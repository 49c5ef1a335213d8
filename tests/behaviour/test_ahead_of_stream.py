"""A copy or a repair may put an item before the stream delivers its insert, which then excuses no delete."""

import pytest
from support import ITEM_WRITES, faults, key, order, wait_until
from support.scenes import (
    LIVE,
    REKEY,
    REPAIR,
    SWITCH,
    SYNC,
    changes_policy,
    edited,
    finding,
    named_keys,
    rebuild_until_in_sync,
)

pytestmark = pytest.mark.usefixtures("fenced")

VIEWS = pytest.mark.parametrize("view", [None, "KEYS_ONLY", "OLD_IMAGE", "NEW_IMAGE"])
# The limit shortens the minute for which a difference waits for its record on AWS.
SHORT_SYNC = (*SYNC, "--time-limit", "20s")


def put_by_a_repair(world, view, command=LIVE):
    rebuild_until_in_sync(world, 5, command, stream=view)
    world.proxy.streams.empty_pages = 1
    world.db.put("orders", order(500))
    world.tool.run(*REPAIR)
    assert world.db.get("orders_v2", key(500))


def put_by_the_repair_before_last(world, view):
    put_by_a_repair(world, view)
    world.tool.run(*REPAIR)


def as_on_aws(world):
    """A record's time tells, which is known to be true only there."""
    world.tool.env["ADD_GSI_SERVICE"] = "aws"
    world.proxy.streams.empty_pages = 1


def put_by_the_copy(world, view, command=LIVE):
    as_on_aws(world)
    world.proxy.on(
        "CreateTable", faults.before(lambda call: world.db.put("orders", order(500))), table="orders_v2"
    )
    rebuild_until_in_sync(world, 5, (*command, "--fence-lead", "1s"), stream=view)
    assert len(world.db.items("orders_v2")) == 6


def put_by_a_copy_that_is_not_verified(world, view):
    put_by_the_copy(world, view, (*LIVE, "--verify", "none"))


def open_the_target(world):
    world.db.set_policy("orders_v2")
    world.proxy.streams.empty_pages = 0


@VIEWS
@pytest.mark.parametrize(
    "put_ahead",
    [put_by_a_repair, put_by_the_repair_before_last, put_by_the_copy, put_by_a_copy_that_is_not_verified],
)
def test_a_delete_from_the_open_target_is_not_undone(fenced, db, tool, put_ahead, view):
    put_ahead(fenced, view)
    open_the_target(fenced)
    db.delete("orders_v2", key(500))
    assert named_keys(tool.run(*SHORT_SYNC, code=4).json, "foreign_writes") == [key(500)]
    assert not db.get("orders_v2", key(500))


def test_nor_is_it_after_a_repair_has_put_more_than_the_state_can_list(fenced, db, tool, proxy):
    def insert(call):
        db.put("orders", *map(order, range(500, 1700)))

    as_on_aws(fenced)
    rebuild_until_in_sync(fenced, 5, (*LIVE, "--fence-lead", "1s"))
    proxy.on("Scan", faults.before(insert), table="orders", times=1)
    tool.run(*REPAIR)
    open_the_target(fenced)
    for item in db.items("orders_v2"):
        if int(item["created"]["N"]) - int(order(0)["created"]["N"]) >= 500:
            db.delete("orders_v2", {name: item[name] for name in key(0)})
    assert finding(tool.run(*SHORT_SYNC, code=4).json, "foreign_writes")["count"] == 1200


def new_key(number):
    return {name: order(number)[name] for name in ("status", "created")}


def test_nor_is_it_under_a_new_key(fenced, db, tool):
    put_by_the_copy(fenced, None, REKEY)
    open_the_target(fenced)
    db.delete("orders_v2", new_key(500))
    tool.run(*SHORT_SYNC, code=4)
    assert not db.get("orders_v2", new_key(500))


def test_another_item_may_take_the_place_of_one_that_was_put_ahead(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, 5, (*REKEY, "--no-fence"))
    proxy.streams.empty_pages = 1
    db.put("orders", order(500))
    tool.run(*REPAIR)
    proxy.streams.empty_pages = 0
    tool.run(*SYNC)
    db.put("orders", edited(500))
    db.put("orders", order(501, **new_key(500)))
    db.delete("orders", key(500))
    assert "gap" not in tool.run(*SYNC).err
    db.assert_same("orders", "orders_v2")


def test_nor_is_it_where_the_watch_does_not_show_it_yet(fenced, db, tool, proxy):
    def empty_page(call, forward):
        return faults.answer({"Records": [], "NextShardIterator": call.json["ShardIterator"]})(call, forward)

    put_by_a_repair(fenced, None, (*LIVE, "--no-fence"))
    db.delete("orders_v2", key(500))
    proxy.streams.empty_pages = 0
    proxy.on("GetRecords", empty_page, when=lambda call: "orders_v2" in call.json["ShardIterator"])
    assert named_keys(tool.run(*SYNC, code=4).json, "foreign_writes") == [key(500)]
    assert not db.get("orders_v2", key(500))


@VIEWS
@pytest.mark.parametrize("put_ahead", [put_by_a_repair, put_by_the_copy])
def test_a_later_insert_of_that_key_is_carried(fenced, db, tool, proxy, put_ahead, view):
    put_ahead(fenced, view)
    proxy.streams.empty_pages = 0
    db.delete("orders", key(500))
    tool.run(*SHORT_SYNC)
    assert not db.get("orders_v2", key(500))
    db.put("orders", order(500), order(501))
    open_the_target(fenced)
    tool.run(*SHORT_SYNC)
    db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("others", [0, 8], ids=["alone", "while other writes are in doubt"])
def test_nor_for_an_unanswered_delete_of_ours_that_can_no_longer_land(fenced, db, tool, proxy, others):
    def update_unseen(call):
        proxy.on("GetRecords", records)
        records.wait()
        db.put("orders", edited(1))

    rebuild_until_in_sync(fenced, 5)
    records, gate = faults.Hold(), tool.home / "go"
    hook = f"until [ -e {gate} ]; do sleep 0.1; done"
    run = tool.start(*SWITCH, "--hook", hook)
    wait_until(lambda: "run --hook" in run.err)
    proxy.calls.clear()
    proxy.on("BatchWriteItem", faults.drop_after, table="orders_v2", times=1)
    db.delete("orders", key(1))
    wait_until(lambda: not db.get("orders_v2", key(1)))
    db.put("orders", order(1))
    wait_until(lambda: db.get("orders_v2", key(1)))
    for number in range(100, 100 + others):
        proxy.on("BatchWriteItem", faults.drop_after, table="orders_v2", times=1)
        db.put("orders", order(number))
        wait_until(lambda number=number: db.get("orders_v2", key(number)))
    wait_until(lambda: proxy.count("BatchGetItem", "orders_v2"))
    proxy.on("PutResourcePolicy", faults.before(update_unseen), table="orders", nth=1, when=changes_policy)
    gate.touch()
    wait_until(lambda: "copy last writes" in run.err)
    db.delete("orders_v2", key(1))
    records.release()
    assert named_keys(run.wait(4).json, "foreign_writes") == [key(1)]
    assert not db.get("orders_v2", key(1))


@pytest.mark.parametrize("names", [("status", "created"), ("sk", "pk")], ids=["conditional", "keys swapped"])
def test_nor_for_an_unanswered_put_that_can_displace_no_item(fenced, db, tool, proxy, names):
    parts = ",".join(f"{name}:{next(iter(order(1)[name]))}" for name in names)
    place = {name: order(1)[name] for name in names}
    rebuild_until_in_sync(fenced, 5, ("apply", "orders", "--key", parts, "--yes", "--json"))
    follower = tool.start(*SYNC, "--follow")
    wait_until(lambda: "keep in sync" in follower.err)
    proxy.on(ITEM_WRITES, faults.drop_after, table="orders_v2", times=1)
    recheck = faults.Hold()
    proxy.on("BatchGetItem", recheck)
    db.put("orders", edited(1))
    recheck.wait(follower)
    follower.process.terminate()
    follower.wait(None)
    proxy.clear()
    recheck.discard()
    open_the_target(fenced)
    db.delete("orders_v2", place)
    tool.run(*SHORT_SYNC, code=4)
    assert not db.get("orders_v2", place)
