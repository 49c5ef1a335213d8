"""Changes that DynamoDB would accept, and that could break the application."""

import pytest
from support import faults, index, order
from support.metrics import consume
from support.scaling import scale, scaling_of
from support.scenes import LIVE, OFFLINE

DERIVE = ("apply", "orders", "--derive", "owner=C#{customer}", "--yes", "--json")
DROP = ("apply", "orders", "--drop-gsi", "old", "--json")
REPLACE = (*DROP, "--gsi", "old=customer:S")
OLD = index("old", "status:S")
BYTES = {"B": b"signed"}


def findings(run):
    return {each["code"]: each for each in run.json.get("findings", [])}


@pytest.mark.parametrize("mark", ["*amzn-ddb-map-sig*", "aws_dbe_foot"])
@pytest.mark.parametrize("checks", ["sample", "none"])
def test_signed_items_need_consent(db, tool, proxy, mark, checks):
    db.create("orders", [order(0), *(order(n, **{mark: BYTES}) for n in range(1, 4))])
    for command in (DERIVE, OFFLINE, (*OFFLINE, "--dry-run")):
        finding = findings(tool.run(*command, "--check-items", checks, code=4))["signed_items"]
        assert finding["count"] == 3 and "--allow-signed" in finding["message"]
    assert not proxy.mutations()
    tool.run("apply", "orders", "--gsi", "new=customer:S", "--check-items", checks)
    tool.run(*DERIVE, "--check-items", checks, "--allow-signed")
    assert all("owner" in item for item in db.items("orders"))


def test_and_so_does_a_copy_under_another_name(db, tool, proxy):
    db.create("orders", [order(n, aws_dbe_head=BYTES) for n in range(3)])
    db.create("copy")
    db.in_region("eu-west-1").create("orders")
    assert "--allow-signed" in tool.run("copy", "orders", "copy", code=4).err
    assert not proxy.mutations()
    tool.run("copy", "orders", "orders", "--target-region", "eu-west-1")
    tool.run("copy", "orders", "copy", "--allow-signed")
    db.assert_same("orders", "copy")


def global_table(*regions):
    group = [{"RegionName": region} for region in regions]
    return faults.answer({"GlobalTableDescription": {"ReplicationGroup": group}})


def test_a_legacy_global_table_is_refused(db, tool, proxy):
    db.create("orders", 5, stream="NEW_AND_OLD_IMAGES")
    proxy.on("DescribeGlobalTable", global_table("us-east-1", "eu-west-1"))
    for command in (LIVE, DERIVE):
        assert findings(tool.run(*command, code=4))["legacy_replicas"]["severity"] == "error"
    assert not proxy.mutations()
    added = tool.run("apply", "orders", "--gsi", "new=customer:S", "--json")
    assert findings(added)["legacy_replicas"]["severity"] == "warning"


def test_cutover_refuses_one_too(aws, db, tool, proxy):
    db.create("orders", 5, stream="NEW_AND_OLD_IMAGES")
    tool.run(*LIVE)
    proxy.on("DescribeGlobalTable", global_table("us-east-1", "eu-west-1"))
    assert "has replicas" in tool.run("cutover", "orders", "--yes", code=4).err


@pytest.mark.parametrize("answer", [global_table("us-east-1"), faults.error("GlobalTableNotFoundException")])
def test_a_table_in_one_region_is_not(db, tool, proxy, answer):
    db.create("orders", 5, stream="NEW_AND_OLD_IMAGES")
    proxy.on("DescribeGlobalTable", answer)
    proxy.on("DescribeTable", faults.describe_as(Replicas=[{"RegionName": "us-east-1"}]), table="orders")
    assert not {"legacy_replicas", "replicas_unknown"} & set(findings(tool.run(*DERIVE)))


def test_where_that_cannot_be_asked_the_items_tell(db, tool, proxy):
    db.create("orders", 5, stream="NEW_AND_OLD_IMAGES")
    proxy.on("DescribeGlobalTable", faults.denied)
    assert "replicas_unknown" in findings(tool.run(*LIVE, "--dry-run"))
    db.put("orders", order(9, **{"aws:rep:updateregion": {"S": "eu-west-1"}}))
    assert "dynamodb:DescribeGlobalTable" in tool.run(*LIVE, "--check-items", "none", code=4).err


