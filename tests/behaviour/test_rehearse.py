"""rehearse: the whole route on scratch tables, what it observes, and what it leaves."""

import json
import math
import signal

import pytest
from support import faults, index
from support.proxy.call import Reply
from support.scaling import scale
from support.scenes import kill_held, start_and_hold
from test_permissions import Role, policy_of

LSI = ("orders", "--lsi", "by-time=created:N")
REHEARSE = ("rehearse", *LSI, "--yes", "--json")
IN_PLACE = ("rehearse", "orders", "--gsi", "by-customer=customer", "--yes", "--json")
STATE = "add-gsi-state"


def checks(run, status):
    return {each["code"]: each for each in run.json["checklist"] if each["status"] == status}


def is_scratch(call):
    return "_rehearsal_" in (call.table or "")


def scratch_tables(db):
    return sorted(name for name in db.tables() if "_rehearsal_" in name)


def assert_untouched_and_clean(world):
    assert set(world.db.tables()) <= {"orders", STATE}
    assert not world.db.items(STATE)
    assert not [call for call in world.proxy.mutations() if call.table == "orders"]


def test_a_rebuild_there_and_back_under_its_own_policy(fenced):
    fenced.db.create("orders", 20, gsis=[index("by-status", "status:S")])
    role = Role(fenced.proxy, policy_of(fenced.tool, *LSI, command="rehearse"))
    run = fenced.tool.run(*REHEARSE)
    assert not role.denied
    on_real = [each for each in role.policy["Statement"] if each["Resource"].endswith("table/orders")]
    verbs = ("dynamodb:Describe", "dynamodb:List", "dynamodb:Get", "dynamodb:Scan")
    assert on_real and all(action.startswith(verbs) for each in on_real for action in each["Action"])

    assert run.json["state"] == "rehearsed" and run.json["next"].startswith("add-gsi apply orders --lsi")
    held = checks(run, "held")
    assert len(held) == len(run.json["checklist"]) == 16
    assert all("seconds" in held[code] for code in ("fence_lead", "fence_edge", "stream_close", "pause"))
    refused = {call.table.endswith("_v2") for call in fenced.proxy.policies.denied if call.op == "PutItem"}
    assert refused == {False, True}  # the writer met both cutovers' fences
    assert_untouched_and_clean(fenced)


def test_the_made_up_items_meet_every_rule_and_there_is_no_way_back(aws):
    aws.db.create("orders", 20)
    rules = (
        *(
            "--derive",
            "created={created|string}",
            "--when",
            "status=OPEN",
            "--derive",
            "g=A#{at.lines[1]|pad:1}",
        ),
        *("--remove", "at", "--when", "status=PA*", "--derive", "g=B#{customer|upper|left:9}"),
    )
    run = aws.tool.run("rehearse", "orders", "--lsi", "by-g=g:S", *rules, "--yes", "--json")
    assert (
        run.json["state"] == "rehearsed"
        and "cannot be reverted" in checks(run, "not_tried")["revert"]["observed"]
    )
    puts = [call for call in aws.proxy.select("PutItem") if "add_gsi_rehearsal" in call.json["Item"]]
    before = [call.json["Item"] for call in puts if not call.table.endswith("_v2")]
    assert not [item for item in before if "N" not in item["created"] or ("g" in item) == ("status" in item)]
    assert any(item.get("status") == {"S": "OPEN"} and item["at"]["M"]["lines"]["L"][1] for item in before)
    assert any(item.get("status", {}).get("S", "").startswith("PA") and item["customer"] for item in before)
    assert any("status" not in item for item in before)
    assert_untouched_and_clean(aws)


def test_in_place_as_text(aws):
    aws.db.create("orders", 20, gsis=[index("old", "status:S")])
    change = (
        "--gsi",
        "new=owner",
        "--derive",
        "owner=C#{customer}",
        "--where",
        "status=op*",
        "--drop-gsi",
        "old",
    )
    run = aws.tool.run("rehearse", "orders", *change, "--allow-empty-index", "--yes")
    assert "No acknowledged write is lost" in run.out and "fence" not in run.out
    assert "costs about" in run.err and "Counts" not in run.out
    assert any(call.statements and is_scratch(call) for call in aws.proxy.calls) or aws.proxy.count(
        "UpdateItem"
    )
    assert_untouched_and_clean(aws)


def test_a_derived_primary_key_from_standard_input(fenced):
    fenced.db.create("orders", 5, stream="NEW_AND_OLD_IMAGES")
    change = {
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
        "Derive": {"id": "{pk}/{sk}"},
    }
    run = fenced.tool.run("rehearse", "orders", "-f", "-", "--yes", "--json", input=json.dumps(change))
    assert {"revert", "cutover_back", "writes"} <= set(checks(run, "held"))
    assert_untouched_and_clean(fenced)


