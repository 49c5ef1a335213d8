"""A run fails or stops, someone acts, and another run follows. That one must do no harm."""

import signal

import pytest
from support import BATCH_WRITES, ITEM_WRITES, faults, index, key, order, wait_until
from support.scaling import scale, scaling_of
from support.scenes import (
    ABORT,
    COPY,
    CUTOVER,
    LIVE,
    OFFLINE,
    REKEY,
    REPAIR,
    STATUS,
    SYNC,
    differences,
    edited,
    kill_held,
    named_keys,
    rebuild_until_in_sync,
    start_and_hold,
    terminate_held,
)
from support.writer import Writer

THEIRS = order(900)
VERIFY = ("verify", "orders", "orders_v2", "--json")
FILL = ("copy", "orders", "orders_v2", "--json")


def copy_without_verifying(world, command, items=40):
    world.db.create("orders", items)
    world.tool.run(*command, "--shard", "0/1")


def stop_while_verifying(world, command):
    """The source has been read to its end, and the target not."""
    hold = faults.Hold()
    world.proxy.on("Scan", hold, table="orders_v2")
    assert world.tool.run(*command, "--time-limit", "10s", code=75).json["state"] == "verifying"
    world.proxy.clear()
    hold.discard()


@pytest.mark.parametrize(
    ("command", "spoilt", "code"),
    [
        (LIVE, order(1, created={"S": "yesterday"}), 3),
        (REKEY, order(1, status=order(2)["status"], created=order(2)["created"]), 4),
    ],
    ids=["invalid key", "duplicate key"],
)
def test_a_resumed_comparison_does_not_forget_what_catch_up_passed_over(aws, command, spoilt, code):
    copy_without_verifying(aws, command)
    stop_while_verifying(aws, command)
    aws.db.put("orders", spoilt)
    for _ in range(2):
        assert "order#0000" in aws.tool.run(*command, code=code).out
    aws.db.put("orders", edited(1))
    aws.tool.run(*command)
    aws.db.assert_same("orders", "orders_v2")


def test_state_that_may_not_be_read_is_not_taken_for_none(aws):
    rebuild_until_in_sync(aws)
    aws.db.put("orders_v2", THEIRS)
    aws.proxy.on("GetItem", faults.denied, table="add-gsi-state")
    aws.tool.run(*REPAIR, code=4)
    for command in (ABORT, STATUS, SYNC, CUTOVER):
        assert "GetItem" in aws.tool.run(*command, code=1).out
    assert THEIRS in aws.db.items("orders_v2")


def test_a_copy_does_not_inherit_overwrite(aws):
    aws.db.create("orders", 100)
    aws.db.create("copy", [edited(number) for number in range(100)])
    aws.proxy.on(BATCH_WRITES, faults.denied)
    aws.tool.run(*COPY, "--overwrite", code=1)
    aws.proxy.clear()
    aws.tool.run(*COPY, code=4)
    aws.db.assert_holds("copy", map(edited, range(100)))


def test_a_table_that_the_last_run_made_is_ours_although_it_was_not_found_at_first(aws):
    aws.db.create("orders", 5)
    kill_held(aws, *start_and_hold(aws, LIVE, "CreateTable", nth=1, applied=True, table="orders_v2"))
    aws.proxy.on(
        "DescribeTable",
        faults.error("ResourceNotFoundException"),
        table="orders_v2",
        when=lambda call: aws.proxy.count("CreateTable", "orders_v2") < 2,
    )
    aws.tool.run(*LIVE)
    aws.tool.run(*ABORT)
    assert "orders_v2" not in aws.db.tables()


def test_a_table_made_after_a_denied_create_is_someone_elses(aws):
    aws.db.create("orders", 10)
    aws.proxy.on("CreateTable", faults.denied, table="orders_v2")
    aws.tool.run(*LIVE, code=1)
    aws.proxy.clear()
    aws.db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    aws.tool.run(*LIVE)
    aws.tool.run(*ABORT)
    assert "orders_v2" in aws.db.tables()


def test_abort_after_a_failed_set_up_keeps_a_table_that_was_filled_since(aws):
    aws.db.create("orders", 10, stream="NEW_IMAGE")
    aws.proxy.on(
        "DescribeStream", faults.denied, when=lambda call: aws.proxy.count("CreateTable", "orders_v2")
    )
    assert aws.tool.run(*LIVE, code=1).json["state"] == "creating"
    aws.proxy.clear()
    aws.db.put("orders_v2", THEIRS)
    aws.tool.run(*ABORT)
    aws.db.assert_holds("orders_v2", [THEIRS])


