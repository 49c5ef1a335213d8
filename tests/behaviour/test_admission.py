"""A command that writes is refused where a rebuild makes its tables the wrong ones."""

import pytest
from support import ITEM_WRITES, faults, index, key
from support.scenes import (
    ABORT,
    CUTOVER,
    LIVE,
    REVERT,
    STATUS,
    SWITCH,
    cut_over,
    open_tables,
    rebuild_until_in_sync,
)

OWN_STATE = ("--state", "dynamodb:jobs", "--yes")
DERIVE = ("--derive", "owner=C#{customer}")


@pytest.mark.parametrize("command", [("copy",), ("verify", "--repair", "--yes")], ids=["copy", "repair"])
def test_the_unfinished_copy_is_not_written_back(fenced, db, tool, command):
    rebuild_until_in_sync(fenced, 5)
    db.delete("orders", key(3))
    assert "wrong way round" in tool.run(*command, "orders_v2", "orders", code=4).err
    assert not db.get("orders", key(3))


def test_nor_that_of_a_move(fenced, db, tool):
    db.create("orders", 5)
    tool.run("apply", "orders", "--target-region", "eu-west-1", "--yes")
    db.delete("orders", key(3))
    tool.run("copy", "orders", "orders", "--region", "eu-west-1", "--target-region", "us-east-1", code=4)
    assert not db.get("orders", key(3))


@pytest.mark.parametrize("shard", [(), (*OWN_STATE, "--shard", "0/1")], ids=["whole", "shard"])
@pytest.mark.parametrize("state", [(), ("--state", "rebuild.json")], ids=["by its state", "by its fence"])
def test_a_copy_is_not_resumed_from_a_table_retired_meanwhile(fenced, db, tool, proxy, shard, state):
    db.create("orders", 5)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    proxy.on(ITEM_WRITES, faults.denied, when=lambda call: "add_gsi_id" not in str(call.json))
    tool.run("copy", "orders", "orders_v2", *shard, code=1)
    proxy.clear()
    tool.run(*LIVE, *state)
    tool.run(*SWITCH, *state)
    db.delete("orders_v2", key(3))
    assert "was retired" in tool.run("copy", "orders", "orders_v2", *shard, code=4).err
    assert not db.get("orders_v2", key(3))


def test_but_one_that_began_from_a_retired_table_is(fenced, db, tool, proxy):
    cut_over(fenced)
    db.create("archive")
    proxy.on(ITEM_WRITES, faults.denied, when=lambda call: "add_gsi_id" not in str(call.json))
    tool.run("copy", "orders", "archive", code=1)
    proxy.clear()
    tool.run("copy", "orders", "archive")
    db.assert_same("orders", "archive")


def test_another_state_does_not_hide_the_rebuilds_of_the_default_one(aws, tool):
    rebuild_until_in_sync(aws, 5)
    for table in ("orders", "orders_v2"):
        assert "being rebuilt" in tool.run("apply", table, *DERIVE, *OWN_STATE, code=4).err
    tool.run(*CUTOVER)
    for change in (DERIVE, ("--lsi", "other=status:S", "--target", "orders_v9")):
        assert "is retired" in tool.run("apply", "orders", *change, *OWN_STATE, code=4).err
    tool.run("apply", "orders_v2", *DERIVE, *OWN_STATE)


def test_a_retired_table_whose_state_is_elsewhere_gets_no_index(fenced, db, tool):
    rebuild_until_in_sync(fenced, 5, (*LIVE, *OWN_STATE))
    tool.run(*CUTOVER, *OWN_STATE)
    assert "retired table" in tool.run("apply", "orders", "--gsi", "late=status:S", "--yes", code=4).text
    assert not db.indexes("orders")


