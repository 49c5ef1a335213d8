"""What a rebuild carries to the new table, and what it says of the rest."""

import json

import pytest
from support import faults, index
from support.scaling import KINDS, scale, scaling_of
from support.scenes import CUTOVER, FENCING, LIVE, OFFLINE, changes_to_table, detail, statuses

TAGS = [{"Key": f"team-{n}", "Value": str(n)} for n in range(23)]
KINESIS = "arn:aws:kinesis:us-east-1:111122223333:stream/changes"
INSIGHTS = "DescribeContributorInsights"


def ttl(db, table):
    return db.client.describe_time_to_live(TableName=table)["TimeToLiveDescription"].get("AttributeName")


def tags(db, table):
    pages = db.client.get_paginator("list_tags_of_resource").paginate(
        ResourceArn=db.describe(table)["TableArn"]
    )
    return [tag for page in pages for tag in page["Tags"]]


def policy(arn):
    resources = [arn, f"{arn}/index/*", "arn:aws:dynamodb:us-east-1:111122223333:table/orders-archive"]
    return {
        "Version": "2012-10-17",
        "Statement": [
            {
                "Effect": "Allow",
                "Principal": {"AWS": "arn:aws:iam::111122223333:root"},
                "Action": "dynamodb:Query",
                "Resource": resources,
            }
        ],
    }


