"""`revert`: back to the old table, with every write made since the cutover."""

import pytest
from support import faults, key, order, wait_until
from support.scenes import (
    ABORT,
    GO_BACK,
    LIVE,
    OFFLINE,
    REKEY,
    REVERT,
    STATUS,
    SWITCH,
    cut_over,
    edited,
    named_keys,
    open_tables,
    rebuild_until_in_sync,
)
from support.writer import MOVE, Writer

pytestmark = pytest.mark.usefixtures("fenced")

SWITCH_BACK = (*GO_BACK, "--switch", "true")


def change_some(db, table="orders_v2", note="since"):
    """Returns what the table then holds."""
    db.put(table, edited(1, note), edited(500, note))
    db.delete(table, key(2))
    return db.items(table)


def test_a_running_application_goes_there_and_back_days_later_without_loss(db, tool, proxy):
    db.create("orders", 40)
    with Writer(db, 40, setting=tool.home / "table") as writer:
        tool.run(*LIVE)
        tool.run(*SWITCH[:-1], MOVE)
        wait_until(lambda: writer.accepted["orders_v2"] > 10)
        proxy.clock.advance(3 * 86400)
        report = tool.run(*REVERT).json
        assert report["state"] == "in_sync" and "cutover orders_v2" in report["next"]
        assert open_tables(db) == ["orders_v2"]
        tool.run(*GO_BACK, "--switch", MOVE)
        before = writer.accepted["orders"]
        wait_until(lambda: writer.accepted["orders"] > before + 3)
    db.assert_holds("orders", writer.items)
    assert open_tables(db) == ["orders"] and not db.policy("orders")
    assert db.stream("orders") is db.stream("orders_v2") is None


def test_the_old_table_cannot_be_kept_before_it_has_caught_up(fenced, db, tool, proxy):
    cut_over(fenced)
    items = change_some(db)
    proxy.on("Scan", faults.denied, table="orders_v2")
    tool.run(*REVERT, code=1)
    proxy.clear()
    assert "the same revert command" in tool.run(*GO_BACK, "--keep-target", code=4).err
    assert open_tables(db) == ["orders_v2"]
    tool.run(*REVERT)
    tool.run(*GO_BACK, "--keep-target")
    db.assert_holds("orders", items)


def test_the_old_table_is_no_longer_retired(fenced, db, tool):
    cut_over(fenced)
    tool.run(*REVERT)
    tool.run(*SWITCH_BACK)
    add = ("--gsi", "by-status=status:S", "--yes")
    tool.run("apply", "orders", *add)
    assert "retired" in tool.run("apply", "orders_v2", *add, code=4).err


def test_a_new_rebuild_passes_over_the_tables_that_reverts_have_retired(fenced, db, tool, proxy):
    cut_over(fenced)
    tool.run(*REVERT)
    tool.run(*SWITCH_BACK)
    assert tool.run(*LIVE).json["target"] == "orders_v3"
    tool.run(*SWITCH)
    tool.run(*REVERT)
    tool.run("cutover", "orders_v3", *SWITCH_BACK[2:])
    assert open_tables(db) == ["orders"]
    plan = ("plan", "orders", "--lsi", "other=created:N", "--json")
    assert tool.run(*plan).json["target"] == "orders_v4"
    tool.run(*plan, "--target", "orders_v2", code=4)

    # The printed IAM policy names only the source and the new target.
    proxy.on("DescribeTable", faults.error("AccessDeniedException"), table="orders_v2")
    assert tool.run(*plan).json["target"] == "orders_v4"
    proxy.on("DescribeTable", faults.error("AccessDeniedException"), table="orders_v4")
    assert tool.run(*plan, code=1).json["error"]["aws_type"] == "AccessDeniedException"
    proxy.clear()
    db.drop("orders_v2")
    assert tool.run(*plan).json["target"] == "orders_v2"


def test_an_offline_rebuild_is_reverted_live(db, tool):
    db.create("orders", 5)
    tool.run(*OFFLINE)
    assert tool.run(*REVERT).json["state"] == "in_sync"
    kept = change_some(db)
    tool.run(*SWITCH_BACK)
    db.assert_holds("orders", kept)


def test_a_repeated_revert_only_catches_up(fenced, db, tool, proxy):
    cut_over(fenced)
    tool.run(*REVERT)
    kept = change_some(db)
    proxy.calls.clear()
    assert tool.run(*REVERT).json["state"] == "in_sync" and not proxy.count("Scan")
    db.assert_holds("orders", kept)


def test_under_a_new_key_items_go_back_to_their_old_one(fenced, db, tool):
    cut_over(fenced, REKEY)
    db.put("orders_v2", order(1, pk={"S": "moved"}), order(500))
    db.delete("orders_v2", {name: order(2)[name] for name in ("status", "created")})
    tool.run(*REVERT)
    db.put("orders_v2", order(3, sk={"N": "333"}))
    tool.run(*SWITCH_BACK)
    db.assert_same("orders_v2", "orders")


