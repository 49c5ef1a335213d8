"""`verify` and `verify --repair`, and how both treat items past their TTL."""

import time

import pytest
from support import faults, key, order
from support.scenes import CUTOVER, LIVE, OFFLINE, differences, edited

VERIFY = ("verify", "orders", "twin", "--json")


@pytest.fixture
def twins(db):
    db.create("orders", 80)
    db.create("twin", 80)


@pytest.fixture
def strayed(db, twins):
    """One item missing, one extra and two different, so the counts still agree."""
    db.delete("twin", key(11))
    db.put("twin", order(900), edited(22), order(33, status=None))


def enable_ttl(db, table):
    db.client.update_time_to_live(
        TableName=table, TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires"}
    )


def expiring(number, seconds):
    return order(number, expires={"N": str(int(time.time()) + seconds)})


def test_equal_tables_cost_one_consistent_scan_each(twins, tool, proxy):
    proxy.on("Scan", faults.stale)
    report = tool.run(*VERIFY).json
    assert (report["state"], report["verification"]["source_items"]) == ("verified", 80)
    assert max(proxy.capacity.items_read.values()) < 100 and not proxy.mutations()


def test_differences_are_counted_and_named(strayed, tool, proxy):
    report = tool.run(*VERIFY, code=3).json
    assert (report["state"], differences(report)) == ("different", (1, 1, 2))
    named = [item["key"] for finding in report["findings"] for item in finding.get("items", [])]
    assert sorted(named, key=str) == [key(number) for number in (11, 22, 33, 900)]
    assert "order#00900" in tool.run("verify", "orders", "twin", code=3).out
    assert not proxy.mutations()


def test_counting_counts_items_and_not_the_description(strayed, db, tool, proxy):
    tool.run(*VERIFY, "--verify", "count")
    proxy.on("DescribeTable", faults.describe_as(ItemCount=80))
    db.delete("twin", key(1))
    assert tool.run(*VERIFY, "--verify", "count", code=3).json["verification"]["target_items"] == 79


def test_order_and_spelling_are_no_difference(db, tool):
    one = {
        "n": {"N": "1.50"},
        "s": {"NS": ["100", "2"]},
        "m": {"M": {"a": {"SS": ["x", "y"]}, "b": {"N": "0"}}},
    }
    two = {
        "m": {"M": {"b": {"N": "-0.0"}, "a": {"SS": ["y", "x"]}}},
        "s": {"NS": ["2", "1E2"]},
        "n": {"N": "15e-1"},
    }
    db.create("orders", [{**key(1), **one}])
    db.create("twin", [{**two, **key(1)}])
    tool.run(*VERIFY)


def test_emulators_that_scan_in_different_orders_agree(db, tool, dynalite):
    db.create("orders", 200)
    dynalite.db.create("twin", 200)
    tool.run(*VERIFY, "--target-endpoint-url", dynalite.proxy.url)


def test_a_suspect_that_is_equal_when_read_again_is_no_difference(twins, db, tool, proxy):
    db.put("twin", edited(5))
    rule = proxy.on(("BatchGetItem", "GetItem"), faults.before(lambda call: db.put("twin", order(5))))
    assert differences(tool.run(*VERIFY).json) == (0, 0, 0) and rule.fired


def test_repair_needs_consent_and_writes_only_what_differs(strayed, db, tool, proxy):
    tool.run(*VERIFY, "--repair", code=4)
    assert not proxy.mutations()
    assert tool.run(*VERIFY, "--repair", "--yes").json["verification"]["repaired"] == 4
    db.assert_holds("twin", map(order, range(80)))
    assert proxy.capacity.items_written["twin"] == 4 and not proxy.mutations("orders")


def test_repair_rides_out_faults(dynalite):
    dynalite.db.create("orders", 80)
    dynalite.db.create("twin", [edited(number) for number in range(40, 120)])
    dynalite.proxy.capacity.unprocessed = 0.1
    dynalite.proxy.on(("Scan", "BatchGetItem", "BatchWriteItem"), faults.at_random(1))
    dynalite.tool.run(*VERIFY, "--repair", "--yes")
    dynalite.db.assert_same("orders", "twin")


def test_expired_items_are_counted_apart(twins, db, tool):
    enable_ttl(db, "orders")
    enable_ttl(db, "twin")
    db.put("orders", expiring(100, -3600))
    db.put("twin", expiring(101, -3600))
    report = tool.run(*VERIFY).json
    assert (differences(report), report["verification"]["expired"]) == ((0, 0, 0), 2)


@pytest.mark.parametrize(
    ("ttl", "item"),
    [
        (True, expiring(100, 86400)),
        (True, expiring(100, -6 * 365 * 86400)),
        (True, order(100, expires={"S": "1"})),
        (False, expiring(100, -3600)),
    ],
    ids=["not yet", "over five years ago", "not a number", "TTL is off"],
)
def test_items_that_ttl_would_not_remove_must_match(twins, db, tool, ttl, item):
    if ttl:
        enable_ttl(db, "orders")
    db.put("orders", item)
    assert differences(tool.run(*VERIFY, code=3).json) == (1, 0, 0)


def test_an_offline_rebuild_survives_an_expiry(db, tool, proxy):
    db.create("orders", [order(1), expiring(2, -3600)])
    enable_ttl(db, "orders")
    proxy.on("BatchWriteItem", faults.after(lambda call: db.delete("orders", key(2))), table="orders_v2")
    assert tool.run(*OFFLINE).json["state"] == "done"


def test_ttl_waits_for_cutover_and_its_deletions_do_not_hold_that_up(aws):
    def target_ttl():
        return aws.db.client.describe_time_to_live(TableName="orders_v2")["TimeToLiveDescription"][
            "TimeToLiveStatus"
        ]

    def expire_one(call):
        if doomed:
            number = doomed.pop()
            aws.proxy.streams.as_ttl("orders", lambda: aws.db.delete("orders", key(number)))

    doomed = list(range(100, 200))
    aws.db.create("orders", [order(1), *(expiring(number, -3600) for number in doomed)])
    enable_ttl(aws.db, "orders")
    aws.tool.run(*LIVE)
    assert target_ttl() == "DISABLED"
    aws.proxy.on("GetRecords", faults.before(expire_one), table="orders")
    aws.tool.run(*CUTOVER)
    assert target_ttl() == "ENABLED" and len(doomed) < 100
