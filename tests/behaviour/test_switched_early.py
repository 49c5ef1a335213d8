"""People switch their application to the new table before they run cutover. Its writes must survive."""

import time

import pytest
from support import BATCH_WRITES, ITEM_WRITES, faults, key, order, wait_until
from support.scenes import (
    ABORT,
    CUTOVER,
    LIVE,
    REKEY,
    REPAIR,
    SYNC,
    edited,
    finding,
    kill_held,
    rebuild_until_in_sync,
    start_and_hold,
)

COMMANDS = {"apply": LIVE, "repair": REPAIR, "cutover": CUTOVER, "abort": ABORT}


def switch(db):
    """A last write to the old table, then newer ones to the new. Returns what the new one must keep."""
    db.put("orders", edited(1, "old"), edited(2, "old"))
    db.put("orders_v2", edited(1, "new"), order(900))
    db.delete("orders_v2", key(2))
    return db.items("orders_v2")


@pytest.mark.parametrize(
    "steps",
    [
        "switch apply repair cutover abort",
        "switch repair apply abort cutover",
        "switch cutover abort repair apply",
        "switch abort cutover apply repair",
        "repair apply switch abort cutover",
        "cutover switch repair apply abort",
        "cutover abort repair switch apply",
    ],
)
def test_in_any_order(aws, steps):
    """The simulator's operator tries the other orders."""
    rebuild_until_in_sync(aws, 5)
    kept, done, noticed = None, False, False
    for step in steps.split():
        if step == "switch":
            kept = switch(aws.db)
        elif step == "abort" and done:
            aws.tool.run(*ABORT, code=4)
        else:
            harmless = not kept or (
                step == "apply" and (done or not noticed)
            )  # apply then only reads the state
            aws.tool.run(*COMMANDS[step], code=0 if harmless else 4)
            done |= step == "cutover" and harmless
            noticed |= not harmless
        aws.db.assert_holds("orders_v2", kept or map(order, range(5)))


@pytest.mark.parametrize(
    "write",
    [
        lambda db: db.put("orders_v2", order(900)),
        lambda db: db.put("orders_v2", edited(9)),
        lambda db: db.delete("orders_v2", key(9)),
        lambda db: db.put("orders_v2", order(1)),
    ],
    ids=["insert", "update", "delete", "undoing the tool's write"],
)
def test_any_one_write_is_told_from_the_tools_own(aws, write):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", edited(1))
    aws.tool.run(*SYNC)
    write(aws.db)
    kept = aws.db.items("orders_v2")
    aws.tool.new_machine()
    for command in (SYNC, SYNC, CUTOVER, ABORT):
        assert "order#00" in aws.tool.run(*command, code=4).out
    aws.db.assert_holds("orders_v2", kept)


def test_keep_target_finishes_without_a_write_and_names_what_it_left(aws):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", edited(30))
    kept = switch(aws.db)
    assert "--keep-target" in aws.tool.run(*CUTOVER, code=4).out
    run = aws.tool.run(*CUTOVER, "--keep-target")
    assert run.json["state"] == "done" and "order#00030" in run.out
    aws.db.assert_holds("orders_v2", kept)
    assert aws.db.stream("orders") is aws.db.stream("orders_v2") is None


def test_a_run_that_finds_a_kept_target_in_service_warns_that_nothing_was_proved(aws):
    rebuild_until_in_sync(aws, 5)
    switch(aws.db)
    aws.tool.run(*CUTOVER, "--keep-target")
    for command in (LIVE, CUTOVER, (*CUTOVER, "--keep-target")):
        assert "--keep-target" in finding(aws.tool.run(*command).json, "not_applied_unknown")["message"]


def test_overwrite_makes_the_target_equal_to_the_source_again(aws):
    rebuild_until_in_sync(aws)
    switch(aws.db)
    aws.tool.run(*CUTOVER, "--overwrite")
    aws.db.assert_same("orders", "orders_v2")


def test_a_follower_stops(aws):
    rebuild_until_in_sync(aws)
    follower = aws.tool.start(*SYNC, "--follow")
    aws.db.put("orders", edited(7))
    wait_until(lambda: aws.db.get("orders_v2", key(7)) == edited(7) or not follower.running)
    aws.db.put("orders_v2", edited(7, "new"))
    aws.db.put("orders", edited(7, "old"))
    assert "order#00007" in follower.wait(4).out
    assert aws.db.get("orders_v2", key(7)) == edited(7, "new")