def test_a_stream_turned_on_after_a_denied_request_is_someone_elses(aws):
    aws.db.create("orders", 10)
    aws.proxy.on("UpdateTable", faults.denied)
    aws.tool.run(*LIVE, code=1)
    aws.proxy.clear()
    theirs = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}  # as its own would have been
    aws.db.client.update_table(TableName="orders", StreamSpecification=theirs)
    aws.tool.run(*ABORT)
    assert aws.db.stream("orders") == "NEW_AND_OLD_IMAGES"


@pytest.mark.parametrize("command", [LIVE, OFFLINE], ids=["live", "offline"])
def test_an_item_put_in_the_target_before_any_watch_survives(aws, command):
    copy_without_verifying(aws, command)
    aws.db.put("orders_v2", THEIRS)
    for each, code in ((ABORT, 4), (command, (3, 4)), (command, 4), (ABORT, 4)):
        assert "order#00900" in aws.tool.run(*each, code=code).out
    assert THEIRS in aws.db.items("orders_v2")
    aws.tool.run(*command, "--overwrite")
    aws.db.assert_same("orders", "orders_v2")


def lose_the_stream(world):
    world.db.put("orders", edited(5))
    world.proxy.streams.trim("orders")


def reject_an_item(world):
    world.db.put("orders", order(700, created={"S": "yesterday"}))
    world.tool.run(*LIVE, code=3)
    world.db.put("orders", order(700))


@pytest.mark.parametrize(
    "mishap", [lambda world: None, lose_the_stream, reject_an_item], ids=["none", "gap", "rejection"]
)
def test_a_resumed_rebuild_keeps_a_strangers_items_also_under_the_sources_keys(aws, mishap):
    copy_without_verifying(aws, LIVE)
    mishap(aws)
    aws.db.put("orders_v2", THEIRS, edited(1, "theirs"))
    assert "--overwrite" in aws.tool.run(*LIVE, code=4).err
    assert all(item in aws.db.items("orders_v2") for item in (THEIRS, edited(1, "theirs")))


def test_an_insert_explains_only_its_own_image(aws, db, tool):
    db.create("orders", 5, stream="NEW_IMAGE")
    tool.run(*LIVE, "--shard", "0/1")
    db.put("orders", order(900))
    db.put("orders_v2", edited(900, "theirs"))
    tool.run(*LIVE, code=4)
    assert db.get("orders_v2", key(900)) == edited(900, "theirs")


@pytest.mark.parametrize("command", [ABORT, LIVE], ids=["abort", "apply"])
def test_a_target_that_is_merely_behind_is_nobody_elses(aws, command):
    copy_without_verifying(aws, LIVE)
    aws.db.delete("orders", key(3))
    aws.db.put("orders", edited(4))
    with Writer(aws.db, 40):
        aws.tool.run(*command)


def test_an_offline_rebuild_adds_an_item_that_it_has_reported_missing(aws):
    copy_without_verifying(aws, OFFLINE)
    aws.db.put("orders", order(700))
    aws.tool.run(*OFFLINE, code=3)
    aws.tool.run(*OFFLINE)
    aws.db.assert_same("orders", "orders_v2")


def test_but_replaces_and_deletes_only_with_overwrite(aws):
    copy_without_verifying(aws, OFFLINE)
    aws.db.put("orders", edited(3))
    aws.db.delete("orders", key(4))
    for code in (3, 4):
        assert "--overwrite" in aws.tool.run(*OFFLINE, code=code).err
    aws.db.assert_holds("orders_v2", map(order, range(40)))
    aws.tool.run(*OFFLINE, "--overwrite")
    aws.db.assert_same("orders", "orders_v2")


def test_a_retry_does_not_drop_the_index_that_a_failed_count_kept(aws):
    aws.db.create("orders", 20, gsis=[index("old", "status:S")])
    replace = ("apply", "orders", "--gsi", "new=customer:S", "--drop-gsi", "old", "--yes", "--json")
    run, hold = start_and_hold(aws, replace, "Scan", nth=1, when=lambda call: "IndexName" in call.json)
    terminate_held(run, hold)
    aws.proxy.clear()
    lossy = faults.edit(lambda page: page.update(Items=[], Count=0))
    aws.proxy.on(("Scan", "Query"), lossy, when=lambda call: "IndexName" in call.json)
    aws.tool.run(*replace, code=3)
    assert sorted(aws.db.indexes("orders")) == ["new", "old"]
    aws.proxy.clear()
    aws.tool.run(*replace)
    assert sorted(aws.db.indexes("orders")) == ["new"]


def test_short_runs_work_off_a_long_backlog(aws):
    rebuild_until_in_sync(aws, 5)
    aws.db.put("orders", *map(order, range(100, 900)))
    codes = []
    while 0 not in codes and len(codes) < 25:
        codes.append(
            aws.tool.run(*SYNC, "--max-rcu", "2", "--max-wcu", "2", "--time-limit", "6s", code=(0, 75)).code
        )
    assert 0 in codes
    aws.db.assert_same("orders", "orders_v2")