def test_a_table_stays_retired_when_its_successor_has_been_replaced_and_deleted(fenced, db, tool):
    cut_over(fenced)
    tool.run("apply", "orders_v2", "--lsi", "other=status:S", "--yes")
    tool.run("cutover", "orders_v2", "--yes")
    db.drop("orders_v2")
    db.delete("orders_v3", key(3))
    for command in (REVERT, ABORT):
        assert "replaced by orders_v3" in tool.run(*command, code=4).err
    assert "Make this change to orders_v3" in tool.run("apply", "orders", *DERIVE, "--yes", code=4).err
    tool.run("copy", "orders", "orders_v3", code=4)
    assert "orders_v3 has replaced orders" in tool.run(*STATUS).json["summary"]
    assert open_tables(db) == ["orders_v3"] and not db.get("orders_v3", key(3))
    db.drop("orders_v3")
    tool.run(*ABORT)
    assert open_tables(db) == ["orders"]


def test_also_if_only_the_first_rebuild_had_a_state_of_its_own(fenced, db, tool):
    rebuild_until_in_sync(fenced, 5, (*LIVE, *OWN_STATE[:2]))
    tool.run("cutover", "orders", *OWN_STATE)
    tool.run("apply", "orders_v2", "--lsi", "other=status:S", "--yes")
    tool.run("cutover", "orders_v2", "--yes")
    db.drop("orders_v2")
    assert "replaced by orders_v3" in tool.run("abort", "orders", *OWN_STATE, code=4).err


def test_or_was_a_move(fenced, db, tool):
    db.create("orders", 5)
    for command in ("apply", "cutover"):
        tool.run(command, "orders", "--target-region", "eu-west-1", "--yes")
    tool.run(*LIVE, "--region", "eu-west-1")
    tool.run(*CUTOVER, "--region", "eu-west-1")
    db.in_region("eu-west-1").drop("orders")
    assert (
        "replaced by orders_v2" in tool.run(*ABORT, "--target-region", "eu-west-1", "--overwrite", code=4).err
    )
    assert not open_tables(db)


def test_a_repeated_abort_says_that_it_changed_nothing(aws, tool):
    rebuild_until_in_sync(aws, 5)
    tool.run(*ABORT)
    assert "changed nothing" in tool.run(*ABORT).json["summary"]


@pytest.mark.parametrize(
    ("first", "second", "stream"),
    [
        (OWN_STATE[:2], ("--state", "dynamodb:other"), None),
        (OWN_STATE[:2], (), "NEW_IMAGE"),
        ((), OWN_STATE[:2], "NEW_IMAGE"),
    ],
    ids=["by its stream", "by the default state", "which forgets it"],
)
def test_an_old_abort_is_no_evidence_against_a_later_rebuild(aws, tool, first, second, stream):
    rebuild_until_in_sync(aws, 5, (*LIVE, *first), stream=stream)
    for _ in range(2):
        tool.run(*ABORT, *first)
    tool.run(*LIVE, "--target", "orders_new", *second)
    assert "Give the --state" in tool.run(*ABORT, *first, code=1).err


def test_a_rebuild_that_cannot_remove_an_old_abort_does_not_begin(aws, db, tool, proxy):
    rebuild_until_in_sync(aws, 5, stream="NEW_IMAGE")
    tool.run(*ABORT)
    proxy.on("UpdateItem", faults.denied, table="add-gsi-state")
    assert "delete its item rebuild#orders" in tool.run(*LIVE, *OWN_STATE[:2], code=4).err
    assert "orders_v2" not in db.tables()
    db.delete("add-gsi-state", {"add_gsi_id": {"S": "rebuild#orders"}})
    tool.run(*LIVE, *OWN_STATE[:2])


def test_a_revert_with_other_state_heeds_the_default_state(aws, tool):
    rebuild_until_in_sync(aws, 5, (*LIVE, *OWN_STATE[:2]), stream="NEW_IMAGE")
    tool.run(*CUTOVER, *OWN_STATE[:2])
    tool.run("apply", "orders_v2", "--lsi", "by-status=status:S", "--yes")
    assert "in the default state" in tool.run(*REVERT, *OWN_STATE[:2], code=4).err
    tool.run("abort", "orders_v2", "--yes")
    tool.run(*REVERT, *OWN_STATE[:2])
    tool.run("abort", "orders_v2", "--yes", code=1)