def test_a_write_that_gets_in_just_before_the_tools_is_named(aws):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", edited(7, "old"))
    aws.proxy.on(
        ITEM_WRITES,
        faults.before(lambda call: aws.db.put("orders_v2", edited(7, "new"))),
        table="orders_v2",
        nth=1,
    )
    assert "order#00007" in aws.tool.run(*SYNC, code=4).out


@pytest.mark.parametrize("switched", [False, True])
def test_across_a_kill_the_tools_own_writes_are_still_known(aws, switched):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", edited(20))
    run, hold = start_and_hold(aws, SYNC, ITEM_WRITES, nth=1, applied=True, table="orders_v2")
    kill_held(aws, run, hold)
    aws.db.put("orders", edited(20, "again"))
    expected = switch(aws.db) if switched else aws.db.items("orders")
    aws.tool.new_machine()
    aws.tool.run(*CUTOVER, code=4 if switched else 0)
    aws.db.assert_holds("orders_v2", expected)


def trim_watch(world):
    world.proxy.streams.trim("orders_v2")


def replace_watch(world):
    for specification in ({"StreamEnabled": False}, {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}):
        world.db.client.update_table(TableName="orders_v2", StreamSpecification=specification)


def deny_watch(world):
    world.proxy.on("GetRecords", faults.denied, table="orders_v2")


@pytest.mark.parametrize("blind", [trim_watch, replace_watch, deny_watch])
def test_when_it_cannot_tell_it_destroys_nothing(aws, blind):
    rebuild_until_in_sync(aws)
    kept = switch(aws.db)
    blind(aws)
    for command in (SYNC, REPAIR, CUTOVER, ABORT):
        aws.tool.run(*command, code=(1, 4) if blind is deny_watch else 4)
    aws.db.assert_holds("orders_v2", kept)


def empty_page(call, forward):
    return faults.answer({"Records": [], "NextShardIterator": call.json["ShardIterator"]})(call, forward)


@pytest.mark.parametrize("view", [None, "OLD_IMAGE", "NEW_IMAGE", "KEYS_ONLY"])
@pytest.mark.parametrize("command", [SYNC, CUTOVER], ids=["sync", "cutover"])
def test_a_long_run_of_empty_pages_in_the_watch_revives_no_item(aws, command, view):
    rebuild_until_in_sync(aws, stream=view)
    aws.db.put("orders", edited(1))
    aws.db.delete("orders_v2", key(1))
    aws.proxy.on("GetRecords", empty_page, table="orders_v2", times=150)
    assert "order#00001" in aws.tool.run(*command, code=4).out
    assert not aws.db.get("orders_v2", key(1))


def open_and_delete(world, target_key):
    world.db.set_policy("orders_v2")
    world.db.delete("orders_v2", target_key)


@pytest.mark.parametrize("view", ["NEW_AND_OLD_IMAGES", "OLD_IMAGE"])
def test_an_update_under_a_new_key_revives_no_item(fenced, db, tool, view):
    place = {name: order(1)[name] for name in ("status", "created")}
    rebuild_until_in_sync(fenced, 5, REKEY, stream=view)
    open_and_delete(fenced, place)
    db.put("orders", edited(1))
    tool.run(*SYNC, code=4)
    assert not db.get("orders_v2", place)


@pytest.mark.parametrize("view", ["NEW_AND_OLD_IMAGES", "OLD_IMAGE"])
def test_but_an_item_that_moves_is_put_in_its_new_place(fenced, db, tool, view):
    rebuild_until_in_sync(fenced, 5, REKEY, stream=view)
    db.set_policy("orders_v2")
    db.put("orders", order(1, status={"S": "LOST"}))
    tool.run(*SYNC)
    db.assert_same("orders", "orders_v2")


def test_an_item_that_was_once_rejected_is_not_revived(fenced, db, tool):
    rebuild_until_in_sync(fenced, 5)
    db.put("orders", order(500, created={"S": "no number"}))
    tool.run(*SYNC, code=3)
    db.put("orders", order(500))
    tool.run(*SYNC)
    open_and_delete(fenced, key(500))
    db.put("orders", order(500, created={"S": "no number"}))
    tool.run(*SYNC, code=4)
    db.put("orders", edited(500))
    tool.run(*SYNC, code=4)
    assert not db.get("orders_v2", key(500))


