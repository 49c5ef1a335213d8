"""Keys that outgrow memory go through a temporary file, while the run stays responsive."""

import itertools
import signal

from support import faults, order, wait_until

CHECK_KEYS = (
    "plan",
    "orders",
    "--key",
    "customer:S",
    "--check-items",
    "all",
    "--max-rcu",
    "unlimited",
    "--json",
)
ITEMS_PER_PAGE = 100


def serve_long_keys(proxy, pages):
    """Answers scans with 400 KB of keys a page. Only the first item and the last share a customer."""
    numbers = itertools.count()

    def item(number):
        customer = number % (pages * ITEMS_PER_PAGE - 1)
        return order(number, pk={"S": f"{number:02000}"}, customer={"S": f"{customer:02000}"})

    def scan(call, forward):
        page = next(numbers)
        items = [item(page * ITEMS_PER_PAGE + n) for n in range(ITEMS_PER_PAGE if page < pages else 0)]
        more = {"LastEvaluatedKey": {name: items[-1][name] for name in ("pk", "sk")}} if items else {}
        return faults.answer({"Items": items, "Count": len(items), **more})(call, forward)

    proxy.on("Scan", scan, when=lambda call: call.json.get("Select") != "COUNT")


def test_a_collision_is_found_across_the_file(db, tool, proxy):
    db.create("orders")
    serve_long_keys(proxy, pages=100)
    findings = tool.run(*CHECK_KEYS, code=4).json["findings"]
    [duplicates] = [each for each in findings if each["code"] == "duplicate_keys"]
    assert sorted(int(item["key"]["pk"]["S"]) for item in duplicates["items"]) == [0, 9999]


def test_a_folder_that_cannot_be_used_is_named(db, tool, proxy):
    db.create("orders")
    serve_long_keys(proxy, pages=10**9)
    failed = tool.run(*CHECK_KEYS, code=1, env={"TMPDIR": "/no/such/folder"})
    assert "/no/such/folder" in failed.json["error"]["message"]


def test_a_signal_stops_a_run_that_is_spilling(db, tool, proxy):
    db.create("orders")
    serve_long_keys(proxy, pages=10**9)
    run = tool.start(*CHECK_KEYS)
    wait_until(lambda: run.has_open(tool.env["TMPDIR"]) or not run.running, "the temporary file")
    run.signal(signal.SIGTERM)
    assert run.wait(143).json["error"]["code"] == "cancelled"


def test_the_plan_gives_the_space_for_an_index_count(db, tool, proxy):
    def estimate(*change):
        return tool.run("plan", "orders", *change, "--check-items", "none", "--json").json["estimate"]

    db.create("orders", 5)
    proxy.on("DescribeTable", faults.describe_as(ItemCount=10**6, TableSizeBytes=10**9), table="orders")
    assert estimate("--gsi", "by-customer=customer:S")["spill_bytes"] == 400 * 10**6
    assert "spill_bytes" not in estimate("--lsi", "by-time=created:N")
