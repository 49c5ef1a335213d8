"""A copy or a repair may put an item before the stream delivers its insert, which then excuses no delete."""

import pytest
from support import faults, key, order
from support.scenes import LIVE, REPAIR, SYNC, named_keys, rebuild_until_in_sync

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


def put_by_the_copy(world, view):
    """The record's time tells, which is known to be true only on AWS."""

    def insert(call):
        world.db.put("orders", order(500))
        world.proxy.clock.advance(8)

    world.tool.env["ADD_GSI_SERVICE"] = "aws"
    world.proxy.streams.empty_pages = 1
    world.proxy.on("CreateTable", faults.before(insert), table="orders_v2")
    rebuild_until_in_sync(world, 5, (*LIVE, "--fence-lead", "1s"), stream=view)
    assert world.db.get("orders_v2", key(500))


def open_the_target(world):
    world.db.set_policy("orders_v2")
    world.proxy.streams.empty_pages = 0


@VIEWS
@pytest.mark.parametrize("put_ahead", [put_by_a_repair, put_by_the_repair_before_last, put_by_the_copy])
def test_a_delete_from_the_open_target_is_not_undone(fenced, db, tool, put_ahead, view):
    put_ahead(fenced, view)
    open_the_target(fenced)
    db.delete("orders_v2", key(500))
    assert named_keys(tool.run(*SHORT_SYNC, code=4).json, "foreign_writes") == [key(500)]
    assert not db.get("orders_v2", key(500))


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
