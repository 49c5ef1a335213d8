"""A rebuild into another account, Region or endpoint."""

import json
import shlex

import botocore.exceptions
import pytest
from support import faults, index, key, order
from support.scenes import (
    ABORT,
    CUTOVER,
    STATUS,
    SYNC,
    changes_policy,
    detail,
    edited,
    kill_held,
    start_and_hold,
    statuses,
)
from support.writer import Writer
from test_permissions import Role, without_unreadable_settings

MOVE = ("apply", "orders", "--yes", "--json")
REVERT = ("revert", "orders", "--yes", "--json")
FAR = ("--target-region", "eu-west-1")
KEY = {"SSESpecification": {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": "our-key"}}
PROFILES = "".join(
    f"[profile {name}]\naws_access_key_id={name}\naws_secret_access_key=secret-of-{name}\n"
    for name in ("new", "also-new", "wrong")
)


@pytest.fixture
def there(aws, new_world):
    """The other place; `aws` holds the source. Both enforce policies."""
    world = new_world()
    world.options = ("--target-endpoint-url", world.proxy.url)
    aws.proxy.policies.enforce()
    world.proxy.policies.enforce()
    aws.tool.write(".aws/config", PROFILES)
    return world


def takes_writes(db, table="orders"):
    try:
        db.client.delete_item(TableName=table, Key=key(99999))
    except botocore.exceptions.ClientError as error:
        assert "explicit deny" in str(error)
        return False
    return True


def run_next(tool, report, *more, **options):
    return tool.run(*shlex.split(report["next"])[1:], "--yes", "--json", *more, **options).json


def codes(report):
    return {each["code"] for each in report.get("findings", [])}


def changes(*worlds):
    return [call for world in worlds for call in world.proxy.mutations()]


def test_a_running_application_is_moved_and_moved_back(db, tool, there):
    db.create("orders", 40, gsis=[index("by-status", "status:S")])
    with Writer(db, 40) as writer:
        report = tool.run(*MOVE, *there.options).json
        assert (report["state"], report["target"]) == ("in_sync", "orders")
        assert not takes_writes(there.db)
        assert tool.run(*SYNC, *there.options).json["next"] == report["next"]
    assert tool.run(*STATUS, *there.options).json["target_aws"]["endpoint"] == there.proxy.url

    done = run_next(tool, report, "--switch", 'echo "$ADD_GSI_TARGET_ARN" > arn')
    assert done["state"] == "done"
    assert (tool.home / "arn").read_text().strip() == there.db.describe("orders")["TableArn"]
    there.db.assert_holds("orders", writer.items)
    assert there.db.indexes("orders").keys() == {"by-status"}
    assert takes_writes(there.db) and not takes_writes(db)
    assert not there.db.policy("orders") and not db.stream("orders")
    assert not there.db.items("add-gsi-state")

    there.db.put("orders", edited(1), order(500))
    there.db.delete("orders", key(2))
    asked = tool.run("revert", "orders", "--json", *there.options, code=4).json
    assert asked["next"] == f"add-gsi revert orders {shlex.join(there.options)} --yes"
    back = tool.run(*REVERT, *there.options).json
    assert back["state"] == tool.run(*REVERT, *there.options).json["state"] == "in_sync"
    assert "open move" in tool.run(*CUTOVER, *there.options, code=4).err  # the first one's, which is over
    there.db.put("orders", order(501))

    assert run_next(tool, back)["state"] == "done"
    db.assert_holds("orders", there.db.items("orders"))
    assert takes_writes(db) and not takes_writes(there.db)
    assert tool.run(*STATUS).json["state"] == "none"
    assert not db.policy("orders") and not db.items("add-gsi-state")


def test_the_way_back_names_each_sides_region_and_credentials(db, tool, proxy, there):
    db.create("orders", 5)
    options = (*FAR, "--target-profile", "new")
    tool.run(*MOVE, *options)
    tool.run(*CUTOVER, *options)
    db.in_region("eu-west-1").put("orders", order(9))
    back = tool.run(*REVERT, *options).json
    assert back["next"] == (
        "add-gsi cutover orders --profile new --target-profile - --region eu-west-1 --target-region us-east-1"
    )
    run_next(tool, back)
    assert db.get("orders", key(9)) and takes_writes(db)
    assert {(call.region, call.access_key) for call in proxy.calls} == {
        ("us-east-1", "dummy"),
        ("eu-west-1", "new"),
    }
    assert "secret-of" not in json.dumps([run.text for run in tool.runs])


def test_a_revert_can_be_aborted(db, tool, there):
    db.create("orders", 5)
    for command in (MOVE, CUTOVER, REVERT):
        report = tool.run(*command, *there.options).json
    tool.run("abort", *shlex.split(report["next"])[2:], "--yes")
    assert takes_writes(there.db) and not takes_writes(db)
    assert tool.run(*STATUS, *there.options).json["state"] == "done"


def test_a_table_can_be_moved_again_and_reverted_again(db, tool, there):
    db.create("orders", 5)
    for number in (10, 11):
        tool.run(*MOVE, *there.options)
        tool.run(*CUTOVER, *there.options)
        there.db.put("orders", order(number))
        run_next(tool, tool.run(*REVERT, *there.options).json)
        assert db.get("orders", key(number)) and takes_writes(db)
        there.db.drop("orders")


@pytest.mark.parametrize("fence", [(), ("--no-fence",)], ids=["fenced", "watched"])
def test_with_a_new_name_and_a_new_key(db, tool, there, fence):
    db.create("orders", 20)
    db.create("sales", 1)  # a namesake of the target
    tool.run(*MOVE, "--target", "sales", "--key", "status:S,created:N", *there.options, *fence)
    assert tool.run("status", "sales", "--json").json["state"] == "none"
    db.put("orders", edited(3))
    tool.run(*CUTOVER, *there.options)
    there.db.assert_holds("sales", db.items("orders"))
    assert there.db.describe("sales")["KeySchema"][0]["AttributeName"] == "status"
    db.assert_holds("sales", [order(0)])


def test_in_shards(db, tool, there):
    db.create("orders", 30)
    for shard in ("0/2", "1/2"):
        report = tool.run(*MOVE, *there.options, "--shard", shard).json
    assert run_next(tool, report)["state"] == "in_sync"
    there.db.assert_holds("orders", db.items("orders"))


def test_to_a_service_without_streams_only_offline(db, tool, dynalite):
    db.create("orders", 10)
    options = ("--target-endpoint-url", dynalite.proxy.url)
    assert "the target's service has no streams" in tool.run(*MOVE, *options, code=4).err
    assert tool.run(*MOVE, *options, "--offline").json["state"] == "done"
    dynalite.db.assert_holds("orders", db.items("orders"))


@pytest.mark.parametrize("offset", [-600, 600])
def test_each_fence_goes_by_its_own_services_clock(db, tool, there, offset):
    there.proxy.clock.advance(offset)
    db.create("orders", 5)
    tool.run(*MOVE, *there.options)
    tool.run(*CUTOVER, *there.options)
    (window,) = filter(changes_policy, there.proxy.select("PutResourcePolicy"))
    until = json.loads(window.json["Policy"])["Statement"][0]["Sid"].rpartition("Until")[2]
    falls = db.policy("orders")[0]["Sid"].rpartition("At")[2]
    assert int(until) - int(falls) == pytest.approx(offset, abs=3)
    assert takes_writes(there.db) and not takes_writes(db)


@pytest.mark.parametrize("stage", ["in_sync", "done"])
def test_a_command_whose_options_lead_elsewhere_is_refused(aws, db, tool, there, new_world, stage):
    db.create("orders", 5)
    tool.run(*MOVE, *there.options)
    if stage == "done":
        tool.run(*CUTOVER, *there.options)
    empty, namesake = new_world(), new_world()
    namesake.db.create("orders")
    worlds = (aws, there, empty, namesake)
    before = changes(*worlds)
    wrong = [(), FAR, *(("--target-endpoint-url", world.proxy.url) for world in (empty, namesake))]
    change = ("apply", "orders", "--gsi", "by-status=status:S", "--yes", "--json")
    for command in (
        change,
        SYNC,
        CUTOVER,
        STATUS,
        (*ABORT, "--overwrite"),
        REVERT,
        (*CUTOVER, "--keep-target"),
    ):
        for options in wrong:
            report = tool.run(*command, *options, code=4).json
            assert f"Give {shlex.join(there.options)}" in report["error"]["message"]
            assert "next" not in report and report["state"] != "different"
    assert changes(*worlds) == before


@pytest.mark.parametrize("answer", [faults.denied, faults.error("ResourceNotFoundException")])
def test_any_profile_will_do_that_leads_to_the_target(aws, db, tool, there, answer):
    db.create("orders", 5)
    tool.run(*MOVE, *there.options, "--target-profile", "new")
    there.proxy.on(None, answer, when=lambda call: call.access_key == "wrong")
    refused = tool.run(*ABORT, "--overwrite", *there.options, "--target-profile", "wrong", code=4)
    assert "Give --target-profile new --target-endpoint-url" in refused.err
    calls = len(there.proxy.calls)
    tool.run(*SYNC, code=4)
    assert len(there.proxy.calls) == calls  # saved state chooses no profile and no endpoint
    assert "secret" not in json.dumps(aws.saved_envelopes())

    tool.run(*ABORT, *there.options, "--target-profile", "also-new")
    assert there.db.tables() == ["add-gsi-state"] and not there.db.items("add-gsi-state")
    assert takes_writes(db) and not db.stream("orders")
    assert tool.run(*STATUS).json["state"] == "none"


def test_a_move_that_was_killed_in_create_table_spares_an_empty_namesake(aws, db, tool, there, new_world):
    db.create("orders", 5)
    other = new_world()
    other.db.create("orders")
    hold = faults.Hold(True)
    there.proxy.on("CreateTable", hold)
    run = tool.start(*MOVE, *there.options)
    hold.wait(run)
    kill_held(aws, run, hold)
    there.proxy.clear()
    for command in (ABORT, MOVE):
        tool.run(*command, "--target-endpoint-url", other.proxy.url, code=4)
    assert other.db.tables() == ["orders"] and not changes(other)
    assert tool.run(*MOVE, *there.options).json["state"] == "in_sync"
    there.db.assert_holds("orders", db.items("orders"))


def test_a_move_that_was_killed_in_its_commit_is_finished(aws, db, tool, there):
    db.create("orders", 5)
    tool.run(*MOVE, *there.options)
    kill_held(aws, *start_and_hold(aws, (*CUTOVER, *there.options), "PutResourcePolicy", nth=2, applied=True))
    assert tool.run(*CUTOVER, *there.options).json["state"] == "done"
    assert takes_writes(there.db) and not takes_writes(db)


def test_a_target_that_is_not_found_is_gone_only_if_abort_is_told_so(db, tool, there):
    db.create("orders", 5)
    tool.run(*MOVE, *there.options)
    tool.run(*CUTOVER, *there.options)
    there.db.drop("orders")
    for command in (STATUS, ABORT, MOVE):
        assert "abort --overwrite" in tool.run(*command, *there.options, code=4).err
    assert not takes_writes(db)
    tool.run(*ABORT, *there.options, "--overwrite")
    assert takes_writes(db)


def test_a_replaced_target_is_left_alone(db, tool, there):
    db.create("orders", 5)
    tool.run(*MOVE, *there.options)
    there.db.drop("orders")
    there.db.create("orders")
    assert there.tool.run(*STATUS).json["state"] == "none"
    assert "replaced" in tool.run(*SYNC, *there.options, code=4).err
    tool.run(*ABORT, *there.options)
    assert "orders" in there.db.tables()


def test_the_target_is_known_as_one_in_its_own_account(db, tool, there, new_world):
    db.create("orders")
    tool.run(*MOVE, *there.options)
    there.db.create("others", 1)
    rival = new_world()
    rival.db.create("orders", 1)
    arn = db.describe("orders")["TableArn"]
    assert arn in there.tool.run(*STATUS).json["summary"]
    for command in (
        ("apply", "orders", "--gsi", "new=status:S"),
        ("copy", "others", "orders"),
        CUTOVER,
        ABORT,
    ):
        assert f"open move from {arn}" in there.tool.run(*command, code=4).err
    assert f"open move from {arn}" in rival.tool.run(*MOVE, *there.options, code=4).err


def test_options_that_lead_to_the_source_itself_are_refused(aws, db, tool, there):
    db.create("orders")
    assert "is already" in tool.run(*MOVE, "--target-region", "us-east-1", code=2).err
    assert "the same table" in tool.run(*MOVE, "--target-profile", "new", code=2).err
    assert (
        "--target-kms-key needs"
        in tool.run(*MOVE, "--strategy", "rebuild", "--target-kms-key", "k", code=2).err
    )
    assert "in place" in tool.run(*MOVE, *FAR, "--strategy", "in-place", code=2).err
    assert not changes(aws)


def test_two_emulators_that_give_out_the_same_ids_hold_two_tables(db, tool, proxy, there):
    db.create("orders", 5)
    there.db.create("orders")
    alike = faults.describe_as(TableArn=db.describe("orders")["TableArn"], TableId="1")
    for each in (proxy, there.proxy):
        each.on("DescribeTable", alike, table="orders")
    tool.run("copy", "orders", "orders", *there.options)
    there.db.assert_holds("orders", db.items("orders"))


def test_a_rebuild_in_one_place_takes_no_target_options(db, tool, there):
    db.create("orders", 5)
    there.db.create("orders_v2")
    tool.run(*MOVE, "--strategy", "rebuild")
    assert "not a move" in tool.run(*ABORT, *there.options, code=4).err
    assert "being rebuilt" in tool.run(*MOVE, *there.options, code=4).err
    assert not there.proxy.calls


def test_a_saved_plan_holds_for_its_own_destination(db, tool, there):
    db.create("orders", 5)
    plan = tool.run(
        "plan", "orders", "--target", "sales", *there.options, "--out", "plan.json", "--json"
    ).json
    tool.run("plan", "orders", "--strategy", "rebuild", "--out", "local.json")
    for file, options in (("plan.json", ()), ("plan.json", FAR), ("local.json", there.options)):
        assert "this plan is" in tool.run("apply", "--plan", file, *options, "--yes", code=4).err
    assert db.tables() == ["orders"]
    assert run_next(tool, plan)["state"] == "in_sync"
    there.db.assert_holds("sales", db.items("orders"))


@pytest.mark.parametrize("name", ["orders", "sales"])
def test_one_state_file_holds_the_way_back_only_under_two_names(db, tool, there, name):
    db.create("orders", 5)
    options = (*there.options, "--state", "move.json")
    tool.run(*MOVE, "--target", name, *options)
    assert tool.run(*STATUS, *options).json["state"] == "in_sync"
    tool.run(*CUTOVER, *options)
    there.db.put(name, order(9))
    if name == "orders":
        assert "cannot hold the way back" in tool.run(*REVERT, *options, code=4).err
        assert tool.run(*STATUS, *options).json["state"] == "done"
    else:
        run_next(tool, tool.run(*REVERT, *options).json)
        assert db.get("orders", key(9)) and takes_writes(db)
    assert (db.tables(), there.db.tables()) == (["orders"], [name])


def test_settings_cross_or_say_why_not(db, tool, proxy, there):
    tags = [{"Key": "team", "Value": "shop"}]
    db.create("orders", 5, stream="NEW_IMAGE", Tags=tags, DeletionProtectionEnabled=True, **KEY)
    db.enable_ttl("orders")
    arn = db.describe("orders")["TableArn"]
    grant = {
        "Effect": "Allow",
        "Principal": {"AWS": "arn:aws:iam::111122223333:root"},
        "Action": "dynamodb:Scan",
    }
    db.client.put_resource_policy(
        ResourceArn=arn, Policy=json.dumps({"Statement": [{**grant, "Resource": arn}]})
    )
    kinesis = {"StreamArn": "arn:aws:kinesis:us-east-1:111122223333:stream/s", "DestinationStatus": "ACTIVE"}
    proxy.on(
        "DescribeKinesisStreamingDestination", faults.answer({"KinesisDataStreamDestinations": [kinesis]})
    )

    plan = tool.run("apply", "orders", *there.options, "--json", code=4).json
    assert "will be under the AWS managed key" in plan["error"]["message"]
    assert {"weaker_encryption", "policy_crosses"} <= codes(plan)
    tool.run(*MOVE, *there.options)
    done = tool.run(*CUTOVER, *there.options).json
    for report in (plan, done):
        for name in ("encryption key", "Kinesis destination"):
            assert statuses(report)[name] == "not_carried" and "account and Region" in detail(report, name)
        for name in ("tags", "time to live", "stream", "deletion protection", "resource policy"):
            assert statuses(report)[name] == ("carried" if report is done else "to_carry")

    (create,) = there.proxy.select("CreateTable", "orders")
    assert create.json["SSESpecification"] == {"Enabled": True, "SSEType": "KMS"}
    moved = there.db.describe("orders")
    assert moved["DeletionProtectionEnabled"] and there.db.stream("orders") == "NEW_IMAGE"
    assert [each["Resource"] for each in there.db.policy("orders")] == [moved["TableArn"]] != [arn]
    assert there.proxy.count("UpdateTimeToLive") == 1 and not proxy.count("UpdateTimeToLive")
    assert not there.proxy.count("EnableKinesisStreamingDestination")


def test_the_target_can_have_a_key_of_its_own(db, tool, there):
    db.create("orders", 5, **KEY)
    report = tool.run(*MOVE, *there.options, "--target-kms-key", "their-key").json
    assert "weaker_encryption" not in codes(report)
    assert there.db.describe("orders")["SSEDescription"]["KMSMasterKeyArn"] == "their-key"

    there.db.create("plain")
    db.create("others", 5, **KEY)
    options = ("--target", "plain", *there.options, "--target-kms-key", "their-key", "--json")
    refused = tool.run("apply", "others", *options, code=4).json
    assert "an AWS owned key" in refused["error"]["message"] and "key_ignored" in codes(refused)


def test_signed_items_may_move_under_their_name(db, tool, there):
    db.create("orders", [order(n, aws_dbe_foot={"B": b"x"}) for n in range(3)])
    tool.run("plan", "orders", *there.options)
    for change in (("--target", "sales"), ("--key", "status:S,created:N")):
        assert "--allow-signed" in tool.run("plan", "orders", *there.options, *change, code=4).err


def test_messages_say_which_side_they_mean(db, tool):
    db.create("orders", 5)
    assert "Plan for orders: move to orders" in tool.run("plan", "orders", *FAR).out
    asked = tool.run("apply", "orders", *FAR, "--json", code=4).json["error"]["message"]
    assert "Move orders (us-east-1) to orders (eu-west-1)?" in asked
    tool.run(*MOVE, *FAR)
    assert (
        tool.run(*STATUS, *FAR)
        .json["summary"]
        .startswith("orders (eu-west-1) is a copy of orders (us-east-1)")
    )
    tool.run(*CUTOVER, *FAR)
    db.in_region("eu-west-1").put("orders", edited(1))
    verify = tool.run("verify", "orders", "orders", *FAR, "--json", code=3).json
    assert verify["summary"] == "orders (eu-west-1) does not match orders (us-east-1)."
    asked = tool.run("revert", "orders", *FAR, "--json", code=4).json["error"]["message"]
    assert "Make orders (us-east-1) equal to orders (eu-west-1) again" in asked


def test_each_profile_gets_a_policy_that_is_enough(db, tool, proxy, there):
    db.create("orders", 5, DeletionProtectionEnabled=True)
    options = (*there.options, "--target-profile", "new")

    def assume(command):
        for each in (proxy, there.proxy):
            each.clear()
            without_unreadable_settings(each)
        policies = json.loads(tool.run(command, "orders", *options, "--iam-policy").out)
        return Role(proxy, policies["source"]), Role(there.proxy, policies["target"])

    here, far = assume("plan")
    for command in (MOVE, SYNC, STATUS, ABORT, MOVE, CUTOVER):
        tool.run(*command, *options)
    assert not here.denied and not far.denied
    assert "dynamodb:BatchWriteItem" not in json.dumps(here.policy)

    here, far = assume("revert")
    there.db.put("orders", order(9))
    run_next(tool, tool.run(*REVERT, *options).json)
    assert not here.denied and not far.denied


def test_one_identity_gets_one_policy_for_both_regions(db, tool, proxy, there):
    db.create("orders", 5)
    without_unreadable_settings(proxy)
    role = Role(proxy, json.loads(tool.run("plan", "orders", *FAR, "--iam-policy").out))
    for command in (MOVE, CUTOVER):
        tool.run(*command, *FAR)
    assert not role.denied
