"""plan: what it finds in the items, what it forecasts, and that it changes nothing."""

import json

import pytest
from support import faults, index, key, order

GSI = ("--gsi", "by-customer=customer:S,created:N")
LSI = ("--lsi", "by-time=created:N")
UNFIT = {
    701: {"NULL": True},
    702: {"S": ""},
    703: {"N": "7"},
    704: {"S": "x" * 2049},
}


def plan(tool, *options, code=0):
    return tool.run("plan", "orders", *options, "--json", code=code).json


def findings(report):
    return {finding["code"]: finding for finding in report.get("findings", [])}


def named(finding):
    return sorted(int(item["key"]["sk"]["N"]) for item in finding["items"])


def actions(report):
    return [step["action"] for step in report["steps"]]


def test_a_plan_says_where_how_and_what_comes_next(db, tool, proxy):
    db.create("orders", [*map(order, range(30)), order(30, customer=None)])
    report = plan(tool, *GSI)
    assert report["aws"] == {"account": proxy.account, "region": "us-east-1", "endpoint": proxy.url}
    assert (report["state"], report["strategy"], actions(report)) == (
        "planned",
        "in-place",
        ["add_index", "count"],
    )
    assert report["checks"]["complete"]
    assert report["checks"]["indexes"] == [{"name": "by-customer", "eligible": 30, "sparse": 1, "invalid": 0}]
    assert report["next"].startswith("add-gsi apply orders")

    report = plan(tool, *LSI)
    assert (report["strategy"], report["target"], report["offline"]) == ("rebuild", "orders_v2", False)
    assert {"keep_state", "enable_stream", "create_table", "copy", "verify", "cutover"} < set(actions(report))
    assert report["settings"] and report["estimate"]["cutover"] == "stream"
    assert not proxy.mutations() and db.tables() == ["orders"]


@pytest.mark.parametrize("command", [("plan", "--check"), ("apply",)])
def test_nothing_to_do_costs_one_round_of_reads(db, tool, proxy, command):
    db.create("orders", 5, gsis=[index("by-customer", "customer:S,created:N")])
    report = tool.run(*command, "orders", *GSI, "--drop-gsi", "absent", "--json").json
    assert (report["state"], report["strategy"]) == ("up_to_date", "none")
    assert {call.op for call in proxy.calls} == {"DescribeTable", "GetItem"} and len(proxy.calls) <= 3


def test_check_tells_whether_a_change_is_pending(db, tool):
    db.create("orders", [order(1, owner={"S": "customer#1"})])
    plan(tool, *GSI, "--check", code=5)
    plan(tool, "--derive", "other={customer}", "--check", code=5)
    assert plan(tool, "--derive", "owner={customer}", "--check")["state"] == "up_to_date"


@pytest.mark.parametrize("command", ["plan", "apply"])
def test_invalid_keys_are_named_and_refuse_the_run(db, tool, proxy, command):
    db.create("orders", [*map(order, range(10)), *(order(n, customer=value) for n, value in UNFIT.items())])
    report = tool.run(command, "orders", *GSI, "--json", code=4).json
    invalid = findings(report)["invalid_keys"]
    assert named(invalid) == sorted(UNFIT) and len({item["reason"] for item in invalid["items"]}) == 4
    assert report["steps"] and report["estimate"] and "next" not in report and not proxy.mutations()
    assert findings(plan(tool, *GSI, "--allow-invalid"))["invalid_keys"]["severity"] == "warning"
    assert plan(tool, *GSI, "--check-items", "none")["checks"] == {"mode": "none"}


def test_old_violators_matter_only_to_a_rebuild(db, tool, proxy):
    db.create("orders", [order(1), order(2, status={"N": "1"})])
    old = {
        "IndexName": "by-status",
        "KeySchema": [{"AttributeName": "status", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "ALL"},
        "IndexStatus": "ACTIVE",
    }
    types = [
        *db.describe("orders")["AttributeDefinitions"],
        {"AttributeName": "status", "AttributeType": "S"},
    ]
    proxy.on("DescribeTable", faults.describe_as(GlobalSecondaryIndexes=[old], AttributeDefinitions=types))
    plan(tool, *GSI)
    assert named(findings(plan(tool, *LSI, code=4))["invalid_keys"]) == [2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--gsi", "new=custmer:S"), 'did you mean "customer"'),
        (("--gsi", "new=status,Created"), 'did you mean "created"'),
        (("--gsi", "new=created:S"), "N in 10, and never S"),
        (("--gsi", "new=owner", "--derive", "owner=C#{custmer}"), 'did you mean "customer"'),
        (("--gsi", "new=owner", "--derive", "owner=C#{customer}", "--where", "status=LOST"), "--where"),
        (("--key", "custmer,sk"), 'did you mean "customer"'),
    ],
)
def test_a_key_that_no_item_has(db, tool, options, cause):
    db.create("orders", 10)
    assert cause in plan(tool, *options, code=4)["error"]["message"]


