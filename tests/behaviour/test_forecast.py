"""The plan's routes and its allowance for the application, and that the docs' tables are its own figures."""

import pytest
from support import ROOT, faults, index, order
from support.metrics import consume

REBUILD = ("--strategy", "rebuild")
GSIS = [index("by-customer", "customer:S,created:N"), index("by-status", "status:S,created:N")]
AS_AWS = {"ADD_GSI_SERVICE": "aws"}
TB = 2**40


def plan(tool, *options):
    return tool.run("plan", "orders", *options, "--json", env=AS_AWS).json


def findings(report):
    return {each["code"]: each for each in report.get("findings", [])}


def the(report, flag):
    (route,) = (each for each in report["routes"] if each[flag])
    return route


def back_up(db):
    recovery = {"PointInTimeRecoveryEnabled": True}
    db.client.update_continuous_backups(TableName="orders", PointInTimeRecoverySpecification=recovery)


def pretend(proxy, size, item_bytes, warm_reads=40000):
    """Returns the options under which a plan goes by that description alone."""
    warm = {"ReadUnitsPerSecond": warm_reads, "WriteUnitsPerSecond": 4000, "Status": "ACTIVE"}
    described = faults.describe_as(ItemCount=size // item_bytes, TableSizeBytes=size, WarmThroughput=warm)
    proxy.on("DescribeTable", described, table="orders")
    page = {"Items": [order(n) for n in range(200)], "Count": 200, "ScannedCount": 200}
    proxy.on("Scan", faults.answer(page))  # or the search for signed items tries a terabyte's empty segments
    return (*REBUILD, "--check-items", "none")


def test_each_route_costs_what_its_own_plan_says(db, tool, proxy):
    db.create("orders", 5, gsis=GSIS)
    back_up(db)
    options = pretend(proxy, TB // 10, 1024)
    report = plan(tool, *options)
    assert {(each["load"], each["defer_indexes"]) for each in report["routes"]} == {
        *((load, defers) for load in ("direct", "provisioned") for defers in (False, True)),
        ("s3", False),
    }
    assert the(report, "chosen")["flags"] == [] and not report["routes_ruled_out"]
    assert the(report, "recommended")["dollars"] < report["estimate"]["dollars"] / 3
    for route in report["routes"]:
        own = plan(tool, *options, *route["flags"])
        assert the(own, "chosen")["flags"] == route["flags"]
        assert (own["estimate"]["dollars"], own["estimate"]["seconds"]) == (
            route["dollars"],
            route["seconds"],
        )
        assert sum(own["estimate"]["costs"].values()) == pytest.approx(route["dollars"], abs=0.001)
    assert not proxy.mutations()


@pytest.mark.parametrize("change", [REBUILD, ("--lsi", "by-time=created:N")])
def test_a_provisioned_load_that_fits_an_hour_is_billed_for_one(db, tool, proxy, change):
    db.create("orders", 5)
    pretend(proxy, 10**7 * 1024, 1024)
    options = (*change, "--check-items", "none", "--load", "provisioned", "--verify", "none")
    assert 3000 < plan(tool, *options)["estimate"]["seconds"] <= 3600


def test_deferred_indexes_are_counted_whatever_verify_says(db, tool, proxy):
    db.create("orders", 5, gsis=GSIS)
    options = (*pretend(proxy, TB // 10, 1024), "--defer-indexes", "--verify", "none")
    assert plan(tool, *options)["estimate"]["costs"]["verification"] > 6


def test_an_offline_export_waits_its_two_minutes_too(db, tool):
    db.create("orders", 5)
    back_up(db)
    report = plan(tool, *REBUILD, "--load", "s3://exports", "--offline", "--no-fence")
    assert report["estimate"]["seconds"] >= (2 + 10 + 3) * 60


def test_a_route_that_does_not_suit_is_left_out_with_the_reason(db, tool):
    db.create("orders", 5)
    report = plan(tool, *REBUILD)
    assert [each["load"] for each in report["routes"]] == ["direct", "provisioned"]
    assert "point-in-time recovery" in report["routes_ruled_out"][0]["reason"]
    assert the(report, "recommended") == the(report, "chosen")
    assert "routes" not in plan(tool, "--gsi", "by-customer=customer:S")

    lsi = ("plan", "orders", "--lsi", "by-time=created:N")
    text = tool.run(*lsi).out
    assert "this plan, recommended" in text and "Not --load s3: an import cannot make an LSI." in text
    assert "| Options | Cost | Time |" in tool.run(*lsi, "--format", "markdown").out


def test_an_import_is_priced_by_the_json_of_the_items(db, tool):
    db.create("orders", [{"pk": {"S": f"{n:03}"}, "sk": {"N": "1"}} for n in range(100)])
    back_up(db)
    a_dollar_a_byte = ("--price", f"import-gb={2**30}")
    estimate = plan(tool, *REBUILD, "--load", "s3://exports", *a_dollar_a_byte)["estimate"]
    tight, spaced = (
        '{"Item":{"pk":{"S":"000"},"sk":{"N":"1"}}}\n',
        '{"Item":{"pk": {"S": "000"}, "sk": {"N": "1"}}}\n',
    )
    assert 100 * len(tight) <= estimate["costs"]["load"] <= 100 * len(spaced) + 1
    assert estimate["write_units"] == 0


@pytest.mark.parametrize(("view", "converges"), [("KEYS_ONLY", False), ("NEW_IMAGE", True)])
def test_500_read_units_cannot_follow_300_writes_without_images(db, tool, view, converges):
    db.create("orders", 5, capacity=(500, 400), stream=view)
    assert ("catch_up_limit" in findings(plan(tool, *REBUILD))) != converges
    consume(db, "Write", 300)
    report = plan(tool, *REBUILD)
    assert ("catch_up_too_slow" in findings(report)) != converges
    assert report["estimate"]["changes_per_second"] == 300
    assert report["estimate"]["write_units"] >= 300 * (report["estimate"]["seconds"] - 1)


@pytest.mark.parametrize("fault", [faults.denied, faults.html(503)])
def test_without_cloudwatch_the_plan_says_that_changes_are_left_out(db, tool, proxy, fault):
    db.create("orders", 5)
    proxy.on("GetMetricData", fault)
    assert "write rate is unknown" in tool.run("plan", "orders", *REBUILD).out


def test_a_copy_has_only_what_the_application_leaves_unread(db, tool):
    db.create("orders", 5, capacity=(10, 10))
    db.create("copy")
    consume(db, "Read", 8)
    db.client.put_item(
        TableName="orders", Item={"pk": {"S": "big"}, "sk": {"N": "0"}, "a": {"S": "x" * 390000}}
    )
    report = tool.run("copy", "orders", "copy", "--dry-run", "--json").json
    assert report["estimate"]["limit"] == "50% of the unused read capacity of orders"


def test_one_huge_partition_key_sets_the_time(dynalite):
    items = [{"pk": {"S": "one"}, "sk": {"N": str(n)}, "created": {"N": "1"}} for n in range(3000)]
    dynalite.db.create("orders", items)
    estimate = dynalite.tool.run("plan", "orders", *REBUILD, "--json").json["estimate"]
    assert estimate["limit"] == "the largest partition key of orders_v2" and estimate["seconds"] >= 3


def dollars(figure):
    return f"${figure:,.0f}"


def duration(seconds):
    hours = seconds / 3600
    return f"{hours:.0f} hours" if hours < 100 else f"{hours / 24:.0f} days"


def assert_documented(page, rows):
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    assert table in (ROOT / "docs" / page).read_text(), f"docs/{page} should have:\n{table}"


@pytest.mark.parametrize("item_bytes", [1024, 200])
def test_the_docs_give_the_bill_of_each_route_for_a_terabyte(db, tool, proxy, item_bytes):
    db.create("orders", 5, gsis=GSIS)
    back_up(db)
    options = pretend(proxy, TB, item_bytes)
    rows = []
    for route in plan(tool, *options)["routes"]:
        costs = plan(tool, *options, *route["flags"])["estimate"]["costs"]
        flags = f"`{' '.join(route['flags'])}`" if route["flags"] else "None"
        figures = (costs["load"], costs["verification"], route["dollars"])
        rows.append(
            (
                flags + " (recommended)" * route["recommended"],
                *map(dollars, figures),
                duration(route["seconds"]),
            )
        )
    assert_documented("performance.md", rows)


@pytest.mark.parametrize(
    ("size", "warm_reads", "writes", "cases"),
    [
        (TB, 40000, 1000, [(), ("--load", "provisioned", "--load-wcu", "40000")]),
        (100 * TB, 40000, 10000, [()]),
        (
            100 * TB,
            1000000,
            10000,
            [
                ("--load-wcu", "2000000", "--shard", "0/40"),
                ("--load", "provisioned", "--load-wcu", "2000000", "--shard", "0/40"),
            ],
        ),
    ],
)
def test_the_docs_size_large_tables_by_the_forecast(db, tool, proxy, size, warm_reads, writes, cases):
    db.create("orders", 5)
    consume(db, "Write", writes)
    options = pretend(proxy, size, 1024, warm_reads)
    rows = []
    for flags in cases:
        estimate = plan(tool, *options, *flags)["estimate"]
        costs = [estimate["costs"][part] for part in ("load", "catch_up", "verification")]
        given = (f"{size // TB} TB", f"{warm_reads:,}", f"`{' '.join(flags)}`" if flags else "None")
        rows.append((*given, *map(dollars, (*costs, estimate["dollars"])), duration(estimate["seconds"])))
    assert_documented("scale.md", rows)