def test_cutover_refuses_a_busy_source_without_first_catching_up(aws):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", edited(1))
    aws.proxy.on("BatchGetItem", faults.throttled)
    with Writer(aws.db, 40):
        assert "still being written" in aws.tool.run(*CUTOVER, code=4).out


def fail_after_the_proof(world, command):
    world.proxy.on("DeleteItem", faults.denied, table="add-gsi-state")  # which frees the target's name
    assert world.tool.run(*command, code=1).json["state"] == "cutting_over"
    world.proxy.clear()


def test_a_retried_cutover_proves_again(aws):
    rebuild_until_in_sync(aws)
    fail_after_the_proof(aws, CUTOVER)
    aws.db.put("orders", order(700))
    assert "order#00700" in aws.tool.run(*CUTOVER, code=4).out
    with Writer(aws.db, 40):
        assert "still being written" in aws.tool.run(*CUTOVER, "--overwrite", code=4).err
    aws.tool.run(*CUTOVER, "--overwrite")
    aws.db.assert_same("orders", "orders_v2")


def test_so_does_a_retried_offline_rebuild(aws):
    aws.db.create("orders", 5)
    fail_after_the_proof(aws, OFFLINE)
    aws.db.put("orders", edited(1))
    assert "order#00001" in aws.tool.run(*OFFLINE, code=4).out
    aws.tool.run(*OFFLINE, "--overwrite")
    aws.db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("command", [OFFLINE, CUTOVER], ids=["apply", "cutover"])
def test_a_retry_with_verify_none_does_not_claim_the_old_proof(aws, command):
    aws.db.create("orders", 5)
    fail_after_the_proof(aws, OFFLINE)
    aws.db.put("orders", order(700))
    for report in (aws.tool.run(*command, "--verify", "none").json, aws.tool.run(*STATUS).json):
        assert "without proof" in report["summary"] and "verification" not in report


def test_a_cutover_can_be_finished_after_the_source_is_gone(aws):
    rebuild_until_in_sync(aws)
    fail_after_the_proof(aws, CUTOVER)
    aws.db.drop("orders")
    assert [each["status"] for each in aws.tool.run(*CUTOVER).json["settings"]] == ["unreadable"]
    assert aws.db.stream("orders_v2") is None


def test_the_target_can_be_kept_after_an_abort_that_stopped_short(aws):
    rebuild_until_in_sync(aws)
    aws.proxy.on("DeleteTable", faults.denied)
    aws.tool.run(*ABORT, code=1)
    aws.proxy.clear()
    aws.db.put("orders_v2", THEIRS)
    aws.tool.run(*ABORT, code=4)
    assert aws.tool.run(*CUTOVER, "--keep-target").json["state"] == "done"
    assert THEIRS in aws.db.items("orders_v2")


def test_a_deleted_target_is_not_in_sync(aws):
    rebuild_until_in_sync(aws)
    aws.db.drop("orders_v2")
    aws.tool.run(*LIVE, code=4)
    report = aws.tool.run(*STATUS).json
    assert report["state"] != "in_sync" and "abort" in report["next"]


def test_the_policy_for_a_rebuild_needs_only_a_look_at_the_source(db, tool, proxy):
    db.create("orders", 1)
    proxy.on("DescribeTable", faults.denied, table="orders_v2")
    plan = ("plan", "orders", "--lsi", "by-time=created:N")
    assert "dynamodb:CreateTable" in tool.run(*plan, "--iam-policy").out
    tool.run(*plan, code=1)


@pytest.mark.parametrize("gap", ["turned off", "expired"])
def test_a_repeated_apply_is_in_sync_only_while_the_stream_has_every_change(fenced, db, tool, proxy, gap):
    rebuild_until_in_sync(fenced, 5)
    if gap == "turned off":
        db.client.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})
    db.put("orders", order(500))
    if gap == "expired":
        proxy.clock.advance(3 * 86400)
    tool.run(*LIVE)
    db.assert_same("orders", "orders_v2")


def test_a_copy_says_that_its_target_will_expire_items(aws, db, tool):
    db.create("orders", 5)
    db.create("copy")
    db.enable_ttl("copy")
    assert [each["code"] for each in tool.run(*COPY).json["findings"]] == ["target_expires"]


def test_among_many_rejected_items_only_a_deleted_one_is_blamed_on_others(fenced, db, tool):
    rebuild_until_in_sync(fenced, 5, stream="OLD_IMAGE")  # so the target keeps its old version of item 4
    db.put("orders", *(order(number, created={"S": "no number"}) for number in range(4, 700)))
    tool.run(*SYNC, code=3)
    db.set_policy("orders_v2")
    db.delete("orders_v2", key(4))
    db.put("orders", *map(order, range(4, 700)))
    assert named_keys(tool.run(*SYNC, code=4).json, "foreign_writes") == [key(4)]


