"""What a rebuild carries to the new table, and what it says of the rest."""

import json

import pytest
from support import faults, index
from support.scaling import KINDS, scale, scaling_of
from support.scenes import CUTOVER, LIVE, OFFLINE

TAGS = [{"Key": f"team-{n}", "Value": str(n)} for n in range(23)]
KINESIS = "arn:aws:kinesis:us-east-1:111122223333:stream/changes"
INSIGHTS = "DescribeContributorInsights"


def statuses(report):
    return {each["name"]: each["status"] for each in report["settings"]}


def detail(report, name):
    return next(each["detail"] for each in report["settings"] if each["name"] == name)


def expire_by(db, table, attribute):
    db.client.update_time_to_live(
        TableName=table, TimeToLiveSpecification={"Enabled": True, "AttributeName": attribute}
    )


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
        "Statement": [
            {
                "Effect": "Allow",
                "Principal": {"AWS": "arn:aws:iam::111122223333:root"},
                "Action": "dynamodb:Query",
                "Resource": resources,
            }
        ]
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
    expire_by(db, "orders", "expires")
    db.client.put_resource_policy(ResourceArn=arn, Policy=json.dumps(policy(arn)))
    recovery = {"PointInTimeRecoveryStatus": "ENABLED", "RecoveryPeriodInDays": 7}
    backups = {"ContinuousBackupsDescription": {"PointInTimeRecoveryDescription": recovery}}
    proxy.on("DescribeContinuousBackups", faults.answer(backups), table="orders")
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


def test_what_moto_lacks_is_sent_as_the_service_documents_it(db, tool, proxy):
    def insights(call, forward):
        on = call.table == "orders" and call.json.get("IndexName") != "quiet"
        mode = {"ContributorInsightsMode": "THROTTLED_KEYS"} if on else {}
        status = {"ContributorInsightsStatus": "ENABLED" if on else "DISABLED"}
        return faults.answer({**call.json, **status, **mode})(call, forward)

    db.create("orders", 5, gsis=[index("watched", "status:S"), index("quiet", "customer:S")])
    precision = {"ApproximateCreationDateTimePrecision": "MICROSECOND"}
    destinations = [
        {"StreamArn": f"{KINESIS}-old", "DestinationStatus": "DISABLED"},
        {"StreamArn": KINESIS, "DestinationStatus": "ACTIVE", **precision},
    ]
    described = faults.answer({"KinesisDataStreamDestinations": destinations})
    proxy.on("DescribeKinesisStreamingDestination", described, table="orders")
    proxy.on(INSIGHTS, insights)
    proxy.on(("EnableKinesisStreamingDestination", "UpdateContributorInsights"), faults.answer({}))

    found = statuses(tool.run(*OFFLINE).json)
    assert found["Kinesis destination"] == found["Contributor Insights"] == "carried"
    assert [call.json for call in proxy.select("EnableKinesisStreamingDestination")] == [
        {"TableName": "orders_v2", "StreamArn": KINESIS, "EnableKinesisStreamingConfiguration": precision}
    ]
    enabled = [call.json for call in proxy.select("UpdateContributorInsights")]
    assert sorted(each.get("IndexName", "") for each in enabled) == ["", "watched"]
    assert {each["ContributorInsightsMode"] for each in enabled} == {"THROTTLED_KEYS"}


def test_warm_throughput_is_listed_and_not_bought(db, tool, proxy):
    db.create("orders", 5, WarmThroughput={"ReadUnitsPerSecond": 12000, "WriteUnitsPerSecond": 30000})
    report = tool.run(*OFFLINE).json
    assert statuses(report)["warm throughput"] == "not_carried" and "30000" in detail(
        report, "warm throughput"
    )
    assert not any(b"WarmThroughput" in call.body for call in proxy.mutations())


def test_a_role_that_lacks_a_permission_fails_nothing(db, tool, proxy):
    db.create("orders", 5, Tags=TAGS, DeletionProtectionEnabled=True)
    expire_by(db, "orders", "expires")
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
        expire_by(db, table, "expires")
    assert statuses(tool.run(*OFFLINE).json).items() >= {
        ("time to live", "carried"),
        ("tags", "not_carried"),
        ("deletion protection", "not_carried"),
    }
    assert proxy.mutations("orders_v2") == proxy.item_writes("orders_v2")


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
    expire_by(db, "orders", "expires")
    for op in ("DescribeTimeToLive", "UpdateTimeToLive", "UpdateTable"):
        proxy.on(op, fault, nth=1)
    found = statuses(tool.run(*OFFLINE).json)
    assert found["time to live"] == found["deletion protection"] == found["stream"] == "carried"
    assert ttl(db, "orders_v2") == "expires" and db.stream("orders_v2") == "KEYS_ONLY"
