"""A copy that has been completed, and is run again: what the target has lost since may have been deleted."""

import pytest
from support import ITEM_WRITES, faults, index, key, order
from support.scenes import COPY, edited, kill_held, start_and_hold, terminate_held

SHARED = ("--state", "dynamodb:jobs")


@pytest.fixture(autouse=True)
def tables(aws, db):
    db.create("orders", 10)
    db.create("copy")


@pytest.mark.parametrize(
    "options", [(), ("--keep-target",), ("--verify", "none"), ("--verify", "count")], ids=str
)
def test_it_revives_nothing(db, tool, options):
    tool.run(*COPY, *options)
    tool.run(*COPY, *options)
    db.delete("copy", key(3))
    db.put("copy", order(900))
    for again in (("--dry-run",), (), ()):
        assert "add --refill" in tool.run(*COPY, *options, *again, code=4).err
    assert not db.get("copy", key(3))
    tool.run(*COPY, *options, "--refill")
    assert db.get("copy", key(3))


def test_nor_does_any_step_of_a_sharded_one(db, tool):
    steps = [("--shard", "0/2"), ("--shard", "1/2"), ()]
    for step in steps:
        tool.run(*COPY, *SHARED, *step)
    db.delete("copy", key(3))
    for step, code in zip([*steps, ("--shard", "0/1")], (0, 0, 4, 4), strict=True):
        tool.new_machine()
        tool.run(*COPY, *SHARED, *step, code=code)
    assert len(db.items("copy")) == 9


@pytest.mark.parametrize("gaining", [["orders"], ["orders", "copy"]], ids=["the source", "both"])
def test_it_adds_what_the_source_has_gained_but_no_gain_hides_a_delete(db, tool, gaining):
    tool.run(*COPY)
    db.put("orders", order(20), order(21))
    tool.run(*COPY)
    db.assert_same("orders", "copy")
    for table in gaining:
        db.put(table, order(22))
    db.delete("copy", key(20))
    tool.run(*COPY, code=4)
    assert not db.get("copy", key(20))


@pytest.mark.parametrize("deletes", [False, True])
def test_so_it_is_with_a_rejected_item_that_has_been_corrected(db, tool, deletes):
    db.create("strict", gsis=[index("by-customer", "customer:S")])
    db.put("orders", order(5, customer={"N": "1"}))
    tool.run("copy", "orders", "strict", code=3)
    db.put("orders", order(5))
    if deletes:
        db.delete("strict", key(3))
    tool.run("copy", "orders", "strict", code=4 if deletes else 0)
    assert len(db.items("strict")) == (8 if deletes else 10)


def test_a_run_that_fails_does_not_forget_it(db, tool):
    tool.run(*COPY)
    db.put("copy", edited(1))
    db.delete("copy", key(3))
    assert "--keep-target" in tool.run(*COPY, code=4).err
    assert "add --refill" in tool.run(*COPY, "--keep-target", code=4).err
    tool.run(*COPY, "--overwrite")
    db.assert_same("orders", "copy")


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "exit 3"])
def test_an_item_that_is_deleted_while_new_ones_are_added_stays_deleted(aws, db, tool, killed):
    tool.run(*COPY)
    db.put("orders", order(20))
    run, hold = start_and_hold(aws, COPY, ITEM_WRITES, nth=1)
    db.delete("copy", key(3))
    if killed:
        kill_held(aws, run, hold)
    else:
        hold.release()
        run.wait(3)
    tool.run(*COPY, code=4)
    assert not db.get("copy", key(3))


def test_a_shard_of_a_new_job_writes_only_with_refill(db, tool):
    tool.run(*COPY, *SHARED)
    for number in (3, 4):
        db.delete("copy", key(number))
        tool.run(*COPY, *SHARED, "--shard", "0/3", code=4)
        assert not db.get("copy", key(number))
        for shard in ("0/2", "1/2"):
            tool.run(*COPY, *SHARED, "--shard", shard, "--refill")
        db.assert_same("orders", "copy")
        tool.run(*COPY, *SHARED, "--refill")


def test_so_does_an_addition_that_was_stopped(aws, db, tool):
    tool.run(*COPY)
    db.put("orders", order(20))
    report = terminate_held(*start_and_hold(aws, COPY, ITEM_WRITES, nth=1, applied=True))
    assert "--refill" in report["next"]
    db.delete("copy", key(20))
    tool.run(*COPY, code=4)
    assert not db.get("copy", key(20))


