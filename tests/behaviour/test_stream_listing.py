"""No shard and no record is lost, however late, slow or empty the stream's answers are."""

import collections
import hashlib
import itertools

import pytest
from support import BATCH_WRITES, faults, key, order, wait_until
from support.scenes import CUTOVER, LIVE, SYNC, edited, rebuild_until_in_sync, start_and_hold, terminate_held

SCATTERED = [{**edited(0), "pk": {"S": hashlib.sha256(bytes([n])).hexdigest()}} for n in range(30)]


def source_stream(world):
    return world.proxy.streams.latest["us-east-1", "orders"]


def hide(world, shard, until=lambda description: False):
    """Leaves the shard out of listings, whose pages stay full."""

    def fault(call, forward):
        stream = source_stream(world)
        with world.proxy.model_lock:
            reply = forward(call)
            if until(reply.json["StreamDescription"]):
                return reply
            shards = stream.shards
            stream.shards = {name: each for name, each in shards.items() if each is not shard}
            try:
                return forward(call)
            finally:
                stream.shards = shards

    world.proxy.on("DescribeStream", fault, table="orders")


def is_off(description):
    return description["StreamStatus"] == "DISABLED"


def edit_all(world):
    world.db.put("orders", *map(edited, range(40)), *SCATTERED)


@pytest.fixture
def sibling(aws):
    """A rebuild in sync, and an open shard that comes before the last page of the listing."""
    rebuild_until_in_sync(aws)
    aws.proxy.streams.shards_per_page = 2
    aws.proxy.streams.split("orders")
    aws.proxy.streams.split("orders")
    return source_stream(aws).open_shards[0]


@pytest.mark.parametrize("shown", ["in the next run", "once it is off"])
def test_a_shard_that_is_listed_late_is_read(aws, sibling, shown):
    hide(aws, sibling, until=is_off)
    aws.tool.run(*SYNC)
    edit_all(aws)
    if shown == "in the next run":
        aws.proxy.clear()
    aws.proxy.calls.clear()
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")
    assert sibling.records and not aws.proxy.count("Scan")


def test_a_follower_finds_a_shard_that_was_listed_late(aws, sibling):
    hide(aws, sibling)
    aws.tool.run(*SYNC)
    follower = aws.tool.start(*SYNC, "--follow")
    polls = aws.proxy.count("GetRecords", "orders")
    wait_until(lambda: aws.proxy.count("GetRecords", "orders") > polls + 60)
    aws.proxy.clear()
    edit_all(aws)
    wait_until(lambda: sum("note" in item for item in aws.db.items("orders_v2")) == 70)
    assert follower.running and sibling.records


def test_a_parent_that_is_listed_late_is_waited_for(aws, sibling):
    edit_all(aws)
    aws.proxy.streams.split("orders")
    listings = itertools.count()
    hide(aws, sibling, until=lambda description: next(listings) > 25)
    aws.proxy.calls.clear()
    aws.tool.run(*SYNC)
    aws.db.assert_same("orders", "orders_v2")
    assert sibling.records and not aws.proxy.count("Scan")


def test_a_parent_that_is_never_listed_is_a_gap(aws, sibling):
    edit_all(aws)
    aws.proxy.streams.split("orders")
    hide(aws, sibling)
    assert "missing from its listing" in aws.tool.run(*SYNC).err
    aws.db.assert_same("orders", "orders_v2")


def test_a_shard_that_drops_out_of_a_listing_is_not_read_again(aws, sibling):
    edit_all(aws)
    aws.proxy.streams.split("orders")
    aws.tool.run(*SYNC)
    hide(aws, sibling)
    aws.tool.run(*SYNC)
    aws.proxy.clear()
    assert aws.tool.run(*CUTOVER).json["sync"]["changes"] == 0


def test_a_latest_iterator_that_misses_the_next_write(aws):
    def remember(call, forward):
        reply = forward(call)
        iterator = reply.json.get("ShardIterator") or reply.json.get("NextShardIterator")
        return reply.edited(lambda page: page.update({member(call): f"{iterator}|latest"}))

    def member(call):
        return "ShardIterator" if call.op == "GetShardIterator" else "NextShardIterator"

    def lose_first_record(call, forward):
        reply = forward(
            call.but({**call.json, "ShardIterator": call.json["ShardIterator"].removesuffix("|latest")})
        )
        if not reply.json["Records"]:
            return remember(call, lambda call: reply)
        return reply.edited(lambda page: page["Records"].pop(0))

    aws.db.create("orders", 40, stream="KEYS_ONLY")
    aws.proxy.on("GetShardIterator", remember, when=lambda call: call.json["ShardIteratorType"] == "LATEST")
    aws.proxy.on(
        "GetRecords", lose_first_record, when=lambda call: call.json["ShardIterator"].endswith("|latest")
    )
    aws.proxy.on(BATCH_WRITES, faults.before(lambda call: edit_all(aws)), table="orders_v2", nth=1)
    aws.proxy.on("PutItem", faults.before(lambda call: edit_all(aws)), table="orders_v2", nth=1)
    aws.tool.run(*LIVE, "--verify", "none")
    aws.tool.run(*SYNC)
    aws.db.assert_holds("orders_v2", [*map(edited, range(40)), *SCATTERED])