def test_a_move_is_rehearsed_and_removed_in_both_regions(fenced):
    fenced.db.create("orders", 5)
    run = fenced.tool.run("rehearse", "orders", "--target-region", "eu-west-1", "--yes", "--json")
    assert "cutover_back" in checks(run, "held")
    assert any(call.op == "CreateTable" and call.region == "eu-west-1" for call in fenced.proxy.calls)
    assert not fenced.db.in_region("eu-west-1").tables()
    assert_untouched_and_clean(fenced)


def test_without_fences_the_writer_stops_and_the_checklist_says_so(aws):
    aws.db.create("orders", 5)
    run = aws.tool.run(*REHEARSE)
    assert {"fence_lead", "fence_edge", "pause"} <= set(checks(run, "not_tried"))
    assert {"cutover_back", "writes"} <= set(checks(run, "held"))


def test_offline_on_a_service_without_streams(dynalite):
    dynalite.db.create("orders", 5)
    run = dynalite.tool.run(*REHEARSE, "--offline")
    assert "revert" in checks(run, "not_tried") and "writes" in checks(run, "held")
    assert not scratch_tables(dynalite.db)


def test_settings_are_rehearsed_cheaply_and_reach_no_consumer(fenced):
    db, proxy = fenced.db, fenced.proxy
    db.create(
        "orders",
        5,
        capacity=(9000, 9000),
        DeletionProtectionEnabled=True,
        Tags=[{"Key": "team", "Value": "a"}],
    )
    db.back_up("orders")
    scale(db, "orders", {"Read": (9000, 20000, 60.0), "Write": (9000, 20000, 60.0)})
    arn = db.describe("orders")["TableArn"]
    statement = {"Principal": {"AWS": "arn:aws:iam::111122223333:root"}, "Resource": arn}
    db.set_policy(
        "orders",
        {**statement, "Effect": "Allow", "Action": "dynamodb:GetItem"},
        {**statement, "Effect": "Deny", "Action": "dynamodb:DeleteTable"},
    )
    destination = {
        "StreamArn": "arn:aws:kinesis:us-east-1:111122223333:stream/feed",
        "DestinationStatus": "ACTIVE",
    }
    proxy.on(
        "DescribeKinesisStreamingDestination",
        faults.answer({"KinesisDataStreamDestinations": [destination]}),
        table="orders",
    )
    run = fenced.tool.run(
        *REHEARSE, "--gsi", "big=customer", "--capacity", "big=8000,8000", "--load-wcu", "30000"
    )

    carried = checks(run, "held")["settings"]["observed"]
    assert all(
        name in carried for name in ("tags", "point-in-time recovery", "auto scaling", "resource policy")
    )
    left_out = " ".join(each["name"] for each in run.json["not_rehearsed"])
    assert all(name in left_out for name in ("Kinesis", "deletion protection", "Deny"))
    assert not proxy.count("EnableKinesisStreamingDestination")

    def units(value):
        for name, member in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(member, dict | list):
                yield from units(member)
            elif "Capacity" in str(name) and isinstance(member, int):
                yield member

    assert 0 < max(number for call in proxy.mutations() for number in units(call.json)) <= 40
    targets = db.service("application-autoscaling").describe_scalable_targets(ServiceNamespace="dynamodb")
    assert {each["ResourceId"] for each in targets["ScalableTargets"]} == {"table/orders"}
    recovery = [call.json for call in proxy.calls if call.op == "UpdateContinuousBackups"]
    assert [each["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"] for each in recovery] == [
        True, True, False, False,
    ]  # fmt: skip
    assert_untouched_and_clean(fenced)


def test_it_asks_before_it_makes_anything(db, tool, proxy):
    db.create("orders", 5)
    run = tool.run("rehearse", *LSI, "--json", code=4)
    assert "orders_rehearsal_*" in run.json["error"]["message"] and run.json["next"].endswith("--yes")
    assert not proxy.mutations()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (("orders", "--gsi", "by-status=status"), 2, "nothing to rehearse"),
        ((*LSI, "--fence-lead", "5m", "--time-limit", "10m"), 4, "single run"),
        ((*LSI, "--shard", "0/2"), 2, "does not take --shard"),
        (("-f", "stack.yaml", "--all"), 2, "does not take --all"),
    ],
)
def test_what_cannot_be_rehearsed_is_refused_first(db, tool, proxy, options, code, words):
    db.create("orders", 5, gsis=[index("by-status", "status:S")])
    assert words in tool.run("rehearse", *options, "--yes", code=code).err
    assert not proxy.mutations()


