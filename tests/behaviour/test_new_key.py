"""A new primary key: items move to it, and two never collapse into one."""

import pytest
from support import key, order
from support.scenes import CUTOVER, REKEY, SYNC, rebuild_until_in_sync, start_and_hold
from support.writer import Writer


def rival(number, of):
    """Another order with the same new key."""
    return order(number, status=order(of)["status"], created=order(of)["created"])


@pytest.mark.parametrize("kind", ["moto", "dynalite"])
def test_offline(new_world, kind):
    world = new_world(kind)
    world.db.create("orders", 100)
    assert world.tool.run(*REKEY, "--offline").json["verification"]["target_items"] == 100
    assert [each["AttributeName"] for each in world.db.describe("orders_v2")["KeySchema"]] == [
        "status",
        "created",
    ]
    world.db.assert_same("orders", "orders_v2")
    world.tool.run("verify", "orders", "orders_v2")


def test_a_collision_is_named_before_anything_is_created(db, tool, proxy):
    db.create("orders", [*map(order, range(50)), rival(700, of=3)])
    run = tool.run(*REKEY, "--check-items", "none", code=4)
    assert "order#00700" in run.out or order(3)["created"]["N"] in run.out
    assert not proxy.mutations()


def test_an_item_without_the_new_key_is_never_dropped_in_silence(db, tool):
    db.create("orders", [order(1), order(700, status=None)])
    assert "order#00700" in tool.run(*REKEY, "--offline", code=4).out
    assert db.tables() == ["orders"]
    run = tool.run(*REKEY, "--offline", "--allow-invalid", code=3)
    assert "order#00700" in run.out and run.json["state"] == "different"
    db.assert_holds("orders_v2", [order(1)])
    db.assert_holds("orders", [order(1), order(700, status=None)])


def test_a_derived_key_is_applied_by_copy_catch_up_and_comparison(aws):
    def moved(item):
        return {**item, "id": {"S": f"{item['customer']['S']}/{item['sk']['N']}"}}

    command = ("apply", "orders", "--key", "id:S", "--derive", "id={customer}/{sk}", "--yes", "--json")
    rebuild_until_in_sync(aws, command=command, stream="NEW_AND_OLD_IMAGES")
    aws.db.put("orders", order(1, customer={"S": "moved"}), order(700))
    aws.db.delete("orders", key(2))
    aws.tool.run(*CUTOVER)
    aws.db.assert_holds("orders_v2", map(moved, aws.db.items("orders")))
    assert not aws.proxy.item_writes("orders")


@pytest.mark.parametrize("view", [None, "OLD_IMAGE", "NEW_AND_OLD_IMAGES"])
def test_under_writes_that_change_the_new_key(db, tool, proxy, view):
    db.create("orders", 80, stream=view)
    proxy.streams.turbulent(seed=2)
    with Writer(db, 80) as writer:
        tool.run(*REKEY)
        tool.run(*SYNC)
    tool.run(*CUTOVER)
    db.assert_holds("orders_v2", writer.items)


@pytest.mark.parametrize("view", ["KEYS_ONLY", "NEW_IMAGE"])
def test_a_stream_without_old_images_means_offline(db, tool, proxy, view):
    db.create("orders", 5, stream=view)
    assert "--offline" in tool.run(*REKEY, code=4).out
    assert not proxy.mutations("orders") and "orders_v2" not in db.tables()


def test_a_live_collision_is_refused_until_it_is_resolved(aws):
    rebuild_until_in_sync(aws, command=REKEY)
    aws.db.put("orders", rival(700, of=3))
    for command in (SYNC, CUTOVER):
        assert "order#00700" in aws.tool.run(*command, code=4).out
        aws.db.assert_holds("orders_v2", map(order, range(40)))
    aws.db.delete("orders", key(700))
    aws.tool.run(*CUTOVER)
    aws.db.assert_holds("orders_v2", map(order, range(40)))


def test_a_collision_that_arises_during_the_copy_is_no_success(aws):
    aws.db.create("orders", 60)
    run, hold = start_and_hold(aws, REKEY, nth=1, table="orders_v2")
    aws.db.put("orders", rival(700, of=3))
    hold.release()
    assert "order#00700" in run.wait(4).out
    aws.tool.run(*CUTOVER, code=4)
    aws.db.assert_holds("orders_v2", map(order, range(60)))
    aws.db.delete("orders", key(3))
    aws.tool.run(*REKEY)
    aws.db.assert_same("orders", "orders_v2")


def test_keys_that_change_hands_are_no_collision(aws):
    rebuild_until_in_sync(aws, command=REKEY)
    aws.db.put("orders", rival(1, of=2), rival(2, of=1), rival(700, of=3))
    aws.db.delete("orders", key(3))
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")


def test_a_gap_leaves_no_item_under_its_former_key(aws):
    rebuild_until_in_sync(aws, command=REKEY)
    aws.db.put("orders", order(1, status={"S": "LOST"}))
    aws.proxy.streams.trim("orders")
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")