def test_an_overwrite_that_was_killed_does_not_forget_it(aws, db, tool):
    tool.run(*COPY)
    db.delete("copy", key(3))
    kill_held(aws, *start_and_hold(aws, (*COPY, "--overwrite"), ITEM_WRITES, nth=1))
    tool.run(*COPY, code=4)
    assert not db.get("copy", key(3))


def test_rejected_items_can_be_corrected_one_by_one(db, tool):
    db.create("strict", gsis=[index("by-customer", "customer:S")])
    db.put("orders", *(order(number, customer={"N": "1"}) for number in (5, 6)))
    for number in (5, 6):
        tool.run("copy", "orders", "strict", code=3)
        db.put("orders", order(number))
    tool.run("copy", "orders", "strict")
    db.assert_same("orders", "strict")


def test_an_unverified_copy_that_left_an_item_out_is_remembered_too(db, tool):
    db.create("strict", gsis=[index("by-customer", "customer:S")])
    db.put("orders", order(5, customer={"N": "1"}))
    tool.run("copy", "orders", "strict", "--verify", "none", code=3)
    db.delete("strict", key(3))
    tool.run("copy", "orders", "strict", "--verify", "none", code=4)
    assert not db.get("strict", key(3))


def test_a_late_shard_with_refill_does_not_speak_for_the_others(db, tool):
    for options in (("--shard", "0/2"), ("--shard", "1/2"), (), ("--shard", "0/2", "--refill")):
        tool.run(*COPY, *SHARED, *options)
    for number in range(10):
        db.delete("copy", key(number))
    assert "every shard --refill" in tool.run(*COPY, *SHARED, "--shard", "1/2", code=4).err
    assert not db.items("copy")


def test_an_item_that_an_overwrite_could_not_put_is_added_once_corrected(db, tool):
    db.create("strict", gsis=[index("by-customer", "customer:S")])
    tool.run("copy", "orders", "strict")
    db.put("orders", order(20, customer={"N": "1"}))
    tool.run("copy", "orders", "strict", "--overwrite", code=3)
    db.put("orders", order(20))
    tool.run("copy", "orders", "strict")
    db.assert_same("orders", "strict")


def test_a_dry_run_does_not_pass_over_a_damaged_record(tool):
    tool.run(*COPY)
    (record,) = tool.home.glob(".local/state/add-gsi/*.json")
    record.write_text("{")
    assert tool.run(*COPY, "--dry-run", code=1).json["error"]["code"] == "state"


@pytest.mark.parametrize("options", [(), ("--keep-target",)], ids=str)
@pytest.mark.parametrize("deletes", [True, False], ids=["deleted there", "new in the source"])
def test_what_goes_missing_during_a_copy_is_put_later_only_if_it_is_new(db, tool, proxy, deletes, options):
    def change(call):
        if deletes:
            db.delete("copy", key(3))
        db.put("orders", order(20))

    proxy.on(
        "DescribeTimeToLive",
        faults.before(change),
        table="copy",
        when=lambda call: len(db.items("copy")) == 10,
        nth=1,
    )
    assert "--refill" in tool.run(*COPY, code=3).err
    tool.run(*COPY, *options, code=4 if deletes else 0)
    assert len(db.items("copy")) == (9 if deletes else 11)


def test_shards_whose_items_have_all_been_deleted_revive_none(db, tool):
    for shard in ("0/2", "1/2"):
        tool.run(*COPY, *SHARED, "--shard", shard)
    db.put("copy", order(900))
    for number in range(10):
        db.delete("copy", key(number))
    tool.run(*COPY, *SHARED, code=3)
    tool.run(*COPY, *SHARED, code=4)
    assert db.items("copy") == [order(900)]


def test_an_item_that_the_service_rejected_is_added_later(db, tool, proxy):
    too_large = faults.error("ValidationException", "Item size has exceeded the maximum allowed size")
    db.put("orders", edited(3))
    proxy.on(ITEM_WRITES, too_large, table="copy", when=lambda call: b"edited" in call.body)
    tool.run(*COPY, code=3)
    db.put("orders", order(3))
    tool.run(*COPY)
    db.assert_same("orders", "copy")