@pytest.mark.parametrize(
    ("command", "op"), [(REHEARSE, "GetShardIterator"), (IN_PLACE, "DescribeTimeToLive")]
)
def test_a_denied_call_is_named_even_if_the_route_can_do_without(fenced, command, op):
    fenced.db.create("orders", 5)
    fenced.proxy.on(op, faults.denied, when=lambda call: call.table != "orders")
    run = fenced.tool.run(*command, code=1)
    assert f"dynamodb:{op}" in run.json["error"]["message"] and "permissions" in checks(run, "failed")
    assert_untouched_and_clean(fenced)


def test_a_fence_that_is_slower_than_the_lead(fenced):
    fenced.db.create("orders", 5)
    rounds = iter(range(40))
    passed = faults.error("ConditionalCheckFailedException")
    fenced.proxy.on(
        "DeleteItem",
        lambda call, forward: (passed if next(rounds, None) is not None else lambda *_: forward(call))(
            call, forward
        ),
        when=lambda call: call.table.endswith("_trial"),
    )
    run = fenced.tool.run(*REHEARSE, code=3)
    assert set(checks(run, "failed")) == {"fence_lead"} and "--fence-lead" in run.json["error"]["message"]


def test_a_failure_and_its_consequence_are_worded_once(aws):
    aws.db.create("orders", 5)
    aws.proxy.on("UpdateTable", faults.error("ValidationException", "not today"), when=is_scratch)
    run = aws.tool.run(*IN_PLACE[:-1], code=1)
    assert run.text.count("not today") == 1 and run.out.count("not tried") > run.out.count("this far")


def test_a_write_that_the_service_loses_is_found(aws):
    aws.db.create("orders", 5)
    aws.proxy.on("PutItem", lambda call, forward: Reply.of({}), nth=7, when=is_scratch)
    run = aws.tool.run(*IN_PLACE, code=3)
    assert checks(run, "failed")["writes"]["observed"].startswith("1 of the items")
    assert_untouched_and_clean(aws)


@pytest.mark.parametrize("fault", [faults.drop_after, faults.drop_before])
def test_a_write_without_an_answer_is_not_taken_for_lost(aws, fault):
    aws.db.create("orders", 5)
    aws.proxy.on("PutItem", fault, nth=7, times=5, when=is_scratch)
    aws.tool.run(*IN_PLACE)


@pytest.mark.parametrize("op", ["CreateTable", "BatchWriteItem", "PutResourcePolicy"])
def test_an_interrupt_removes_everything(fenced, op):
    fenced.db.create("orders", 5)
    run, hold = start_and_hold(fenced, REHEARSE, op, nth=1, applied=True, when=is_scratch)
    run.signal(signal.SIGINT)
    hold.release()
    assert "removed" in checks(run.wait(130), "held")
    assert_untouched_and_clean(fenced)


def test_the_next_rehearsal_removes_what_a_kill_left_but_not_a_namesake(fenced):
    db = fenced.db
    db.create("orders", 5)
    kill_held(fenced, *start_and_hold(fenced, REHEARSE, "BatchWriteItem", nth=1))
    stand_in, *others = scratch_tables(db)
    assert len(others) == 2
    db.drop(stand_in)
    db.create(stand_in, 3)
    fenced.tool.new_machine()
    run = fenced.tool.run(*IN_PLACE)
    assert scratch_tables(db) == [stand_in] and len(db.items(stand_in)) == 3
    assert "left alone" in run.err and not db.items(STATE)


def test_a_role_that_may_not_delete_tables_creates_none(aws):
    aws.db.create("orders", 5)
    aws.proxy.on("DeleteTable", faults.denied)
    assert (
        "dynamodb:DeleteTable" in checks(aws.tool.run(*IN_PLACE, code=1), "failed")["permissions"]["observed"]
    )
    assert not [call for call in aws.proxy.select("CreateTable") if is_scratch(call)]
    assert_untouched_and_clean(aws)


def test_a_table_that_may_not_be_deleted_is_named_and_removed_later(aws):
    aws.db.create("orders", 5)
    aws.proxy.on("DeleteTable", faults.denied, when=lambda call: aws.proxy.count("UpdateTable"))
    run = aws.tool.run(*IN_PLACE, code=1)
    assert scratch_tables(aws.db)[0] in checks(run, "failed")["removed"]["observed"]
    aws.proxy.clear()
    aws.tool.run(*IN_PLACE)
    assert_untouched_and_clean(aws)


def test_two_at_once_leave_each_other_alone(fenced):
    fenced.db.create("orders", 5)
    hold = faults.Hold()

    def of_the_first(call):
        return not hold.calls or call.table == hold.calls[0].table

    fenced.proxy.on("UpdateTable", hold, times=math.inf, when=of_the_first)  # its retries too
    first = fenced.tool.start(*IN_PLACE)
    hold.wait(first)
    its_tables = scratch_tables(fenced.db)
    fenced.tool.run(*IN_PLACE)
    assert scratch_tables(fenced.db) == its_tables
    hold.release()
    first.wait()
    assert_untouched_and_clean(fenced)