@pytest.mark.parametrize(
    ("misfit", "code"),
    [(order(700, pk=None), 3), (order(700, **key(3)), 4)],
    ids=["lacks the old key", "collides under it"],
)
def test_an_item_that_cannot_go_back_is_named_and_stops_the_revert_until_it_is_mended(
    fenced, db, tool, misfit, code
):
    cut_over(fenced, REKEY)
    db.put("orders_v2", misfit)
    assert misfit["created"]["N"] in tool.run(*REVERT, code=code).out
    tool.run(*SWITCH_BACK, code=4)
    assert open_tables(db) == ["orders_v2"]
    db.put("orders_v2", order(700))
    tool.run(*REVERT)
    tool.run(*SWITCH_BACK)
    db.assert_holds("orders", [*map(order, range(40)), order(700)])


@pytest.mark.parametrize("view", [None, "NEW_IMAGE"])
def test_it_asks_first_and_says_if_stream_consumers_would_see_its_writes(fenced, db, tool, proxy, view):
    cut_over(fenced, stream=view)
    change_some(db)
    proxy.calls.clear()
    assert ("stream consumers" in tool.run("revert", "orders", code=4).err) == bool(view)
    assert not proxy.mutations()


def test_without_fences_the_old_table_is_replaced_only_with_overwrite(fenced, db, tool):
    rebuild_until_in_sync(fenced, command=(*LIVE, "--no-fence"))
    tool.run(*SWITCH[:-2])
    kept = change_some(db)
    db.put("orders", order(900))
    assert key(900) in named_keys(tool.run(*REVERT, code=4).json, "foreign_writes")
    assert order(900) in db.items("orders")
    tool.run(*REVERT, "--overwrite")
    tool.run(*GO_BACK)
    db.assert_holds("orders", kept)
    assert not db.policy("orders") and not db.policy("orders_v2")


def test_a_write_that_got_past_the_retired_tables_fence_survives(fenced, db, tool):
    cut_over(fenced)
    db.set_policy("orders")
    db.put("orders", order(900))
    assert named_keys(tool.run(*REVERT, code=4).json, "foreign_writes") == [key(900)]
    assert order(900) in db.items("orders")


def test_an_aborted_revert_retires_the_old_table_again_and_can_be_repeated(fenced, db, tool):
    cut_over(fenced)
    change_some(db)
    tool.run(*REVERT)
    assert tool.run("abort", "orders_v2", "--yes", "--json").json["state"] == "aborted"
    assert open_tables(db) == ["orders_v2"] and not db.policy("orders_v2") and db.stream("orders_v2") is None
    assert "orders" in db.tables() and tool.run(*STATUS).json["state"] == "done"
    kept = change_some(db, note="later")
    tool.run(*REVERT)
    tool.run(*SWITCH_BACK)
    db.assert_holds("orders", kept)


def test_a_revert_can_be_reverted(fenced, db, tool):
    cut_over(fenced)
    tool.run(*REVERT)
    tool.run(*SWITCH_BACK)
    kept = change_some(db, "orders")
    tool.run("revert", "orders_v2", "--yes")
    tool.run(*SWITCH)
    db.assert_holds("orders_v2", kept)
    assert open_tables(db) == ["orders_v2"] and not db.policy("orders_v2")


def test_only_a_finished_rebuild_is_reverted_and_abort_points_the_way(fenced, db, tool):
    db.create("orders", 5)
    tool.run(*REVERT, code=1)
    tool.run(*LIVE)
    assert "abort" in tool.run(*REVERT, code=4).json["error"]["message"]
    tool.run(*SWITCH)
    message = tool.run(*ABORT, code=4).json["error"]["message"]
    assert "revert orders" in message and "delete" not in message


def test_a_rebuild_that_replaced_attributes_is_not_reverted(fenced, tool, proxy):
    cut_over(fenced, (*LIVE, "--derive", "status=S#{customer}", "--overwrite"))
    proxy.calls.clear()
    assert "--derive" in tool.run(*REVERT, code=4).json["error"]["message"]
    assert not proxy.mutations()


def test_overwrite_given_to_sync_replaces_no_derived_value(fenced, db, tool):
    rebuild_until_in_sync(fenced, command=(*LIVE, "--derive", "owner=U#{customer}"))
    tool.run("sync", "orders", "--overwrite", "--yes")
    db.put("orders", order(900, owner={"S": "mine"}))
    assert "apply --overwrite" in tool.run("sync", "orders", "--json", code=3).out


@pytest.mark.parametrize("table", ["orders", "orders_v2"])
def test_nothing_is_reverted_with_a_table_that_was_made_anew(fenced, db, tool, proxy, table):
    cut_over(fenced)
    db.drop(table)
    db.create(table, [order(900)])
    proxy.calls.clear()
    tool.run(*REVERT, code=4)
    assert not proxy.mutations()


@pytest.mark.parametrize("view", ["KEYS_ONLY", "NEW_IMAGE"])
def test_going_back_to_another_key_needs_old_images(db, tool, view):
    db.create("orders", 10, stream=view)
    tool.run(*REKEY, "--offline")
    assert "no old images" in tool.run(*REVERT, code=4).err
    assert open_tables(db) == ["orders_v2"] and tool.run(*STATUS).json["state"] == "done"
