"""`verify` and `verify --repair`, and how both treat items past their TTL."""

import pytest
from support import BATCH_WRITES, ITEM_WRITES, faults, key, order
from support.scenes import CUTOVER, LIVE, OFFLINE, differences, edited, expiring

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


def test_repair_counts_first_needs_overwrite_and_consent_and_writes_only_what_differs(
    strayed, db, tool, proxy
):
    assert "1 item put, 2 replaced and 1 deleted" in tool.run(*VERIFY, "--repair", "--yes", code=4).err
    assert "replace 2 and delete 1" in tool.run(*VERIFY, "--repair", "--overwrite", code=4).err
    assert not proxy.mutations()
    assert tool.run(*VERIFY, "--repair", "--overwrite", "--yes").json["verification"]["repaired"] == 4
    db.assert_holds("twin", map(order, range(80)))
    assert proxy.capacity.items_written["twin"] == 4 and not proxy.mutations("orders")


def test_a_repair_from_an_empty_table_empties_nothing(db, tool, proxy):
    db.create("orders")
    db.create("twin", 80)
    assert "80 deleted" in tool.run(*VERIFY, "--repair", "--yes", code=4).err
    assert not proxy.mutations()


def test_without_overwrite_a_repair_only_inserts(twins, db, tool, proxy):
    db.delete("twin", key(1))
    assert tool.run(*VERIFY, "--repair", "--yes").json["verification"]["repaired"] == 1
    db.delete("twin", key(1))
    proxy.on(ITEM_WRITES, faults.before(lambda call: db.put("twin", edited(1))), table="twin", nth=1)
    tool.run(*VERIFY, "--repair", "--yes", code=4)
    assert db.get("twin", key(1)) == edited(1)


def test_repair_rides_out_faults(dynalite):
    dynalite.db.create("orders", 80)
    dynalite.db.create("twin", [edited(number) for number in range(40, 120)])
    dynalite.proxy.capacity.unprocessed = 0.1
    dynalite.proxy.on(("Scan", "BatchGetItem", *ITEM_WRITES), faults.at_random(1))
    dynalite.tool.run(*VERIFY, "--repair", "--overwrite", "--yes")
    dynalite.db.assert_same("orders", "twin")


def test_expired_items_are_counted_apart(twins, db, tool):
    db.enable_ttl("orders")
    db.enable_ttl("twin")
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
        db.enable_ttl("orders")
    db.put("orders", item)
    assert differences(tool.run(*VERIFY, code=3).json) == (1, 0, 0)


@pytest.mark.parametrize("mode", ["content", "count"])
@pytest.mark.parametrize(
    ("ttl", "holders", "found"),
    [
        ("orders", ["orders"], (0, 0, 0)),
        ("orders", ["twin"], (0, 1, 0)),
        ("orders", ["orders", "twin"], (0, 0, 0)),
        ("twin", ["orders"], (1, 0, 0)),
        ("twin", ["twin"], (0, 0, 0)),
        ("twin", ["orders", "twin"], (0, 0, 0)),
    ],
)
def test_ttl_excuses_only_the_table_that_has_it(twins, db, tool, proxy, mode, ttl, holders, found):
    db.enable_ttl(ttl)
    item = expiring(100, -3600)
    for table in holders:
        db.put(table, item)
    assert differences(tool.run(*VERIFY, "--verify", mode, code=3 if any(found) else 0).json) == found
    assert len(holders) == 1 or not proxy.count("BatchGetItem")


@pytest.mark.parametrize(("ttl", "different"), [(["orders"], 1), (["twin"], 1), (["orders", "twin"], 0)])
def test_an_expired_item_that_both_hold_must_be_equal_unless_both_expire_it(twins, db, tool, ttl, different):
    for table in ttl:
        db.enable_ttl(table)
    db.put("orders", expiring(100, -3600))
    db.put("twin", expiring(100, -7200))
    assert differences(tool.run(*VERIFY, code=3 * different).json) == (0, 0, different)


def jump_clock(proxy, seconds):
    """A fault that moves the service's clock on, and makes the tool learn of it at once."""

    def fault(call, forward):
        proxy.clock.advance(seconds)
        return faults.error("InvalidSignatureException", "Signature expired")(call, forward)

    return fault


@pytest.mark.parametrize("mode", ["content", "count"])
def test_an_item_may_expire_while_it_is_compared(twins, db, tool, proxy, mode):
    db.enable_ttl("orders")
    db.enable_ttl("twin")
    db.put("twin", expiring(100, 200))  # and the source has deleted it by the time that it is scanned
    proxy.on("Scan", jump_clock(proxy, 400), table="orders", nth=1)
    assert differences(tool.run(*VERIFY, "--verify", mode).json) == (0, 0, 0)


def is_later_page(call):
    return "ExclusiveStartKey" in call.json


@pytest.mark.parametrize(("minutes", "code"), [(10, 0), (20, 3)])
def test_a_comparison_that_stood_still_starts_again(twins, db, tool, proxy, minutes, code):
    def change_what_was_passed(call):
        db.put("orders", {**call.json["ExclusiveStartKey"], "note": {"S": "later"}})

    proxy.capacity.page_items = 5
    proxy.on("Scan", faults.before(change_what_was_passed), table="orders", nth=1, when=is_later_page)
    proxy.on("Scan", jump_clock(proxy, minutes * 60), table="orders", nth=1, when=is_later_page)
    run = tool.run(*VERIFY, code=code)
    assert ("stood still" in run.err) == bool(code) and run.json["verification"]["source_items"] == 80


@pytest.mark.parametrize(("minutes", "code"), [(10, 0), (20, 3)])
def test_a_saved_comparison_goes_stale(twins, db, tool, proxy, minutes, code):
    hold = faults.Hold()
    proxy.capacity.page_items = 5
    proxy.on("Scan", hold, table="orders", when=is_later_page)
    tool.run(*VERIFY, "--time-limit", "4s", code=75)
    proxy.clear()
    hold.discard()
    db.put("orders", {**hold.calls[0].json["ExclusiveStartKey"], "note": {"S": "later"}})
    proxy.clock.advance(minutes * 60)
    tool.run(*VERIFY, "--time-limit", "5m", code=code)


def test_an_offline_rebuild_survives_an_expiry(db, tool, proxy):
    db.create("orders", [order(1), expiring(2, -3600)])
    db.enable_ttl("orders")
    proxy.on(BATCH_WRITES, faults.after(lambda call: db.delete("orders", key(2))), table="orders_v2")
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
    aws.db.enable_ttl("orders")
    aws.tool.run(*LIVE)
    assert target_ttl() == "DISABLED"
    aws.proxy.on("GetRecords", faults.before(expire_one), table="orders")
    aws.tool.run(*CUTOVER)
    assert target_ttl() == "ENABLED" and len(doomed) < 100
