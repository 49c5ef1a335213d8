"""The two ends of a live rebuild: `cutover` and `abort`."""

import pytest
from support import faults, order, wait_until
from support.scenes import (
    ABORT,
    CUTOVER,
    LIVE,
    OFFLINE,
    STATUS,
    SYNC,
    edited,
    items_scanned,
    rebuild_until_in_sync,
    start_and_hold,
    terminate_held,
)
from support.writer import Writer

OTHER_CHANGE = ("--gsi", "by-status=status:S", "--yes")


def test_a_second_proof_that_outlasts_the_time_limit_says_so(aws):
    rebuild_until_in_sync(aws, stream="KEYS_ONLY")
    aws.proxy.on("Scan", faults.denied, table="orders_v2")
    aws.tool.run(*CUTOVER, code=1)
    aws.proxy.clear()
    hold = faults.Hold()
    aws.proxy.on("Scan", hold, table="orders_v2")
    aws.tool.run(*CUTOVER, "--time-limit", "10s", code=75)
    assert hold.calls
    assert "too short to prove" in aws.tool.run(*CUTOVER, "--time-limit", "10s", code=1).err
    aws.proxy.clear()
    hold.discard()
    aws.tool.run(*CUTOVER)


def test_with_its_own_stream_cutover_scans_nothing_and_lists_what_is_left(aws):
    rebuild_until_in_sync(aws)
    assert aws.db.stream("orders") == "NEW_AND_OLD_IMAGES"
    aws.db.put("orders", edited(1))
    aws.proxy.calls.clear()
    report = aws.tool.run(*CUTOVER).json
    aws.db.assert_same("orders", "orders_v2")
    assert report["state"] == "done" and any("orders_v2" in entry for entry in report["todo"])
    assert not aws.proxy.count("Scan") and aws.db.stream("orders") is aws.db.stream("orders_v2") is None
    assert aws.tool.run(*CUTOVER).json["state"] == aws.tool.run(*STATUS).json["state"] == "done"


def test_cutover_compares_what_apply_did_not(aws):
    rebuild_until_in_sync(aws, command=(*LIVE, "--verify", "none"))
    report = aws.tool.run(*CUTOVER, "--verify", "content").json
    assert (report["verification"]["mode"], report["verification"]["target_items"]) == ("content", 40)


def test_cutover_with_verify_none_compares_nothing_and_says_so(aws):
    rebuild_until_in_sync(aws, stream="KEYS_ONLY")
    aws.proxy.calls.clear()
    assert "without proof" in aws.tool.run("cutover", "orders", "--yes", "--verify", "none").out
    assert not aws.proxy.count("Scan")


@pytest.mark.parametrize("mode", ["count", "content"])
def test_cutover_with_verify_content_takes_no_count_for_a_comparison(fenced, tool, proxy, mode):
    rebuild_until_in_sync(fenced, command=(*LIVE, "--verify", mode))
    proxy.calls.clear()
    tool.run(*CUTOVER, "--verify", "content")
    assert bool(items_scanned(proxy)) == (mode == "count")


def test_a_service_that_cannot_show_a_closed_stream_is_proved_by_comparison(new_world):
    world = new_world("bare-moto")
    rebuild_until_in_sync(world)
    world.db.put("orders", edited(1))
    assert world.tool.run(*CUTOVER).json["state"] == "done"
    world.db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("nth", [1, 2])
def test_a_stream_that_fails_while_it_is_read_to_its_end(aws, nth):
    def is_off(call):
        return aws.proxy.count("UpdateTable", "orders") == 2

    rebuild_until_in_sync(aws)
    aws.db.put("orders", edited(1))
    aws.proxy.on("DescribeStream", faults.denied, table="orders", when=is_off, nth=nth)
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")


def test_with_someone_elses_stream_cutover_does_not_trust_an_empty_page(aws):
    rebuild_until_in_sync(aws, stream="NEW_IMAGE")
    aws.db.put("orders", edited(1))
    aws.proxy.on("GetRecords", faults.edit(lambda page: page.update(Records=[])), table="orders")
    if aws.tool.run(*CUTOVER, code=(0, 3, 4)).code:
        aws.proxy.clear()
        aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("view", [None, "KEYS_ONLY"])
def test_cutover_is_refused_while_the_source_is_written_to(aws, view):
    rebuild_until_in_sync(aws, stream=view)
    with Writer(aws.db, 40) as writer:
        assert aws.tool.run(*CUTOVER, code=4).json["state"] == "in_sync"
    aws.tool.run(*CUTOVER)
    aws.db.assert_holds("orders_v2", writer.items)


def test_a_write_just_before_the_stream_goes_off_is_not_lost(aws):
    rebuild_until_in_sync(aws)
    late = faults.before(lambda call: aws.db.put("orders", edited(1)))
    aws.proxy.on("UpdateTable", late, table="orders", nth=1)
    if aws.tool.run(*CUTOVER, code=(0, 4)).code:
        aws.db.put("orders", edited(2))
        aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("command", [CUTOVER, ABORT], ids=["cutover", "abort"])
