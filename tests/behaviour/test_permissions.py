"""--iam-policy: each route runs under exactly the printed policy, and leaves no grant of it unexplained."""

import fnmatch
import json

import pytest
from support import faults, index, order
from support.scaling import scale
from support.scenes import ABORT, CUTOVER, STATUS, SYNC, kill_held, start_and_hold

PREFIXES = {"monitoring": "cloudwatch"}
STREAM_MEMBERS = ("StreamArn", "ShardIterator")
ON_NO_TABLE = ("DescribeLimits", "ListTables", "ListExports", "ListImports")
LSI = ("orders", "--lsi", "by-time=created:N")
APPLY = ("apply", *LSI, "--yes")
SWITCH = (*CUTOVER, "--switch", "true")
INSERTS = {"PartiQLInsert orders_v2", "PutItem orders_v2"}
WATCH = {f"{op} orders_v2/stream/*" for op in ("DescribeStream", "GetShardIterator", "GetRecords")}

IF_THE_OWNER_ADDS_A_STREAM = {"GetResourcePolicy orders/stream/*"}


def resource(call, account):
    if call.service != "dynamodb" or call.op in ON_NO_TABLE:
        return "*"
    if "GlobalTableName" in call.json:
        return f"arn:aws:dynamodb::{account}:global-table/{call.json['GlobalTableName']}"
    arn = f"arn:aws:dynamodb:{call.region}:{account}:table/{call.table}"
    if call.op in ("DescribeExport", "DescribeImport"):
        return f"{arn}/{call.op.removeprefix('Describe').lower()}/any"
    if "IndexName" in call.json:
        return f"{arn}/index/{call.json['IndexName']}"
    on_stream = any(member in call.json for member in STREAM_MEMBERS) or "/stream/" in call.json.get(
        "ResourceArn", ""
    )
    return f"{arn}/stream/any" if on_stream else arn


def actions(call):
    """What IAM checks for a call. CreateTable also needs the actions of what it sets inline."""
    if call.op == "ListStreams":  # asked only of endpoints that are not AWS's
        return []
    names = [f"PartiQL{each.verb}" for each in call.statements] or [call.op]
    if call.op == "CreateTable":
        inline = {"Tags": "TagResource", "ResourcePolicy": "PutResourcePolicy"}
        names += [action for member, action in inline.items() if member in call.json]
    return [f"{PREFIXES.get(call.service, call.service)}:{name}" for name in names]