def test_a_raised_quota_drops_nothing_early(db, tool, proxy):
    proxy.indexes.quota = 25
    db.create("orders", 5, gsis=[OLD, *(index(f"more-{n}", "status:S") for n in range(19))])
    tool.run(*DROP, "--gsi", "new=customer:S", "--yes")
    assert [b"Create" in call.body for call in proxy.select("UpdateTable")] == [True, False]
    assert "index_quota" in findings(tool.run("apply", "orders", "--gsi", "extra=customer:S", "--json"))
    assert len(db.indexes("orders")) == 21


def test_findings_name_items_and_never_their_values(db, tool):
    db.create("orders", [order(n, email={"S": "private@example.com"}) for n in range(120)])
    run = tool.run(
        "plan", "orders", "--key", "email", "--gsi", "new=email", "--check-items", "all", "--json", code=4
    )
    assert {"skewed_key", "duplicate_keys"} <= set(findings(run)) and "private@" not in run.text


@pytest.mark.parametrize("command", [DROP, REPLACE, (*DROP, "--strategy", "rebuild", "--offline")])
def test_an_index_that_is_being_read_stays_without_its_own_flag(db, tool, proxy, command):
    db.create("orders", 5, gsis=[index("other", "status:S"), OLD])
    consume(db, "Read", 0.01, index="old", hours_ago=20)
    assert "--allow-index-in-use" in findings(tool.run(*command, "--yes", code=4))["index_in_use"]["message"]
    assert not proxy.mutations()
    assert (
        "recent reads of old" in tool.run(*command, "--allow-index-in-use", code=4).json["error"]["message"]
    )
    tool.run(*command, "--allow-index-in-use", "--yes")


def test_an_idle_index_is_dropped_without_ado(db, tool):
    db.create("orders", 5, gsis=[index("other", "status:S"), OLD])
    consume(db, "Read", 0, index="old")
    consume(db, "Read", 50, index="old", hours_ago=30)
    consume(db, "Write", 50, index="old")
    consume(db, "Read", 50, index="other")
    assert not findings(tool.run(*DROP, "--yes"))


def test_reads_in_another_region_count(db, tool, proxy):
    for witness, reads in ((db, 0), (db.in_region("eu-west-1"), 5)):
        witness.create("orders", 1, gsis=[OLD])
        consume(witness, "Read", reads, index="old")
    proxy.on("DescribeTable", faults.describe_as(Replicas=[{"RegionName": "eu-west-1"}]))
    assert "index_in_use" in findings(tool.run(*DROP, "--yes", code=4))


@pytest.mark.parametrize("denied", [False, True], ids=["no data", "denied"])
def test_the_plan_and_the_question_say_what_a_replacement_risks(db, tool, proxy, denied):
    db.create("orders", 5, gsis=[OLD])
    if denied:
        proxy.on("GetMetricData", faults.denied)
    run = tool.run(*REPLACE, code=4)
    assert {"index_replaced", "index_use_unknown"} <= set(findings(run))
    assert "while the table serves" not in run.json["reason"]
    question = run.json["error"]["message"]
    assert "Queries on old will fail" in question and "CloudWatch cannot tell" in question


def test_auto_scaling_goes_with_its_index(db, tool, proxy):
    db.create("orders", 5, gsis=[OLD, index("other", "status:S")], capacity=(50, 50))
    for resource in ("orders", "orders/index/old", "orders/index/other"):
        scale(db, resource)
    tool.run(*DROP, "--yes", "--no-wait")
    assert not scaling_of(db, "orders/index/old")
    assert scaling_of(db, "orders") and scaling_of(db, "orders/index/other")

    proxy.on("DeregisterScalableTarget", faults.denied)
    run = tool.run("apply", "orders", "--drop-gsi", "other", "--yes", "--json")
    assert "deregister-scalable-target" in findings(run)["auto_scaling"]["message"]


def test_and_with_a_cancelled_build(db, tool, proxy):
    proxy.indexes.backfill_seconds = float("inf")
    db.create("orders", 5, capacity=(50, 50))
    scale(db, "orders")
    tool.run("apply", "orders", "--gsi", "new=customer:S", "--no-wait")
    assert scaling_of(db, "orders/index/new")
    tool.run("abort", "orders", "--index", "new", "--yes")
    assert not scaling_of(db, "orders/index/new")