def test_an_empty_index_can_be_allowed_and_an_empty_table_needs_no_leave(db, tool):
    db.create("orders")
    plan(tool, "--gsi", "new=later:S")
    plan(tool, "--gsi", "new=later", code=2)
    db.put("orders", order(1))
    assert (
        findings(plan(tool, "--gsi", "new=later:S", "--allow-empty-index"))["empty_index"]["severity"]
        == "warning"
    )
    plan(tool, "--gsi", "new=later", "--allow-empty-index", code=2)


@pytest.mark.parametrize("checks", ["sample", "none"])
def test_types_are_inferred_in_one_pass_where_the_items_agree(db, tool, proxy, checks):
    db.create("orders", 20)
    options = ("--gsi", "new=customer,created", "--check-items", checks)
    assert "customer:S,created:N" in plan(tool, *options)["steps"][0]["description"]
    assert sum(call.reply.json["Count"] for call in proxy.select("Scan") if "Select" not in call.json) == 20
    db.put("orders", order(20, created={"S": "today"}))
    assert "S in 1, N in 20" in plan(tool, *options, code=2)["error"]["message"]


def test_a_rerun_takes_inferred_types_from_its_target(db, tool, proxy):
    db.create("orders", 5)
    command = ("apply", "orders", "--lsi", "by-time=created", "--offline", "--yes", "--json")
    tool.run(*command)
    scans = proxy.count("Scan")
    assert tool.run(*command).json["state"] == "done" and proxy.count("Scan") == scans


def test_a_skewed_key_is_a_warning(db, tool):
    db.create("orders", [order(n, status={"S": "OPEN" if n % 4 else str(n)}) for n in range(120)])
    assert "75%" in findings(plan(tool, "--gsi", "new=status"))["skewed_key"]["message"]


def test_items_that_would_grow_past_the_limit(db, tool):
    db.create("orders", [order(1), order(2, text={"S": "x" * 210_000})])
    for options in (LSI, ("--derive", "twin={text}")):
        assert named(findings(plan(tool, *options, code=4))["oversized_items"]) == [2]
    plan(tool, *LSI, "--project", "by-time=keys-only")


def test_collisions_of_a_new_key_ignore_how_numbers_are_spelt(db, tool):
    db.create(
        "orders", [order(1, rank={"N": "1.50"}), order(2, rank={"N": "1.5"}), order(3, rank={"N": "2"})]
    )
    collisions = findings(plan(tool, "--key", "rank", "--check-items", "all", code=4))["duplicate_keys"]
    assert (collisions["count"], named(collisions)) == (1, [1, 2])
    tool.run("apply", "orders", "--key", "rank", "--allow-invalid", "--yes", code=4)


def test_an_emptied_table_is_sampled_in_a_few_requests(db, tool, proxy):
    db.create("orders", 5)
    proxy.on("DescribeTable", faults.describe_as(ItemCount=10**9, TableSizeBytes=10**12))
    report = tool.run("plan", "orders", "--gsi", "by-customer=customer:S", "--json").json
    assert report["checks"]["items"] == 5 and proxy.count("Scan") < 200


def test_a_large_table_is_sampled_and_measured_whatever_its_item_count_says(dynalite):
    dynalite.db.create(
        "orders", [{**key(n), "customer": {"S": str(n)}} for n in range(6000)], capacity=(1, 1)
    )
    dynalite.proxy.on("DescribeTable", faults.describe_as(ItemCount=10, TableSizeBytes=10_000))
    report = plan(dynalite.tool, "--key", "customer")
    assert report["checks"]["items"] <= 2000 and not report["checks"]["complete"]
    assert report["estimate"]["items"] == pytest.approx(6000, rel=0.1)
    assert "key_sampled" in findings(report) and actions(report)[0] == "check_items"


def test_the_forecast_is_close_to_what_the_run_uses(dynalite):
    db, tool, capacity = dynalite.db, dynalite.tool, dynalite.proxy.capacity
    db.create("orders", [order(n, text={"S": "x" * (n % 40 * 100)}) for n in range(600)])
    options = (
        "--strategy",
        "rebuild",
        "--offline",
        "--price",
        "million-writes=1000",
        "--price",
        "million-reads=100",
    )
    estimate = plan(tool, *options)["estimate"]
    capacity.read_units.clear()
    tool.run("apply", "orders", *options, "--yes")
    reads = capacity.read_units["orders"] + capacity.read_units["orders_v2"]
    assert estimate["read_units"] == pytest.approx(reads, rel=0.15)
    assert estimate["write_units"] == pytest.approx(capacity.write_units["orders_v2"], rel=0.1)
    assert estimate["dollars"] == pytest.approx(
        estimate["write_units"] / 1000 + estimate["read_units"] / 10000, rel=0.01
    )
    assert estimate["writer_pause_seconds"] == estimate["seconds"]