@pytest.mark.parametrize("expired", [False, True], ids=["expires soon", "has expired"])
def test_an_update_revives_an_item_only_if_it_had_expired(fenced, db, tool, proxy, expired):
    def expiring(seconds):
        return order(1, expires={"N": str(int(time.time()) + seconds)})

    db.create("orders", [expiring(600)])
    db.enable_ttl("orders")
    tool.run(*LIVE)
    open_and_delete(fenced, key(1))
    db.put("orders", expiring(1800))
    proxy.clock.advance(700 if expired else 0)
    tool.run(*SYNC, code=0 if expired else 4)
    assert bool(db.get("orders_v2", key(1))) == expired


@pytest.mark.parametrize("command", [CUTOVER, ABORT], ids=["cutover", "abort"])
def test_a_long_run_of_empty_pages_in_the_watch_costs_no_item(aws, command):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", edited(1, "old"))
    aws.db.put("orders_v2", edited(1, "new"), order(900))
    kept = aws.db.items("orders_v2")
    aws.proxy.on("GetRecords", empty_page, table="orders_v2", times=150)
    aws.tool.run(*command, code=4)
    aws.db.assert_holds("orders_v2", kept)


def test_a_switch_during_cutover_is_not_overwritten(aws):
    kept = []
    rebuild_until_in_sync(aws)
    aws.proxy.on(
        "UpdateTable", faults.before(lambda call: kept.extend(switch(aws.db))), table="orders", nth=1
    )
    aws.tool.run(*CUTOVER, code=4)
    aws.tool.run(*CUTOVER, "--keep-target")
    aws.db.assert_holds("orders_v2", kept)


def test_a_copy_from_the_retired_table_replaces_nothing(aws):
    rebuild_until_in_sync(aws)
    aws.tool.run(*CUTOVER)
    kept = switch(aws.db)
    aws.tool.run("copy", "orders", "orders_v2", code=4)
    aws.db.assert_holds("orders_v2", kept)


def assert_nothing_is_revived(world, deleted, words):
    for number in deleted:
        world.db.delete("orders_v2", key(number))
    for command in (("copy", "orders", "orders_v2"), REPAIR):
        assert words in world.tool.run(*command, code=4).err
    assert len(world.db.items("orders_v2")) == 5 - len(deleted)


@pytest.mark.parametrize("deleted", [[2], range(5)], ids=["one", "all"])
def test_nor_does_it_revive_what_was_deleted_since(aws, deleted):
    rebuild_until_in_sync(aws, 5)
    aws.tool.run(*CUTOVER)
    assert_nothing_is_revived(aws, deleted, "was retired")
    aws.tool.run("copy", "orders", "archive", "--create")


def test_the_fence_shows_a_retired_table_whose_state_is_elsewhere(fenced):
    state = ("--state", "rebuild.json")
    rebuild_until_in_sync(fenced, 5, command=(*LIVE, *state))
    fenced.tool.run(*CUTOVER, *state)
    assert_nothing_is_revived(fenced, [2], "was retired")
    assert "fence of a retired table" in fenced.tool.run(*LIVE, "--target", "other", code=4).out
    assert "other" not in fenced.db.tables()


def test_a_source_may_be_retired_if_the_state_cannot_be_read(aws):
    rebuild_until_in_sync(aws, 5)
    aws.tool.run(*CUTOVER)
    aws.proxy.on("GetItem", faults.denied, table="add-gsi-state")
    aws.tool.run("copy", "orders", "orders_v2")
    assert_nothing_is_revived(aws, [2], "is denied")
    aws.tool.run("copy", "orders", "orders_v2", "--refill")
    aws.db.assert_same("orders", "orders_v2")


def test_a_write_behind_many_short_pages_of_the_tools_own_is_found(aws):
    rebuild_until_in_sync(aws)
    aws.proxy.streams.records_per_page = 1
    aws.db.put("orders", *map(edited, range(40)))
    theirs = faults.after(lambda call: aws.db.put("orders_v2", order(900)))
    aws.proxy.on(BATCH_WRITES, theirs, table="orders_v2", nth=2)
    assert "order#00900" in aws.tool.run(*SYNC, code=4).out