def meets_condition(statement, call):
    if "Condition" not in statement:
        return True
    patterns = statement["Condition"]["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
    (partition_key,) = next(iter(call.json["Key"].values())).values()
    return any(fnmatch.fnmatchcase(partition_key, pattern) for pattern in patterns)


def grants_in(policy):
    return {(action, each["Resource"]) for each in policy["Statement"] for action in each["Action"]}


def policy_of(tool, *change, command="plan"):
    return json.loads(tool.run(command, *change, "--iam-policy").out)


def grants_of(tool, *change):
    return grants_in(policy_of(tool, *change))


class Role:
    """From now on the proxy denies every call of the tool's that this policy does not allow."""

    def __init__(self, proxy, policy):
        self.account, self.policy = proxy.account, policy
        self.used, self.denied = set(), set()
        self.assume(proxy)

    def assume(self, proxy):
        """IAM comes before any other rule of the proxy."""
        proxy.on(None, self)
        proxy.rules.insert(0, proxy.rules.pop())

    def __call__(self, call, forward):
        arn = resource(call, self.account)
        for action in actions(call):
            allowing = {
                (action, each["Resource"])
                for each in self.policy["Statement"]
                if action in each["Action"]
                and fnmatch.fnmatchcase(arn, each["Resource"])
                and meets_condition(each, call)
            }
            if not allowing:
                self.denied.add(f"{action} on {arn}")
                return faults.denied(call, forward)
            self.used |= allowing
        return forward(call)

    def unused(self):
        """The grants that no call needed, as "Action table". Fails if any call was denied."""
        assert not self.denied
        spare = grants_in(self.policy) - self.used
        return {f"{action.partition(':')[2]} {arn.rpartition(':table/')[2]}" for action, arn in spare}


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
    role = Role(proxy, policy_of(tool, *change))
    assert not proxy.count("Scan")
    tool.run("apply", *change, "--yes")
    tool.run(*STATUS, "--state", "dynamodb:jobs")
    assert role.unused() <= {"BatchGetItem orders", "Query orders/index/*"}  # for an index that lags


@pytest.fixture
def orders(db, proxy):
    proxy.policies.enforce()
    db.create("orders", 30, Tags=[{"Key": "team", "Value": "shop"}], DeletionProtectionEnabled=True)
    db.enable_ttl("orders", "ttl")
    without_unreadable_settings(proxy)


def lose_fence(db):
    db.client.delete_resource_policy(ResourceArn=db.describe("orders_v2")["TableArn"])


@pytest.mark.usefixtures("orders")
def test_a_fenced_rebuild_with_sync_abort_and_a_switch(db, tool, proxy):
    role = Role(proxy, policy_of(tool, *LSI))
    tool.run(*APPLY)
    tool.run(*ABORT)
    tool.run(*APPLY)
    assert grants_of(tool, *LSI) >= grants_in(role.policy)
    db.put("orders", order(50))
    for command in (SYNC, STATUS, SWITCH):
        tool.run(*command)
    assert db.policy("orders") and not db.policy("orders_v2")
    # The tests below use the inserts and the watch. Reads by key are for differences and the last changes.
    assert (
        role.unused()
        == INSERTS | WATCH | {"BatchGetItem orders", "BatchGetItem orders_v2"} | IF_THE_OWNER_ADDS_A_STREAM
    )


@pytest.mark.usefixtures("orders")
def test_a_provisioned_load_with_deferred_indexes(db, tool, proxy):
    change = (*LSI, "--gsi", "by-status=status:S", "--load", "provisioned", "--defer-indexes")
    role = Role(proxy, policy_of(tool, *change))
    tool.run("apply", *change, "--yes")
    assert not role.unused() & {
        "ListTables *",
        "DescribeLimits *",
        "DescribeTable *",
        "Scan orders_v2/index/*",
    }


@pytest.mark.usefixtures("orders")
def test_a_load_through_s3(aws, db, tool, proxy):
    db.back_up("orders")
    change = ("orders", "--key", "status:S,created:N", "--load", "s3://exports/orders")
    role = Role(proxy, policy_of(tool, *change))
    for op in ("ExportTableToPointInTime", "ImportTable"):
        kill_held(aws, *start_and_hold(aws, ("apply", *change, "--yes"), op, nth=1, applied=True))
        role.assume(proxy)
        without_unreadable_settings(proxy)
    tool.run("apply", *change, "--yes")
    tool.run(*SWITCH)
    assert not [grant for grant in role.unused() if "port" in grant.split()[0] or "CreateTable" in grant]
    objects = "arn:aws:s3:::exports/orders/AWSDynamoDB/*"
    assert {("s3:PutObject", objects), ("s3:GetObject", objects)} <= grants_in(role.policy)


@pytest.mark.usefixtures("orders")
def test_a_rebuild_that_loses_its_fence_inserts_and_watches(aws, db, tool, proxy):
    role = Role(proxy, policy_of(tool, *LSI))
    kill_held(aws, *start_and_hold(aws, APPLY, nth=1))
    role.assume(proxy)
    without_unreadable_settings(proxy)
    lose_fence(db)
    tool.run(*APPLY)
    lose_fence(db)
    tool.run(*ABORT)
    assert not role.unused() & (INSERTS | WATCH)


@pytest.mark.usefixtures("orders")
def test_a_cutover_that_gives_up_reopens_the_source(db, tool, proxy):
    role = Role(proxy, policy_of(tool, *LSI))
    tool.run(*APPLY)
    proxy.on("UpdateTable", faults.error("ValidationException"), table="orders")
    tool.run(*SWITCH, code=1)
    assert "DeleteResourcePolicy orders" not in role.unused() and not db.policy("orders")


def test_the_source_may_lose_only_a_probes_key(db, tool):
    db.create("orders", 1)
    on_source = [each for each in policy_of(tool, *LSI)["Statement"] if each["Resource"].endswith("/orders")]
    writes = {
        f"dynamodb:{op}" for op in ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "PartiQLInsert")
    }
    (probes,) = [each for each in on_source if writes.intersection(each["Action"])]
    assert probes["Action"] == ["dynamodb:DeleteItem"]
    assert probes["Condition"] == {"ForAllValues:StringLike": {"dynamodb:LeadingKeys": ["9" + "?" * 19]}}


def test_closing_the_owners_stream(db, tool, proxy):
    proxy.policies.enforce()
    db.create("orders", 10, stream="NEW_IMAGE")
    without_unreadable_settings(proxy)
    assert "dynamodb:UpdateTable" not in policy_of(tool, *LSI, "--no-fence")["Statement"][0]["Action"]
    role = Role(proxy, policy_of(tool, *LSI))
    tool.run(*APPLY)
    tool.run(*SWITCH, "--close-stream")
    assert "UpdateTable orders" not in role.unused()
    assert (db.stream("orders"), db.stream("orders_v2")) == (None, "NEW_IMAGE")