def test_a_drop_that_was_killed_leaves_no_scaling_behind(aws, db, tool):
    db.create("orders", 5, capacity=(10, 10), gsis=[index("old", "customer:S")])
    for resource in ("orders", "orders/index/old"):
        scale(db, resource)
    drop = ("apply", "orders", "--drop-gsi", "old", "--yes")
    kill_held(aws, *start_and_hold(aws, drop, "UpdateTable", nth=1, applied=True))
    tool.run("plan", *drop[1:4])
    assert scaling_of(db, "orders/index/old")
    tool.run(*drop)
    assert scaling_of(db, "orders") and not scaling_of(db, "orders/index/old")


@pytest.mark.parametrize(
    ("killed", "command", "code"),
    [(REPAIR, REPAIR, 4), (REPAIR, VERIFY, 3), (FILL, VERIFY, 3), (FILL, REPAIR, 4), (REPAIR, FILL, 0)],
    ids=["repair, repair", "repair, verify", "copy, verify", "copy, repair", "repair, copy"],
)
def test_a_comparison_waits_for_the_last_write_of_a_killed_run(aws, db, tool, proxy, killed, command, code):
    db.create("orders", 5)
    db.create("orders_v2", 4)
    run, hold = start_and_hold(aws, killed, ITEM_WRITES, nth=1)
    run.kill()
    proxy.clear()
    db.delete("orders", key(4))
    tool.env["ADD_GSI_SERVICE"] = "aws"  # where a write may land a minute late
    assert "may still land" in tool.run(*command, "--time-limit", "3s", code=75).err
    hold.release()
    wait_until(lambda: db.get("orders_v2", key(4)))
    proxy.clock.advance(91)
    assert differences(tool.run(*command, "--time-limit", "20s", code=code).json) == (0, 1, 0)


def test_verify_waits_for_the_last_write_of_a_killed_shard(aws, db, tool, proxy):
    shared = ("--state", "dynamodb:jobs")
    db.create("orders", 20)
    db.create("orders_v2")
    tool.run(*FILL, *shared, "--shard", "0/2")
    tool.env["ADD_GSI_SERVICE"] = "aws"
    assert "may still land" not in tool.run(*VERIFY, *shared, code=3).err
    del tool.env["ADD_GSI_SERVICE"]
    proxy.clock.advance(600)
    kill_held(
        aws, *start_and_hold(aws, (*FILL, *shared, "--shard", "1/2"), ITEM_WRITES, nth=1, table="orders_v2")
    )
    tool.env["ADD_GSI_SERVICE"] = "aws"
    assert "may still land" in tool.run(*VERIFY, *shared, "--time-limit", "3s", code=75).err


def test_verify_without_a_time_limit_waits_for_it_too(aws, db, tool, proxy):
    db.create("orders", 5)
    db.create("orders_v2", 4)
    kill_held(aws, *start_and_hold(aws, REPAIR, ITEM_WRITES, nth=1))
    tool.env["ADD_GSI_SERVICE"] = "aws"
    scans = proxy.count("Scan")
    run = tool.start(*VERIFY)
    wait_until(lambda: "may still land" in run.err)
    run.kill()
    assert proxy.count("Scan") == scans
    proxy.clock.advance(91)
    assert "may still land" not in tool.run(*VERIFY, code=3).err


@pytest.mark.parametrize(
    ("schema", "service"),
    [({}, "emulator"), ({"lsis": [index("by-time", "pk:S,created:N")]}, "aws")],
    ids=["another schema", "no fence"],
)
def test_abort_keeps_a_table_that_its_unanswered_request_did_not_make(
    fenced, db, tool, proxy, schema, service
):
    db.create("orders", 5, stream="NEW_IMAGE")
    run, hold = start_and_hold(fenced, LIVE, "CreateTable", nth=1, table="orders_v2")
    run.signal(signal.SIGTERM)
    run.wait(143)
    proxy.clear()
    hold.discard()
    db.create("orders_v2", **schema)
    proxy.clock.advance(61)
    if service == "aws":
        tool.env["ADD_GSI_SERVICE"] = service
    tool.run(*ABORT)
    assert "orders_v2" in db.tables()


def test_a_repair_that_failed_long_ago_counts_again_before_it_writes(aws, db, tool, proxy):
    db.create("orders", 5)
    db.create("orders_v2", 4)
    proxy.on(ITEM_WRITES, faults.denied)
    tool.run(*REPAIR, code=1)
    proxy.clear()
    proxy.clock.advance(3600)
    db.put("orders_v2", THEIRS)
    tool.run(*REPAIR, code=4)
    assert not db.get("orders_v2", key(4))