def test_a_follower_hands_over(aws, command):
    rebuild_until_in_sync(aws)
    follower = aws.tool.start(*SYNC, "--follow")
    aws.db.put("orders", edited(1))
    wait_until(lambda: edited(1) in aws.db.items("orders_v2") or not follower.running)
    aws.tool.new_machine()
    aws.tool.run(*command)
    follower.wait()


@pytest.mark.parametrize("command", ["cutover", "abort"])
def test_consent_is_needed(aws, command):
    rebuild_until_in_sync(aws)
    aws.proxy.calls.clear()
    assert "--yes" in aws.tool.run(command, "orders", code=4).text
    assert not aws.proxy.mutations("orders") and not aws.proxy.mutations("orders_v2")


def test_without_a_rebuild_nothing_happens(db, tool, proxy):
    db.create("orders", 5)
    db.create("orders_v2", 5)
    for command in (SYNC, CUTOVER, ABORT):
        assert "--state" in tool.run(*command, code=1).json["error"]["message"]
    assert not proxy.mutations()


def test_an_unfinished_copy_cannot_be_cut_over_but_can_be_aborted(aws):
    aws.db.create("orders", 100)
    run, hold = start_and_hold(aws, LIVE, table="orders_v2")
    terminate_held(run, hold)
    for options in ((), ("--keep-target",)):
        assert "apply" in aws.tool.run(*CUTOVER, *options, code=4).out
    aws.tool.run(*ABORT)
    assert "orders_v2" not in aws.db.tables() and aws.db.stream("orders") is None


@pytest.mark.parametrize("view", [None, "OLD_IMAGE"])
def test_abort_puts_things_back_and_the_rebuild_can_start_again(aws, view):
    rebuild_until_in_sync(aws, stream=view, DeletionProtectionEnabled=True)
    aws.db.put("orders", edited(1))
    aws.tool.run(*SYNC)
    aws.tool.new_machine()
    for _ in range(2):
        assert aws.tool.run(*ABORT).json["state"] == "aborted"
    assert "orders_v2" not in aws.db.tables() and aws.db.stream("orders") == view
    aws.db.assert_holds("orders", [order(0), edited(1), *map(order, range(2, 40))])
    aws.tool.run(*OFFLINE)
    aws.db.assert_same("orders", "orders_v2")


def test_abort_leaves_the_rebuild_of_a_namesake_in_another_region(db, tool, proxy):
    in_file = ("--state", "state.json")
    db.create("orders", 5)
    db.in_region("eu-west-1").create("orders", 5)
    tool.run(*LIVE, *in_file)
    proxy.calls.clear()
    assert "another table named orders" in tool.run(*ABORT, *in_file, "--region", "eu-west-1", code=4).err
    assert not proxy.mutations() and tool.run(*STATUS, *in_file).json["state"] == "in_sync"


def test_so_it_does_at_an_emulator_that_gives_out_the_same_id(aws, db, tool, proxy, new_world):
    in_file = ("--state", "state.json")
    other = new_world()
    db.create("orders", 5)
    other.db.create("orders", 5)
    alike = faults.describe_as(TableId="1", TableArn=db.describe("orders")["TableArn"])
    for world in (aws, other):
        world.proxy.on("DescribeTable", alike, table="orders")
    tool.run(*LIVE, *in_file)
    tool.run(*ABORT, *in_file, "--endpoint-url", other.proxy.url, code=4)
    assert tool.run(*STATUS, *in_file).json["state"] == "in_sync"


def test_other_changes_are_refused_during_a_rebuild_and_on_the_retired_table(aws):
    rebuild_until_in_sync(aws)
    for table in ("orders", "orders_v2"):
        aws.tool.run("apply", table, *OTHER_CHANGE, code=4)
    aws.tool.run("apply", "orders", "--lsi", "by-status=status:S", "--yes", code=4)
    aws.tool.run(*CUTOVER)
    assert "orders_v2" in aws.tool.run("apply", "orders", *OTHER_CHANGE, code=4).text
    aws.tool.run("apply", "orders_v2", *OTHER_CHANGE)
    assert not aws.db.indexes("orders") and sorted(aws.db.indexes("orders_v2")) == ["by-status", "by-time"]


def test_old_records_are_not_taken_for_new_writes(aws):
    """They come in short pages, or again when an iterator that began at the end has expired."""
    rebuild_until_in_sync(aws)
    aws.proxy.streams.records_per_page = 2
    aws.db.put("orders", *map(edited, range(40)))
    aws.proxy.clock.advance(60)
    aws.proxy.streams.split("orders")
    aws.proxy.streams.trim("orders")
    aws.db.put("orders", *(edited(number, "again") for number in range(40)))
    aws.proxy.clock.advance(60)
    run = aws.tool.start(*CUTOVER)
    wait_until(lambda: "check for writers" in run.err or not run.running)
    aws.proxy.streams.expire_iterators()
    run.wait()
    aws.db.assert_same("orders", "orders_v2")
