"""plan --iam-policy, held against the calls that the route really makes: none missing, none to spare."""

import fnmatch
import json

from support import faults, index, order
from support.scaling import scale
from support.scenes import ABORT, CUTOVER, STATUS, SYNC

PREFIXES = {"monitoring": "cloudwatch"}
STREAM_MEMBERS = ("StreamArn", "ShardIterator")
LSI = ("orders", "--lsi", "by-time=created:N")


def resource(call, account):
    if call.service != "dynamodb":
        return "*"
    if "GlobalTableName" in call.json:
        return f"arn:aws:dynamodb::{account}:global-table/{call.json['GlobalTableName']}"
    arn = f"arn:aws:dynamodb:{call.region}:{account}:table/{call.table}"
    if "IndexName" in call.json:
        return f"{arn}/index/{call.json['IndexName']}"
    on_stream = any(member in call.json for member in STREAM_MEMBERS) or "/stream/" in call.json.get(
        "ResourceArn", ""
    )
    return f"{arn}/stream/any" if on_stream else arn


def grants_of(tool, *change):
    policy = json.loads(tool.run("plan", *change, "--iam-policy").out)
    return {(action, each["Resource"]) for each in policy["Statement"] for action in each["Action"]}


def unused(grants, proxy):
    """Fails for a call that no grant allows. Returns the grants that no call needed, as "Action table"."""
    needed = set()
    for call in proxy.calls:
        if call.op != "ListStreams":  # asked only of endpoints that are not AWS's
            action, arn = (
                f"{PREFIXES.get(call.service, call.service)}:{call.op}",
                resource(call, proxy.account),
            )
            allowing = {
                grant for grant in grants if grant[0] == action and fnmatch.fnmatchcase(arn, grant[1])
            }
            assert allowing, f"the policy lacks {action} on {arn}"
            needed |= allowing
    return {f"{action.partition(':')[2]} {arn.rpartition(':table/')[2]}" for action, arn in grants - needed}


def without_unreadable_settings(proxy):
    """moto lacks these, and a setting that cannot be read is granted in case it is there."""
    proxy.on("DescribeKinesisStreamingDestination", faults.answer({"KinesisDataStreamDestinations": []}))
    proxy.on("DescribeContributorInsights", faults.answer({"ContributorInsightsStatus": "DISABLED"}))


def test_in_place_with_a_derive_and_a_drop(db, tool, proxy):
    db.create("orders", 10, gsis=[index("old", "status:S")], capacity=(100, 100))
    without_unreadable_settings(proxy)
    change = (
        "orders",
        "--gsi",
        "new=owner",
        "--derive",
        "owner=C#{customer}",
        "--drop-gsi",
        "old",
        "--state",
        "dynamodb:jobs",
    )
    grants = grants_of(tool, *change)
    assert not proxy.count("Scan")
    tool.run("apply", *change, "--yes")
    tool.run(*STATUS, "--state", "dynamodb:jobs")
    assert unused(grants, proxy) <= {"BatchGetItem orders", "Query orders/index/*"}  # for an index that lags


def test_a_live_rebuild_with_sync_abort_and_cutover(db, tool, proxy):
    db.create("orders", 10, Tags=[{"Key": "team", "Value": "shop"}], DeletionProtectionEnabled=True)
    db.client.update_time_to_live(
        TableName="orders", TimeToLiveSpecification={"Enabled": True, "AttributeName": "ttl"}
    )
    without_unreadable_settings(proxy)
    grants = grants_of(tool, *LSI)
    tool.run("apply", *LSI, "--yes")
    tool.run(*ABORT)
    tool.run("apply", *LSI, "--yes")
    assert grants_of(tool, *LSI) >= grants
    db.put("orders", order(50))
    for command in (SYNC, STATUS, CUTOVER):
        tool.run(*command)
    # AWS checks the first for the tags in CreateTable; a resumed apply calls the second.
    assert unused(grants, proxy) <= {"TagResource orders_v2", "GetResourcePolicy orders/stream/*"}


