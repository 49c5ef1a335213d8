"""Reading that a time limit stops goes on in the next run, on another machine, and counts nothing twice."""

import itertools

import pytest
from support import BATCH_WRITES, faults, index, key, order
from support.scenes import (
    ABORT,
    COPY,
    LIVE,
    OFFLINE,
    differences,
    edited,
    finding,
    items_scanned,
    named_keys,
    start_and_hold,
    stop_at_third_page,
    terminate_held,
)

SHARED = ("--state", "dynamodb:jobs")
LONG = ("--time-limit", "5m")
UNFENCED = (*OFFLINE, "--no-fence", "--check-items", "none")
NEW_KEY = ("apply", "orders", "--key", "created:N", "--offline", "--yes", "--json")


def of_orders(call):
    return call.json["TableName"] == "orders"


def test_the_check_of_all_items_keeps_what_it_has_found(db, tool, proxy):
    command = (*LIVE, "--check-items", "all")
    db.create("orders", [order(n, created={"S": "x"}) if n % 10 == 3 else order(n) for n in range(40)])
    proxy.capacity.page_items = 10
    stop_at_third_page(tool, proxy, command)
    report = tool.run(*command, *LONG, code=4).json
    assert (report["checks"]["items"], report["checks"]["complete"], items_scanned(proxy)) == (40, True, 20)
    (refusal,) = (each for each in report["findings"] if each["severity"] == "error")
    assert sorted(int(each["key"]["sk"]["N"]) for each in refusal["items"]) == [3, 13, 23, 33]

    db.put("orders", *map(order, range(40)))
    assert tool.run(*command, *LONG).json["state"] == "in_sync"


def test_duplicates_that_short_runs_cannot_see_are_left_to_the_comparison(db, tool, proxy):
    db.create("orders", 40)
    proxy.capacity.page_items = 10
    first, *_, last = db.items("orders")
    db.put("orders", {**last, "created": first["created"]})
    stop_at_third_page(tool, proxy, NEW_KEY)
    refused = tool.run(*NEW_KEY, *LONG, "--verify", "none", code=4).json
    assert finding(refused, "duplicates_unchecked")["severity"] == "error" and "orders_v2" not in db.tables()

    stop_at_third_page(tool, proxy, NEW_KEY)
    report = tool.run(*NEW_KEY, *LONG, code=3).json
    assert finding(report, "duplicates_unchecked")["severity"] == "warning"
    assert differences(report) == (1, 0, 0)


def test_differences_that_an_earlier_run_found_are_kept(db, tool, proxy):
    command = ("verify", "orders", "twin", "--json", *SHARED)
    db.create("orders", 160)
    db.create("twin", [edited(n) if n % 20 == 0 else order(n) for n in range(160)])
    proxy.capacity.page_items = 60
    stop_at_third_page(tool, proxy, command, of_orders)
    report = tool.run(*command, *LONG, code=3).json
    assert (differences(report), report["verification"]["target_items"]) == ((0, 0, 8), 160)
    assert items_scanned(proxy) == 80


def test_a_copy_puts_what_an_earlier_run_found_missing(db, tool, proxy):
    db.create("orders", 160)
    db.create("copy", [order(n) for n in range(160) if n % 20])
    proxy.capacity.page_items = 60
    stop_at_third_page(tool, proxy, (*COPY, *SHARED), of_orders)
    tool.run(*COPY, *SHARED)
    db.assert_same("orders", "copy")


def test_a_repair_remembers_the_items_that_it_had_to_skip(db, tool, proxy):
    command = ("verify", "orders", "twin", "--repair", "--overwrite", "--yes", "--json", *SHARED)
    db.create("orders", 160)
    first = db.items("orders")[0]
    db.create("twin", db.items("orders")[1:], gsis=[index("by-customer", "customer:S")])
    db.put("orders", {**first, "customer": {"N": "7"}})
    proxy.capacity.page_items = 60
    stop_at_third_page(tool, proxy, command, of_orders)
    report = tool.run(*command, *LONG, code=3).json
    assert named_keys(report, "rejected") == [{name: first[name] for name in ("pk", "sk")}]
    assert items_scanned(proxy) < 100


@pytest.mark.parametrize("foreign", [False, True])
def test_the_abort_of_a_barely_begun_copy_does_not_scan_the_source(aws, db, tool, proxy, foreign):
    db.create("orders", [order(n, padding={"S": "x" * 4000}) for n in range(200)])
    proxy.capacity.page_items = 5
    run, hold = start_and_hold(aws, (*LIVE, "--no-fence", "--check-items", "none"), BATCH_WRITES, nth=1)
    terminate_held(run, hold)
    proxy.clear()
    assert 0 < len(db.items("orders_v2")) < 50
    if foreign:
        db.put("orders_v2", order(900))
    proxy.calls.clear()
    proxy.on("DescribeTable", faults.describe_as(TableSizeBytes=200 * 4100), table="orders")
    report = tool.run(*ABORT, code=4 if foreign else 0).json
    assert all("Select" in call.json for call in proxy.select("Scan", "orders"))
    assert ("orders_v2" in db.tables()) == foreign
    assert not foreign or key(900) in [
        item["key"] for each in report["findings"] for item in each.get("items", [])
    ]


def test_an_abort_looks_at_the_items_that_a_stopped_comparison_has_passed(db, tool, proxy):
    db.create("orders", 160)
    proxy.capacity.page_items = 60
    stop_at_third_page(tool, proxy, UNFENCED, lambda call: call.json["TableName"] == "orders_v2")
    db.put("orders_v2", {**db.items("orders_v2")[0], "note": {"S": "the application's"}})
    tool.run(*ABORT, code=4)
    assert "orders_v2" in db.tables()


def test_a_stopped_offline_repair_goes_on_without_another_audit(db, tool, proxy):
    db.create("orders", 160)
    proxy.capacity.page_items = 60
    stop_at_third_page(tool, proxy, UNFENCED, lambda call: call.json["TableName"] == "orders_v2")
    last = db.items("orders_v2")[-1]
    db.delete("orders_v2", {name: last[name] for name in ("pk", "sk")})
    assert differences(tool.run(*UNFENCED, code=3).json) == (1, 0, 0)

    # The audit's three pages of the source come first.
    pages = itertools.count(1)
    stop_at_third_page(tool, proxy, UNFENCED, lambda call: of_orders(call) and next(pages) > 3)
    tool.run(*UNFENCED)
    db.assert_same("orders", "orders_v2")
    assert items_scanned(proxy) == 79 + 320