@pytest.mark.usefixtures("orders")
def test_a_rebuild_without_fences(db, tool, proxy):
    role = Role(proxy, policy_of(tool, *LSI, "--no-fence"))
    tool.run(*APPLY, "--no-fence")
    tool.run(*ABORT)
    tool.run(*APPLY, "--no-fence")
    db.put("orders", order(50))
    for command in (SYNC, STATUS, CUTOVER):
        tool.run(*command)
    assert role.unused() == IF_THE_OWNER_ADDS_A_STREAM


@pytest.mark.usefixtures("orders")
def test_a_planner_that_may_not_read_the_resource_policy_gets_the_fences_grants(tool, proxy):
    grants = grants_of(tool, *LSI)
    proxy.on("GetResourcePolicy", faults.denied)
    assert grants_of(tool, *LSI) >= grants


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize("fenced", [True, False])
def test_a_revert_and_its_cutover(db, tool, proxy, fenced):
    assert "no rebuild of orders" in tool.run("revert", "orders", "--iam-policy", code=1).err
    tool.run(*APPLY, *(() if fenced else ("--no-fence",)))
    mutations = len(proxy.mutations())
    in_advance = policy_of(tool, "orders", command="revert")
    assert len(proxy.mutations()) == mutations
    tool.run(*CUTOVER)
    assert policy_of(tool, "orders", command="revert") == in_advance

    role = Role(proxy, in_advance)
    db.put("orders_v2", order(50))
    revert = ("revert", "orders", "--yes", *(() if fenced else ("--overwrite",)))
    tool.run(*revert)
    tool.run("abort", "orders_v2", "--yes")
    tool.run(*revert)
    tool.run("cutover", "orders_v2", "--yes", *(("--switch", "true") if fenced else ()))
    db.assert_same("orders_v2", "orders")
    if_a_setting_has_changed = {"TagResource orders", "UpdateTimeToLive orders", "UpdateTable orders"}
    if_it_has_a_stream = {"GetResourcePolicy orders/stream/*", "GetResourcePolicy orders_v2/stream/*"}
    if_a_fence_fails = {each.replace("_v2", "") for each in INSERTS | WATCH} | {
        "DeleteResourcePolicy orders_v2"
    }
    assert role.unused() <= if_a_setting_has_changed | if_it_has_a_stream | if_a_fence_fails
    assert fenced == any("PutResourcePolicy" in action for action, _ in grants_in(in_advance))


@pytest.mark.parametrize("options", [(), ("--no-fence",)])
def test_an_offline_rebuild_into_an_adopted_table(db, tool, proxy, options):
    proxy.policies.enforce()
    db.create("orders", 30)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    without_unreadable_settings(proxy)
    role = Role(proxy, policy_of(tool, *LSI, "--offline", *options))
    tool.run(*APPLY, "--offline", *options)
    tool.run(*STATUS)
    for_a_difference = {"BatchGetItem orders", "BatchGetItem orders_v2", "BatchWriteItem orders_v2"}
    assert role.unused() <= for_a_difference | (
        set() if options else INSERTS | {"DeleteResourcePolicy orders"}
    )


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
    role = Role(proxy, policy_of(tool, "orders", "--drop-gsi", "old"))
    tool.run("apply", "orders", "--drop-gsi", "old", "--yes")
    tool.run(*STATUS)
    assert proxy.count("DeregisterScalableTarget") and proxy.count("DescribeGlobalTable")
    assert role.unused() == {"DescribeGlobalTable orders"}  # AWS checks the table's ARN as well


def test_abort_may_compare_both_tables(db, tool):
    db.create("orders", 1)
    grants = {(action, arn.rpartition("/")[2]) for action, arn in grants_of(tool, *LSI)}
    for table in ("orders", "orders_v2"):
        assert {("dynamodb:Scan", table), ("dynamodb:BatchGetItem", table)} <= grants


def test_counting_an_index_that_is_there_already(db, tool, proxy):
    db.create("orders", 10, gsis=[index("old", "status:S")])
    without_unreadable_settings(proxy)
    change = ("orders", "--gsi", "old=status", "--verify", "content")
    role = Role(proxy, policy_of(tool, *change))
    tool.run("apply", *change)
    assert proxy.count("Scan")
    tool.run(*STATUS)
    assert role.unused() <= {"BatchGetItem orders", "Query orders/index/*"}  # for an index that lags
