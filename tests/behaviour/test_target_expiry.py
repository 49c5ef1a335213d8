"""A time to live that only a rebuild's target has."""

import pytest
from support import faults, index, key, metrics, order, wait_until
from support.scenes import AS_AWS, CUTOVER, GO_BACK, LIVE, OFFLINE, REVERT, SWITCH, SYNC, expiring


def delete_past_the_fence(db, table, item_key):
    """As time to live does."""
    token = db.policy(table)[0]["Condition"]["StringNotLike"]["aws:UserAgent"].strip("*")
    client = db.service("dynamodb")
    client.meta.events.register(
        "before-send", lambda request, **_: request.headers.update({"User-Agent": token})
    )
    client.delete_item(TableName=table, Key=item_key)


def disable_ttl(db, table):
    db.client.update_time_to_live(
        TableName=table, TimeToLiveSpecification={"Enabled": False, "AttributeName": "expires"}
    )


@pytest.mark.parametrize(
    ("world", "tables", "code"),
    [
        ("fenced", ["orders_v2"], 4),
        ("aws", ["orders_v2"], 4),
        ("fenced", ["orders", "orders_v2"], 0),
        ("aws", ["orders_v2"], None),
    ],
    ids=["refused", "refused, no fence", "turned off in both", "only the watch shows it"],
)
def test_what_only_the_target_has_expired_is_put_back(request, db, tool, proxy, world, tables, code):
    request.getfixturevalue(world)
    db.create("orders", [order(1), expiring(2, -3600)])
    tool.run(*LIVE)
    for table in tables:
        db.enable_ttl(table)
    if code is not None:
        tool.run("sync", "orders", code=code)
    if world == "fenced":
        delete_past_the_fence(db, "orders_v2", key(2))
    else:
        proxy.streams.as_ttl("orders_v2", lambda: db.delete("orders_v2", key(2)))
    for table in tables:
        disable_ttl(db, table)
    tool.run(*CUTOVER)
    db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("tables", [["orders_v2"], ["orders", "orders_v2"]], ids=["alone", "in both"])
def test_a_follower_notices_a_new_time_to_live(fenced, db, tool, proxy, tables):
    db.create("orders", [order(1), expiring(2, -3600)])
    tool.run(*LIVE)
    follower = tool.start("sync", "orders", "--follow")
    wait_until(lambda: "keep in sync" in follower.err)
    for table in tables:
        db.enable_ttl(table)
    if len(tables) == 1:
        assert "expires items by" in follower.wait(4).err
    else:
        wait_until(lambda: follower.err.count("keep in sync ...") == 2)
        assert follower.running


def test_the_watch_sees_an_expiry_by_another_attribute(aws, db, tool, proxy):
    db.create("orders", [order(1), expiring(2, -3600)])
    db.enable_ttl("orders", "other")
    tool.run(*LIVE)
    proxy.streams.as_ttl("orders_v2", lambda: db.delete("orders_v2", key(2)))
    tool.run(*CUTOVER)
    db.assert_same("orders", "orders_v2")


def test_cloudwatch_shows_a_time_to_live_that_no_run_saw(fenced, db, tool):
    db.create("orders", [order(1), expiring(2, -3600)])
    tool.run(*LIVE)
    delete_past_the_fence(db, "orders_v2", key(2))
    metrics.record(db, "TimeToLiveDeletedItemCount", 1, "orders_v2")
    assert "a time to live has deleted items of orders_v2" in tool.run(*CUTOVER).err
    db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize(("items", "hours_ago"), [(0, 0), (1, 2)], ids=["none", "in an earlier table"])
def test_other_expiries_cost_no_comparison(fenced, db, tool, proxy, items, hours_ago):
    db.create("orders", items=2)
    tool.run(*LIVE)
    metrics.record(db, "TimeToLiveDeletedItemCount", items, "orders_v2", hours_ago=hours_ago)
    scans = proxy.count("Scan", "orders_v2")
    tool.run(*CUTOVER)
    assert proxy.count("Scan", "orders_v2") == scans


def test_a_revert_ignores_what_expired_before_it(fenced, db, tool, proxy):
    db.create("orders", 3)
    metrics.record(db, "TimeToLiveDeletedItemCount", 5, "orders")
    tool.run(*LIVE)
    tool.run(*SWITCH)
    proxy.clock.advance(600)
    tool.run(*REVERT)
    scans = proxy.count("Scan", "orders")
    tool.run(*GO_BACK)
    assert proxy.count("Scan", "orders") == scans


def test_cutover_says_if_cloudwatch_cannot_tell(fenced, db, tool, proxy):
    db.create("orders", 3)
    tool.run(*LIVE)
    proxy.on("GetMetricData", faults.denied)
    assert "expiry_unknown" in [finding["code"] for finding in tool.run(*CUTOVER).json["findings"]]


def test_an_unreadable_time_to_live_is_not_taken_for_off(fenced, db, tool, proxy):
    db.create("orders", 3)
    tool.run(*LIVE)
    db.enable_ttl("orders_v2")
    tool.run(*SYNC, code=4)
    proxy.on("DescribeTimeToLive", faults.denied, table="orders_v2")
    assert "allow DescribeTimeToLive" in tool.run(*CUTOVER, code=4).err


def test_an_adopted_target_waits_for_the_last_deletions(aws, db, tool, proxy):
    db.create("orders", 3)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    db.enable_ttl("orders_v2")
    command = (*OFFLINE, "--no-fence")
    tool.run(*command, env=AS_AWS, code=4)
    disable_ttl(db, "orders_v2")
    assert "goes on deleting" in tool.run(*command, env=AS_AWS, code=4).err
    assert not proxy.item_writes("orders_v2")
    proxy.clock.advance(36 * 60)
    tool.run(*command, env=AS_AWS)
    db.assert_same("orders", "orders_v2")


def test_an_expiry_that_only_the_watch_saw_is_waited_out_too(aws, db, tool, proxy):
    db.create("orders", [order(1), expiring(2, -3600)])
    tool.run(*LIVE)
    proxy.streams.as_ttl("orders_v2", lambda: db.delete("orders_v2", key(2)))
    assert "goes on deleting" in tool.run(*CUTOVER, env=AS_AWS, code=4).err


@pytest.mark.parametrize("turned", ["on", "off"])
def test_cutover_goes_by_the_latest_time_to_live_of_the_source(fenced, db, tool, proxy, turned):
    db.create("orders", 3)
    if turned == "off":
        db.enable_ttl("orders")
    tool.run(*LIVE)
    cutover = tool.start(*CUTOVER, "--at", "+40s")
    wait_until(lambda: "keep in sync" in cutover.err)
    if turned == "on":
        db.enable_ttl("orders")
        cutover.wait(0, timeout=90)
    else:
        disable_ttl(db, "orders")
        assert "expires items by" in cutover.wait(4, timeout=90).err
