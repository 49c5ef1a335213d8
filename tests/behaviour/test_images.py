"""Behind a fence, catch-up writes the stream's images. It reads only where an image cannot be trusted."""

import pytest
from support import faults, key, order
from support.scenes import CUTOVER, LIVE, SYNC, edited, rebuild_until_in_sync

BY_EMAIL = ("apply", "orders", "--key", "email:S", "--yes", "--json")


def with_email(number, email):
    return order(number, email={"S": f"e{email}"})


def reads(world):
    return world.proxy.count("BatchGetItem") + world.proxy.count("Scan")


def sync(world):
    world.proxy.calls.clear()
    return world.tool.run(*SYNC).json


@pytest.mark.parametrize(
    ("view", "more", "has_to_read"),
    [
        (None, (), False),
        ("NEW_IMAGE", (), False),
        ("KEYS_ONLY", (), True),
        ("OLD_IMAGE", (), True),
        (None, ("--no-fence",), True),
    ],
)
def test_a_change_costs_no_read_where_there_is_an_image_and_a_fence(fenced, view, more, has_to_read):
    rebuild_until_in_sync(fenced, command=(*LIVE, *more), stream=view)
    fenced.proxy.clock.advance(30)
    fenced.db.put("orders", edited(1), edited(500))
    fenced.db.delete("orders", key(2))
    sync(fenced)
    fenced.db.assert_same("orders", "orders_v2")
    assert bool(reads(fenced)) == has_to_read


def test_the_newest_image_wins_though_its_parent_shard_is_slow(fenced):
    def cold(call, forward):
        return faults.answer({"Records": [], "NextShardIterator": call.json["ShardIterator"]})(call, forward)

    rebuild_until_in_sync(fenced)
    parents = [shard.id for shard in fenced.proxy.streams.latest["us-east-1", "orders"].open_shards]
    fenced.db.put("orders", *(edited(number, "old") for number in range(40)))
    fenced.proxy.streams.split("orders")
    fenced.db.put("orders", *(edited(number, "new") for number in range(20)))
    fenced.db.delete("orders", key(30))
    rule = fenced.proxy.on(
        "GetRecords", cold, times=60, when=lambda call: call.json["ShardIterator"].split("|")[1] in parents
    )
    sync(fenced)
    fenced.db.assert_same("orders", "orders_v2")
    assert rule.fired == 60 and not reads(fenced)


def test_an_image_that_the_target_cannot_take_is_forgotten_once_corrected(fenced):
    rebuild_until_in_sync(fenced)
    fenced.db.put("orders", order(1, created={"S": "yesterday"}))
    fenced.db.put("orders", edited(1))
    assert not sync(fenced).get("findings")
    fenced.db.assert_same("orders", "orders_v2")


def test_a_new_key_is_written_without_a_read_and_only_over_its_own_item(fenced):
    rebuild_until_in_sync(fenced, [with_email(number, number) for number in range(10)], BY_EMAIL)
    fenced.db.put("orders", with_email(1, 100), with_email(50, 50))
    fenced.db.delete("orders", key(2))
    sync(fenced)
    fenced.db.assert_same("orders", "orders_v2")
    writes = fenced.proxy.item_writes("orders_v2")
    assert (
        len(writes) == 4 and all("ConditionExpression" in call.json for call in writes) and not reads(fenced)
    )

    fenced.db.put("orders", with_email(60, 3))
    assert "order#00060" in fenced.tool.run(*SYNC, code=4).out
    assert fenced.db.get("orders_v2", {"email": {"S": "e3"}}) == with_email(3, 3)


def test_a_new_key_that_passes_from_item_to_item(fenced):
    rebuild_until_in_sync(fenced, [with_email(number, number) for number in range(1, 40)], BY_EMAIL)
    fenced.proxy.streams.turbulent(seed=3)
    fenced.proxy.streams.split("orders")
    for number in range(1, 40):
        fenced.db.put("orders", with_email(number, number - 1))
    fenced.tool.run(*CUTOVER)
    fenced.db.assert_same("orders", "orders_v2")


def test_a_new_key_that_contains_the_old_one_is_written_in_batches(fenced):
    rebuild_until_in_sync(fenced, command=("apply", "orders", "--key", "sk:N,pk:S", "--yes", "--json"))
    fenced.db.put("orders", *map(edited, range(10)))
    sync(fenced)
    fenced.db.assert_same("orders", "orders_v2")
    assert {call.op for call in fenced.proxy.item_writes("orders_v2")} == {"BatchWriteItem"}


@pytest.mark.parametrize("days", [0, 1.5])
def test_a_shard_that_drops_out_of_a_listing_hours_later_does_not_undo_its_children(fenced, days):
    def without_parents(page):
        shards = page["StreamDescription"]["Shards"]
        shards[:] = [shard for shard in shards if shard["ShardId"] not in parents]

    rebuild_until_in_sync(fenced)
    parents = [shard.id for shard in fenced.proxy.streams.latest["us-east-1", "orders"].open_shards]
    fenced.db.put("orders", edited(1, "old"))
    fenced.proxy.streams.split("orders")
    fenced.db.put("orders", edited(1, "new"))
    for _ in range(2):
        sync(fenced)
        fenced.proxy.clock.advance(days * 12 * 3600)
    sync(fenced)
    fenced.proxy.clock.advance(3 * 3600)
    fenced.proxy.on("DescribeStream", faults.edit(without_parents), table="orders")
    sync(fenced)
    fenced.proxy.clear()
    fenced.tool.run(*CUTOVER)
    assert fenced.db.get("orders_v2", key(1)) == edited(1, "new")
