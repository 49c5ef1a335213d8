"""copy --create and copy --dry-run."""

import shlex

import pytest
from support import faults, index, order
from support.scaling import scale
from support.scenes import COPY, LIVE, detail, edited, kill_held, start_and_hold, statuses

CREATE = (*COPY, "--create")
DRY = (*COPY, "--dry-run")
FAR = ("--target-region", "eu-west-1")
KEY = {"SSESpecification": {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": "our-key"}}


def codes(report):
    return {each["code"] for each in report.get("findings", [])}


def is_protected(db, table="copy"):
    return db.describe(table).get("DeletionProtectionEnabled", False)


def test_the_target_is_made_like_the_source(db, tool, proxy):
    tags = [{"Key": "team", "Value": "shop"}]
    indexes = {"gsis": [index("by-status", "status:S")], "lsis": [index("by-time", "pk:S,created:N")]}
    more = {"Tags": tags, "DeletionProtectionEnabled": True, **KEY}
    db.create("orders", 30, capacity=(500, 400), stream="NEW_IMAGE", **indexes, **more)
    scale(db, "orders")
    kinesis = {"StreamArn": "arn:aws:kinesis:us-east-1:111122223333:stream/s", "DestinationStatus": "ACTIVE"}
    proxy.on(
        "DescribeKinesisStreamingDestination", faults.answer({"KinesisDataStreamDestinations": [kinesis]})
    )

    report = tool.run(*CREATE).json
    assert report["state"] == "verified"
    db.assert_same("orders", "copy")
    made = db.describe("copy")
    assert db.indexes("copy").keys() == {"by-status", "by-time"}
    assert made["ProvisionedThroughput"]["WriteCapacityUnits"] == 400
    assert made["SSEDescription"]["KMSMasterKeyArn"] == "our-key"
    assert db.client.list_tags_of_resource(ResourceArn=made["TableArn"])["Tags"] == tags
    assert is_protected(db) and db.stream("copy") == "NEW_IMAGE" and not db.policy("copy")
    assert proxy.select("UpdateTable", "copy")[0].time > proxy.item_writes("copy")[-1].time
    assert statuses(report)["auto scaling"] == "carried"
    assert not any(
        call.json.get("SuspendedState", {}).get("DynamicScalingInSuspended")
        for call in proxy.select("RegisterScalableTarget")
    )
    assert "two tables" in detail(report, "Kinesis destination")
    assert not proxy.count("EnableKinesisStreamingDestination") and not proxy.mutations("orders")

    changes = len(proxy.mutations())
    assert "target_exists" in codes(tool.run(*CREATE).json)
    assert len(proxy.mutations()) == changes


def test_a_table_that_exists_keeps_its_settings(db, tool):
    db.create("orders", 5, DeletionProtectionEnabled=True)
    db.create("copy")
    assert "settings" not in tool.run(*CREATE).json
    db.assert_same("orders", "copy")
    assert not is_protected(db)


@pytest.mark.parametrize("op", ["CreateTable", "BatchExecuteStatement", "UpdateTable"])
@pytest.mark.parametrize("applied", [False, True], ids=["lost", "applied"])
def test_a_rerun_finishes_the_table(aws, db, tool, op, applied):
    db.create("orders", 30, DeletionProtectionEnabled=True)
    kill_held(aws, *start_and_hold(aws, CREATE, op, nth=1, applied=applied))
    assert statuses(tool.run(*CREATE).json)["deletion protection"] == "carried"
    db.assert_same("orders", "copy")
    assert is_protected(db)


def test_an_old_intent_does_not_claim_a_later_table(aws, db, tool, proxy):
    db.create("orders", 5, DeletionProtectionEnabled=True)
    proxy.on("CreateTable", faults.denied)
    tool.run(*CREATE, code=1)
    proxy.clear()
    db.create("copy")
    proxy.on("DescribeTable", faults.describe_as(CreationDateTime=proxy.clock.now() + 7200), table="copy")
    tool.run(*CREATE)
    assert not is_protected(db)


def test_shards_that_start_together_make_one_table(db, tool):
    db.create("orders", 40, DeletionProtectionEnabled=True)
    shared = (*CREATE, "--state", "dynamodb:jobs")
    for run in [tool.start(*shared, "--shard", f"{number}/3") for number in range(3)]:
        report = run.wait().json
    assert not is_protected(db)
    tool.new_machine()
    assert tool.run(*shlex.split(report["next"])[1:], "--json").json["state"] == "verified"
    db.assert_same("orders", "copy")
    assert is_protected(db)


def test_a_key_that_cannot_cross_needs_consent(db, tool):
    db.create("orders", 5, **KEY)
    far = db.in_region("eu-west-1")
    assert "AWS managed key" in tool.run(*CREATE, *FAR, code=4).err
    assert not far.tables()
    assert statuses(tool.run(*CREATE, *FAR, "--yes").json)["encryption key"] == "not_carried"
    tool.run("copy", "orders", "orders", "--create", *FAR, "--target-kms-key", "their-key")
    assert far.describe("orders")["SSEDescription"]["KMSMasterKeyArn"] == "their-key"
    far.assert_holds("orders", db.items("orders"))


def test_a_rebuilds_stream_and_fence_are_not_copied(db, tool, proxy):
    proxy.policies.enforce()
    db.create("orders", 5)
    tool.run(*LIVE)
    tool.run(*CREATE)
    tool.run("copy", "orders_v2", "second", "--create")
    assert not db.stream("copy") and not db.policy("second")


def test_a_copy_that_is_refused_creates_nothing(db, tool, proxy):
    db.create("orders", [order(1, aws_dbe_foot={"B": b"x"})])
    assert "--allow-signed" in tool.run(*CREATE, code=4).err
    assert "no table absent" in tool.run("copy", "absent", "copy", "--create", code=1).err
    arn = db.describe("orders")["TableArn"] + "-copy"
    assert "not an ARN" in tool.run("copy", "orders", arn, "--create", code=2).err
    assert "needs --create" in tool.run(*COPY, "--target-kms-key", "k", code=2).err
    assert not proxy.mutations()


@pytest.mark.parametrize("create", [False, True], ids=["existing", "new"])
def test_a_dry_run_forecasts_the_copy_and_changes_nothing(db, tool, proxy, create):
    db.create("orders", 60, DeletionProtectionEnabled=True)
    if not create:
        db.create("copy")
    command = (*DRY, "--price", "million-writes=1000000", *["--create"] * create)
    report = tool.run(*command).json
    estimate = report["estimate"]
    assert (report["state"], estimate["items"], estimate["write_units"]) == ("planned", 60, 60)
    assert estimate["dollars"] == pytest.approx(60, abs=0.01) and "writer_pause_seconds" not in estimate
    assert ("settings" in report) == create
    assert "Forecast" in tool.run(*(word for word in command if word != "--json")).out
    assert not proxy.mutations() and not list(tool.home.iterdir())

    assert tool.run(*shlex.split(report["next"])[1:], "--json").json["copy"]["written"] == 60


def test_a_dry_run_that_is_stopped_suggests_a_dry_run(aws, db, proxy, tool):
    db.create("orders", 5)
    db.create("copy")
    proxy.on("Scan", faults.throttled)
    assert "--dry-run" in tool.run(*DRY, "--time-limit", "1s", code=75).json["next"]


def test_a_dry_run_refuses_what_the_copy_would(db, tool, proxy):
    db.create("orders", 5)
    db.create("copy", [edited(1)])
    db.create("rekeyed", keys="status:S")
    db.create("signed", [order(1, aws_dbe_foot={"B": b"x"})])
    cases = (("orders", "copy", 4), ("orders", "rekeyed", 2), ("orders", "absent", 1), ("signed", "copy", 4))
    for *tables, code in cases:
        dry, real = (
            tool.run("copy", *tables, "--json", *more, code=code).json for more in (["--dry-run"], [])
        )
        assert dry["error"] == real["error"] and ("estimate" in dry) == (code == 4)
    keeps, replaces = (tool.run(*DRY, option).json["estimate"] for option in ("--keep-target", "--overwrite"))
    assert keeps["read_units"] > replaces["read_units"]
    assert not proxy.mutations()


def test_a_dry_run_does_not_compare_large_tables(db, tool, proxy):
    db.create("orders", 5)
    db.create("copy", [edited(1)])
    proxy.on("DescribeTable", faults.describe_as(TableSizeBytes=10**10), table="copy")
    report = tool.run(*DRY).json
    assert "not_compared" in codes(report) and "verification" not in report


def test_a_dry_run_names_items_that_the_target_would_reject(db, tool):
    db.create("orders", [order(1), order(2, status={"N": "1"})])
    db.create("copy", gsis=[index("by-status", "status:S")])
    (finding,) = (each for each in tool.run(*DRY).json["findings"] if each["code"] == "would_be_rejected")
    assert finding["count"] == 1