def test_a_quiet_streams_history_is_not_replayed(aws):
    rebuild_until_in_sync(aws, stream="KEYS_ONLY")
    aws.tool.run(*SYNC)
    assert not aws.proxy.count("BatchGetItem")


def test_old_records_behind_empty_pages_are_not_taken_for_news(aws):
    def cold(call, forward):
        return faults.answer({"Records": [], "NextShardIterator": call.json["ShardIterator"]})(call, forward)

    as_aws = {"ADD_GSI_SERVICE": "aws"}
    aws.db.create("orders", 40, stream="KEYS_ONLY")
    aws.proxy.clock.advance(600)
    rule = aws.proxy.on("GetRecords", cold, table="orders", times=8)
    reports = [aws.tool.run(*command, env=as_aws).json for command in ((*LIVE, "--no-fence"), SYNC)]
    assert rule.fired == 8 and [report["sync"]["changes"] for report in reports] == [0, 0]


def test_a_stream_that_is_slow_to_close_is_waited_for(aws):
    def still_disabling(page):
        if is_off(page["StreamDescription"]) and next(listings) < 52:  # which takes over 20 seconds
            page["StreamDescription"]["StreamStatus"] = "DISABLING"

    listings = itertools.count()
    rebuild_until_in_sync(aws)
    aws.proxy.on("DescribeStream", faults.edit(still_disabling), table="orders")
    aws.proxy.calls.clear()
    aws.tool.run(*CUTOVER)
    assert not aws.proxy.count("Scan")


def test_hundreds_of_empty_pages_hide_nothing_from_the_last_sweep(aws):
    def cold(call, forward):
        shard = call.json["ShardIterator"].split("|")[1]
        pages[shard] += 1
        if pages[shard] > 300:
            return forward(call)
        return faults.answer({"Records": [], "NextShardIterator": call.json["ShardIterator"]})(call, forward)

    pages = collections.Counter()
    rebuild_until_in_sync(aws)
    aws.db.delete("orders", key(3))
    aws.db.put("orders", order(500))
    aws.proxy.clock.advance(60)
    aws.proxy.on("GetRecords", cold, table="orders")
    aws.proxy.calls.clear()
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")
    assert not aws.proxy.count("Scan")


def test_a_busy_shard_does_not_keep_a_quiet_one_from_being_entered(aws):
    """More changes come before the first position than a round of this run has room for."""

    def of_busy_shard(call):
        return call.json["ShardIterator"].split("|")[1] == busy.id

    def with_news(page):
        news = [{"Keys": key(n), "SequenceNumber": "1" * 21} for n in range(100)]
        page["Records"] = [{"eventName": "MODIFY", "dynamodb": change} for change in news]

    aws.db.create("orders", 10, stream="KEYS_ONLY")
    aws.proxy.streams.split("orders")
    busy = source_stream(aws).open_shards[0]
    aws.proxy.on("GetRecords", faults.edit(with_news), table="orders", when=of_busy_shard, nth=1)
    run, hold = start_and_hold(aws, (*LIVE, "--max-rcu", "5", "--time-limit", "20s"), BATCH_WRITES, nth=1)
    terminate_held(run, hold)


def test_a_time_limit_that_the_first_listing_cannot_fit_is_named(aws):
    def endless(page):
        description = page["StreamDescription"]
        description.update(Shards=[], LastEvaluatedShardId=source_stream(aws).open_shards[0].id)

    aws.db.create("orders", 10, stream="KEYS_ONLY")
    aws.proxy.on("DescribeStream", faults.edit(endless), table="orders")
    runs = (aws.tool.start(*LIVE, "--time-limit", "3s").wait(code=None) for _ in range(5))
    failed = next(run for run in runs if run.code != 75)
    assert failed.code == 1 and "too short to list the shards" in failed.out