def test_settings_that_would_disturb_the_copy_wait_for_cutover(db, tool, proxy):
    created = {
        "OnDemandThroughput": {"MaxReadRequestUnits": 900, "MaxWriteRequestUnits": 800},
        "SSESpecification": {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": "our-key"},
        "TableClass": "STANDARD_INFREQUENT_ACCESS",
    }
    db.create(
        "orders", 10, gsis=[index("old", "status:S")], Tags=TAGS, DeletionProtectionEnabled=True, **created
    )
    arn = db.describe("orders")["TableArn"]
    db.enable_ttl("orders", "expires")
    db.client.put_resource_policy(ResourceArn=arn, Policy=json.dumps(policy(arn)))
    recovery = {"PointInTimeRecoveryStatus": "ENABLED", "RecoveryPeriodInDays": 7}
    backups = {"ContinuousBackupsDescription": {"PointInTimeRecoveryDescription": recovery}}
    proxy.on(  # moto forgets the period
        "DescribeContinuousBackups",
        faults.answer(backups),
        when=lambda call: call.table == "orders" or proxy.count("UpdateContinuousBackups"),
    )
    proxy.on("UpdateContinuousBackups", faults.error("ContinuousBackupsUnavailableException"), times=2)
    owner = {"Key": "aws:cloudformation:stack-name", "Value": "shop"}
    proxy.on("ListTagsOfResource", faults.edit(lambda page: page["Tags"].append(owner)), table="orders")

    tool.run(*LIVE)
    (create,) = proxy.select("CreateTable", "orders_v2")
    assert created.items() <= create.json.items() and create.json["Tags"] == TAGS
    assert not ttl(db, "orders_v2") and not db.describe("orders_v2").get("DeletionProtectionEnabled")

    report = tool.run(*CUTOVER).json
    assert {name for name, status in statuses(report).items() if status == "carried"} == {
        *("billing mode", "on-demand caps", "indexes", "encryption key", "table class", "tags"),
        *("time to live", "point-in-time recovery", "deletion protection", "resource policy"),
    }
    assert ttl(db, "orders_v2") == "expires" and db.describe("orders_v2")["DeletionProtectionEnabled"]
    assert tags(db, "orders_v2") == TAGS
    assert json.loads(db.client.get_resource_policy(ResourceArn=f"{arn}_v2")["Policy"]) == policy(f"{arn}_v2")
    last = proxy.select("UpdateContinuousBackups")[-1]
    assert last.reply.ok and last.json["PointInTimeRecoverySpecification"]["RecoveryPeriodInDays"] == 7


def test_the_sources_own_stream_is_carried(db, tool):
    db.create("orders", 5, stream="OLD_IMAGE")
    tool.run(*LIVE)
    assert statuses(tool.run(*CUTOVER).json)["stream"] == "carried"
    assert db.stream("orders") == db.stream("orders_v2") == "OLD_IMAGE"


def test_auto_scaling_follows_each_index_and_a_new_one_gets_the_tables(db, tool):
    db.create(
        "orders", 5, gsis=[index(name, "status:S") for name in ("own", "fixed", "old")], capacity=(99, 99)
    )
    own = {"Write": (1, 9, 30.0)}
    scale(db, "orders")
    scale(db, "orders/index/own", own)
    scale(db, "orders/index/old", own)
    report = tool.run(*OFFLINE, "--gsi", "new=customer:S", "--drop-gsi", "old").json
    assert statuses(report)["auto scaling"] == "carried"
    assert scaling_of(db, "orders_v2") == KINDS
    expected = {"own": own, "fixed": {}, "old": {}, "by-time": {}, "new": KINDS}
    assert {name: scaling_of(db, f"orders_v2/index/{name}") for name in expected} == expected

    # Scale-in would cut the table before the application has moved.
    targets = db.service("application-autoscaling").describe_scalable_targets(ServiceNamespace="dynamodb")
    for each in targets["ScalableTargets"]:
        held = each.get("SuspendedState", {}).get("DynamicScalingInSuspended", False)
        assert held == ("orders_v2" in each["ResourceId"])
    assert "DynamicScalingInSuspended=false" in detail(report, "auto scaling")


@pytest.mark.parametrize("fails", [False, True], ids=["in force", "fails after HTTP 200"])
def test_kinesis_and_insights_are_awaited_to_their_final_status(db, tool, proxy, fails):
    def status(call, enable, final):
        """None until the target's setting is requested, then ENABLING for two reads, then `final`."""
        index = call.json.get("IndexName")
        asked = [each for each in proxy.select(enable) if each.json.get("IndexName") == index]
        reads = [each for each in proxy.select(call.op, call.table) if each.json.get("IndexName") == index]
        if not asked:
            return None
        return final if sum(each.time > asked[0].time for each in reads) > 2 else "ENABLING"

    def insights(call, forward):
        now = "ENABLED" if call.json.get("IndexName") != "quiet" else None
        if call.table != "orders":
            now = status(call, "UpdateContributorInsights", "FAILED" if fails else "ENABLED")
        found = {
            "ContributorInsightsStatus": now or "DISABLED",
            "FailureException": {"ExceptionDescription": "no rules left"},
        }
        mode = {"ContributorInsightsMode": "THROTTLED_KEYS"} if now else {}
        return faults.answer({**call.json, **found, **mode})(call, forward)

    def kinesis(call, forward):
        now = "ACTIVE"
        if call.table != "orders":
            now = status(call, "EnableKinesisStreamingDestination", "ENABLE_FAILED" if fails else "ACTIVE")
        destinations = [
            {"StreamArn": f"{KINESIS}-old", "DestinationStatus": "DISABLED"},
            {
                "StreamArn": KINESIS,
                "DestinationStatus": now or "DISABLED",
                "DestinationStatusDescription": "no such stream",
                **precision,
            },
        ]
        return faults.answer({"KinesisDataStreamDestinations": destinations})(call, forward)

    db.create("orders", 5, gsis=[index("watched", "status:S"), index("quiet", "customer:S")])
    precision = {"ApproximateCreationDateTimePrecision": "MICROSECOND"}
    proxy.on("DescribeKinesisStreamingDestination", kinesis)
    proxy.on(INSIGHTS, insights)
    proxy.on(("EnableKinesisStreamingDestination", "UpdateContributorInsights"), faults.answer({}))

    report = tool.run(*OFFLINE).json
    for name, cause in (("Kinesis destination", "no such stream"), ("Contributor Insights", "no rules left")):
        assert statuses(report)[name] == ("not_carried" if fails else "carried")
        assert (cause in detail(report, name)) == fails
    assert [call.json for call in proxy.select("EnableKinesisStreamingDestination")] == [
        {"TableName": "orders_v2", "StreamArn": KINESIS, "EnableKinesisStreamingConfiguration": precision}
    ]
    enabled = [call.json for call in proxy.select("UpdateContributorInsights")]
    assert {each.get("IndexName", "") for each in enabled} == {"", "watched"}
    assert {each["ContributorInsightsMode"] for each in enabled} == {"THROTTLED_KEYS"}


def test_a_setting_that_was_accepted_and_ignored_is_not_carried(db, tool, proxy):
    db.create("orders", 5, DeletionProtectionEnabled=True)
    db.enable_ttl("orders", "expires")
    proxy.on(("UpdateTimeToLive", "UpdateTable"), faults.answer({}))
    report = tool.run(*OFFLINE).json
    for name in ("time to live", "deletion protection"):
        assert statuses(report)[name] == "not_carried" and "does not show it" in detail(report, name)


def test_a_role_that_lacks_a_permission_fails_nothing(db, tool, proxy):
    db.create("orders", 5, Tags=TAGS, DeletionProtectionEnabled=True)
    db.enable_ttl("orders", "expires")
    proxy.on(("TagResource", "UpdateTimeToLive", "DescribeContinuousBackups"), faults.denied)
    proxy.on("CreateTable", faults.denied, when=lambda call: "Tags" in call.json)
    report = tool.run(*OFFLINE).json
    assert statuses(report).items() >= {
        ("tags", "not_carried"),
        ("time to live", "not_carried"),
        ("point-in-time recovery", "unreadable"),
        ("deletion protection", "carried"),
    }
    assert "dynamodb:UpdateTimeToLive" in detail(report, "time to live")


def test_an_adopted_target_is_compared_and_never_changed(db, tool, proxy):
    db.create("orders", 5, Tags=TAGS, DeletionProtectionEnabled=True)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    for table in ("orders", "orders_v2"):
        db.enable_ttl(table, "expires")
    assert statuses(tool.run(*OFFLINE).json).items() >= {
        ("time to live", "carried"),
        ("tags", "not_carried"),
        ("deletion protection", "not_carried"),
    }
    assert changes_to_table(proxy, "orders_v2") <= FENCING and not db.policy("orders_v2")


def test_dynalite_gets_the_tags_that_its_create_table_drops(dynalite):
    db = dynalite.db
    db.create("orders", 5)
    db.client.tag_resource(ResourceArn=db.describe("orders")["TableArn"], Tags=TAGS[:3])
    found = statuses(dynalite.tool.run(*OFFLINE).json)
    assert (found["tags"], found["point-in-time recovery"]) == ("carried", "unreadable")
    assert tags(db, "orders_v2") == TAGS[:3]


@pytest.mark.parametrize("fault", [faults.drop_after, faults.throttled], ids=["lost reply", "throttled"])
def test_a_passing_fault_loses_no_setting(db, tool, proxy, fault):
    db.create("orders", 5, stream="KEYS_ONLY", DeletionProtectionEnabled=True)
    db.enable_ttl("orders", "expires")
    for op in ("DescribeTimeToLive", "UpdateTimeToLive", "UpdateTable"):
        proxy.on(op, fault, nth=1)
    found = statuses(tool.run(*OFFLINE).json)
    assert found["time to live"] == found["deletion protection"] == found["stream"] == "carried"
    assert ttl(db, "orders_v2") == "expires" and db.stream("orders_v2") == "KEYS_ONLY"