def test_an_offline_rebuild_into_an_adopted_table(db, tool, proxy):
    db.create("orders", 10)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    without_unreadable_settings(proxy)
    grants = grants_of(tool, *LSI, "--offline")
    tool.run("apply", *LSI, "--offline", "--yes")
    assert unused(grants, proxy) <= {"BatchGetItem orders", "BatchGetItem orders_v2"}  # for a difference


def test_a_customer_key_and_replicas(db, tool, proxy):
    db.create("orders", 1)
    key = "arn:aws:kms:us-east-1:111122223333:key/1"
    encryption = {"Status": "ENABLED", "SSEType": "KMS", "KMSMasterKeyArn": key}
    proxy.on("DescribeTable", faults.describe_as(SSEDescription=encryption), table="orders")
    needed = ("CreateGrant", "Decrypt", "DescribeKey", "Encrypt", "GenerateDataKey*", "ReEncrypt*")
    assert {(f"kms:{action}", key) for action in needed} <= grants_of(tool, *LSI)
    proxy.on("DescribeTable", faults.describe_as(Replicas=[{"RegionName": "eu-west-1"}]))
    grants = grants_of(tool, "orders", "--gsi", "new=status")
    assert ("dynamodb:DescribeTable", f"arn:aws:dynamodb:eu-west-1:{proxy.account}:table/orders") in grants
    assert ("kms:Decrypt", key) in grants and ("kms:CreateGrant", key) not in grants


def test_kinesis_grants_name_the_stream_where_it_is_known(db, tool, proxy):
    def kinesis(*change):
        return {(action[8:], on) for action, on in grants_of(tool, *change) if action.startswith("kinesis:")}

    db.create("orders", 1)
    assert {("DescribeStreamSummary", "*"), ("PutRecords", "*")} <= kinesis(*LSI)  # moto cannot tell
    arn = "arn:aws:kinesis:us-east-1:111122223333:stream/changes"
    described = {"KinesisDataStreamDestinations": [{"StreamArn": arn, "DestinationStatus": "ACTIVE"}]}
    proxy.on("DescribeKinesisStreamingDestination", faults.answer(described))
    describing = {("DescribeStream", arn), ("DescribeStreamSummary", arn)}
    assert kinesis(*LSI) == describing | {("PutRecords", arn), ("ListStreams", "*")}
    assert kinesis("orders", "--gsi", "new=status") == describing


def test_a_drop_with_auto_scaling_on_a_table_that_may_be_global(db, tool, proxy):
    db.create("orders", 5, gsis=[index("old", "status:S")], capacity=(50, 50), stream="NEW_AND_OLD_IMAGES")
    scale(db, "orders/index/old")
    without_unreadable_settings(proxy)
    grants = grants_of(tool, "orders", "--drop-gsi", "old")
    tool.run("apply", "orders", "--drop-gsi", "old", "--yes")
    assert proxy.count("DeregisterScalableTarget") and proxy.count("DescribeGlobalTable")
    assert unused(grants, proxy) == {"DescribeGlobalTable orders"}  # AWS checks the table's ARN as well


def test_abort_may_compare_both_tables(db, tool):
    db.create("orders", 1)
    grants = {(action, arn.rpartition("/")[2]) for action, arn in grants_of(tool, *LSI)}
    for table in ("orders", "orders_v2"):
        assert {("dynamodb:Scan", table), ("dynamodb:BatchGetItem", table)} <= grants


def test_counting_an_index_that_is_there_already(db, tool, proxy):
    db.create("orders", 10, gsis=[index("old", "status:S")])
    without_unreadable_settings(proxy)
    change = ("orders", "--gsi", "old=status", "--verify", "content")
    grants = grants_of(tool, *change)
    tool.run("apply", *change)
    assert proxy.count("Scan")
    assert unused(grants, proxy) <= {"BatchGetItem orders", "Query orders/index/*"}  # for an index that lags