def test_someone_elses_stream_means_a_comparison_at_cutover(db, tool):
    db.create("orders", 5, stream="KEYS_ONLY")
    report = plan(tool, *LSI)
    assert report["estimate"]["cutover"] == "compare" and "enable_stream" not in actions(report)
    assert "--offline" in plan(tool, "--key", "created", code=4)["error"]["message"]


def test_a_stack_that_owns_the_table_is_named(db, tool, proxy):
    db.create("orders", 5)
    tags = [{"Key": "aws:cloudformation:stack-name", "Value": "shop"}]
    proxy.on("ListTagsOfResource", faults.answer({"Tags": tags}))
    for options in (GSI, LSI):
        assert "stack shop" in findings(plan(tool, *options))["cloudformation"]["message"]


def test_capacity_that_starves_an_index_or_does_not_apply(db, tool):
    db.create("orders", 5, capacity=(100, 50))
    assert "starved_index" in findings(plan(tool, *GSI, "--capacity", "by-customer=10,10"))
    db.drop("orders")
    db.create("orders", 5)
    assert "capacity_ignored" in findings(plan(tool, *GSI, "--capacity", "by-customer=10,10"))


def test_a_target_is_not_taken_for_empty_after_an_empty_page(db, tool, proxy):
    db.create("orders", 5)
    db.create("orders_v2", [order(9)])
    empty_page = {"Count": 0, "ScannedCount": 0, "LastEvaluatedKey": key(0)}
    proxy.on("Scan", faults.answer(empty_page), nth=1, table="orders_v2")
    assert "already holds items" in plan(tool, "--strategy", "rebuild", code=4)["error"]["message"]


def test_a_fallback_reuses_the_checks_and_heeds_the_strategy(dynalite):
    db, tool, proxy = dynalite.db, dynalite.tool, dynalite.proxy
    db.create("orders", 20)
    command = ("apply", "orders", "--gsi", "by-customer=customer", "--json")
    assert (
        "in-place" in tool.run(*command, "--strategy", "in-place", "--yes", code=4).json["error"]["message"]
    )
    proxy.capacity.items_read.clear()
    report = tool.run(*command, code=4).json
    assert (report["strategy"], report["error"]["code"], report["checks"]["items"]) == (
        "rebuild",
        "needs_consent",
        20,
    )
    assert proxy.capacity.items_read["orders"] < 40 and db.tables() == ["orders"]


def test_a_saved_plan_is_enough_and_can_be_applied_again(db, tool):
    db.create("orders", 10, gsis=[index("old", "status:S")])
    derive = ("--derive", "owner={customer}", "--where", "status=OPEN")
    tool.run(
        "plan", "orders", "--gsi", "new=owner,created", *derive, "--drop-gsi", "old", "--out", "plan.json"
    )
    assert json.loads((tool.home / "plan.json").read_text())["basis"]["change"]["TableName"] == "orders"
    for _ in range(2):
        tool.run("apply", "--plan", "plan.json", "--yes")
        assert list(db.indexes("orders")) == ["new"]
    assert sum("owner" in item for item in db.items("orders")) == 4


@pytest.mark.parametrize("change", ["another index", "recreated"])
def test_a_saved_plan_is_refused_once_the_table_has_changed(db, tool, proxy, change):
    db.create("orders", 5)
    tool.run("plan", "orders", *GSI, "--out", "plan.json")
    if change == "recreated":
        db.drop("orders")
        db.create("orders", 5)
    else:
        tool.run("apply", "orders", "--gsi", "by-status=status")
    mutations = len(proxy.mutations())
    tool.run("apply", "--plan", "plan.json", "--yes", code=4)
    assert len(proxy.mutations()) == mutations


@pytest.mark.parametrize("reported", [7200, 10])
def test_a_sample_of_few_partition_keys_takes_a_likely_count_or_is_called_rough(dynalite, reported):
    items = [{"pk": {"S": f"c{n % 12}"}, "sk": {"N": str(n)}, "created": {"N": "1"}} for n in range(7200)]
    dynalite.db.create("orders", items, capacity=(1, 1))
    dynalite.proxy.on("DescribeTable", faults.describe_as(ItemCount=reported, TableSizeBytes=reported * 1000))
    report = plan(dynalite.tool, *LSI)
    assert not report["checks"]["complete"]
    assert (report["estimate"]["items"] == reported) == (reported == 7200)
    assert ("rough_estimate" in findings(report)) == (reported == 10)
