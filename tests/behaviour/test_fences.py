"""Fences: one table takes the application's writes, and other people's statements are left alone."""

import time

import pytest
from support import faults, index, key, order, wait_until
from support.scenes import (
    ABORT,
    CUTOVER,
    LIVE,
    OFFLINE,
    SWITCH,
    SYNC,
    changes_policy,
    edited,
    fences,
    kill_held,
    named_keys,
    open_tables,
    rebuild_until_in_sync,
    start_and_hold,
    statuses,
)
from support.writer import Writer

pytestmark = pytest.mark.usefixtures("fenced")

BY_TIME = index("by-time", "pk:S,created:N")
READERS = {
    "Sid": "Readers",
    "Effect": "Allow",
    "Principal": {"AWS": "arn:aws:iam::111122223333:root"},
    "Action": "dynamodb:GetItem",
}
NO_WRITES = {"Sid": "Frozen", "Effect": "Deny", "Principal": "*", "Action": "dynamodb:PutItem"}
AS_ON_AWS = {"ADD_GSI_SERVICE": "aws"}


def sids(db, table):
    return [each["Sid"] for each in db.policy(table)]


def policy_changes(proxy):
    return [call for call in proxy.mutations() if "Policy" in call.op or "ResourcePolicy" in call.json]


def test_the_target_is_closed_from_its_creation(db, tool, proxy):
    seen = []
    db.create("orders", 5)
    proxy.on("CreateTable", faults.after(lambda call: seen.append(open_tables(db))), table="orders_v2")
    tool.run(*LIVE)
    assert seen == [["orders"]] and open_tables(db) == ["orders"] and not db.policy("orders")
    db.assert_same("orders", "orders_v2")


def test_an_adopted_table_is_closed_before_its_first_item_and_keeps_its_own_policy(db, tool, proxy):
    seen = []
    db.create("orders", 5)
    db.create("orders_v2", lsis=[BY_TIME])
    db.set_policy("orders", {**READERS, "Sid": "OldReaders"})
    db.set_policy("orders_v2", READERS)
    proxy.on(
        None,
        faults.before(lambda call: seen.append(open_tables(db))),
        when=lambda call: order(1) in call.items,
    )
    tool.run(*LIVE)
    assert seen == [["orders"]]
    tool.run(*SWITCH)
    assert open_tables(db) == ["orders_v2"] and sids(db, "orders_v2") == ["Readers"]


def test_an_item_that_gets_into_an_adopted_table_before_its_fence_survives(db, tool, proxy):
    db.create("orders", 5)
    db.create("orders_v2", lsis=[BY_TIME])
    proxy.on("PutResourcePolicy", faults.before(lambda call: db.put("orders_v2", edited(1))), nth=1)
    assert "already holds items" in tool.run(*LIVE, code=4).out
    tool.run(*ABORT)
    db.assert_holds("orders_v2", [edited(1)])
    assert not db.policy("orders_v2")


def test_behind_a_fence_the_target_is_neither_watched_nor_compared(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    assert proxy.count("BatchWriteItem", "orders_v2") and not proxy.count("BatchExecuteStatement")
    db.put("orders", edited(1))
    proxy.calls.clear()
    tool.new_machine()
    tool.run(*SYNC, env={"AWS_ACCESS_KEY_ID": "someone-else"})
    db.assert_same("orders", "orders_v2")
    assert db.stream("orders_v2") is None and not proxy.count("Scan")


def test_behind_a_fence_a_gap_is_repaired_without_asking(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    db.put("orders", edited(1))
    db.delete("orders", key(2))
    proxy.streams.trim("orders")
    tool.run(*SYNC)
    db.assert_same("orders", "orders_v2")


def test_a_plain_cutover_retires_the_source_and_leaves_nothing_on_the_target(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    db.put("orders", edited(1))
    assert tool.run(*CUTOVER).json["state"] == "done"
    db.assert_same("orders", "orders_v2")
    fenced.proxy.clock.advance(365 * 86400)
    assert open_tables(db) == ["orders_v2"] and not db.policy("orders_v2")


def test_a_busy_refusal_names_keys_and_sets_no_fence(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    with Writer(db, 40) as writer:
        report = tool.run(*CUTOVER, code=4).json
    named = named_keys(report, "still_written")
    assert named and all(each in map(key, range(writer.key_count)) for each in named)
    assert "--switch" in report["error"]["message"] and not writer.refused and not db.policy("orders")


@pytest.mark.parametrize("commands", [[LIVE, SWITCH], [OFFLINE]], ids=["live", "offline"])
def test_other_statements_stay_and_are_carried_and_ours_never(db, tool, commands):
    db.create("orders", 5)
    db.set_policy("orders", READERS)
    (before,) = db.policy("orders")
    report = [tool.run(*command) for command in commands][-1].json
    assert db.policy("orders") == [before, *fences(db, "orders")] and open_tables(db) == ["orders_v2"]
    assert db.policy("orders_v2") == [{**before, "Resource": db.describe("orders_v2")["TableArn"]}]
    assert statuses(report)["resource policy"] == "carried"


def test_a_statement_added_while_the_fence_is_being_set_is_not_lost(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    proxy.on(
        "PutResourcePolicy",
        faults.before(lambda call: db.set_policy("orders", READERS)),
        table="orders",
        nth=1,
        when=changes_policy,
    )
    if tool.run(*SWITCH, code=(0, 4)).code:
        tool.run(*SWITCH)
    assert "Readers" in sids(db, "orders") and sids(db, "orders_v2") == ["Readers"]


def test_an_opening_that_was_given_up_but_has_landed_stops_the_cutover(fenced, db, tool, proxy):
    def refuse_too_late(call, forward):
        time.sleep(2)
        stale = {name: before[name] for name in ("Policy", "RevisionId")}
        proxy.on("GetResourcePolicy", faults.answer(stale), table="orders_v2", times=1)
        # The policy is read again while the next attempt checks its permissions.
        proxy.on("DeleteResourcePolicy", faults.before(lambda call: time.sleep(4)), table="orders", times=1)
        return faults.error("PolicyNotFoundException")(call, forward)

    rebuild_until_in_sync(fenced)
    before = db.client.get_resource_policy(ResourceArn=db.describe("orders_v2")["TableArn"])
    faults_in_turn = iter((faults.drop_after, refuse_too_late))
    proxy.on(
        "PutResourcePolicy",
        lambda call, forward: next(faults_in_turn)(call, forward),
        table="orders_v2",
        times=2,
        when=changes_policy,
    )
    assert "a late request" in tool.run(*SWITCH, code=4).err
    assert open_tables(db) == ["orders"]
    assert "comparing the tables" in tool.run(*SWITCH).err


def test_a_denial_that_would_stop_catch_up_is_carried_last(fenced, db, tool, proxy):
    only_app = {"StringLike": {"aws:UserAgent": "add-gsi/*"}}
    rebuild_until_in_sync(fenced)
    db.set_policy("orders", {**NO_WRITES, "Action": "dynamodb:BatchWriteItem", "Condition": only_app})
    late_write = faults.before(lambda call: db.client.put_item(TableName="orders", Item=edited(1)))
    proxy.on("PutResourcePolicy", late_write, table="orders", nth=1, when=changes_policy)
    tool.run(*SWITCH)
    assert sids(db, "orders_v2") == ["Frozen"]
    db.assert_same("orders", "orders_v2")


def test_a_grant_that_is_revoked_between_two_attempts_stays_revoked(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    db.set_policy("orders", READERS)
    proxy.on("PutResourcePolicy", faults.denied, table="orders", nth=1, when=changes_policy)
    tool.run(*SWITCH, code=1)
    assert "Readers" in sids(db, "orders_v2")
    db.set_policy("orders")
    tool.run(*SWITCH)
    assert not db.policy("orders_v2")


def test_a_policy_with_no_room_for_a_fence_is_refused_by_apply(db, tool):
    db.create("orders", 5)
    db.set_policy("orders", {**READERS, "Sid": "S" * 19500})
    assert "no room for a fence" in tool.run(*LIVE, code=4).json["error"]["message"]


def test_a_policy_that_would_close_the_new_table_is_not_carried(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    db.set_policy("orders", NO_WRITES)
    assert "denies every write" in tool.run(*SWITCH, code=4).json["error"]["message"]
    assert sids(db, "orders") == ["Frozen"] and "Frozen" not in sids(db, "orders_v2")
    db.set_policy("orders")
    tool.run(*SWITCH)
    assert open_tables(db) == ["orders_v2"]


def test_a_removed_fence_is_put_back_after_a_comparison(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced)
    db.set_policy("orders_v2")
    db.put("orders", edited(1))
    proxy.calls.clear()
    tool.run(*SYNC)
    db.assert_same("orders", "orders_v2")
    assert open_tables(db) == ["orders"] and proxy.count("Scan", "orders_v2")


def test_a_follower_notices_that_its_fence_has_gone(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    follower = tool.start(*SYNC, "--follow")
    db.put("orders", edited(1))
    wait_until(lambda: db.get("orders_v2", key(1)) == edited(1) or not follower.running)
    with fenced.proxy.rule_lock:  # so that it cannot look between the two
        db.set_policy("orders_v2")
        db.put("orders_v2", edited(2, "theirs"))
    assert named_keys(follower.wait(4).json, "foreign_writes") == [key(2)]
    assert db.get("orders_v2", key(2)) == edited(2, "theirs")


def test_a_fence_that_was_taken_down_and_put_back_is_no_evidence(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    ours = db.policy("orders_v2")
    db.set_policy("orders_v2")
    db.put("orders_v2", order(900))
    db.set_policy("orders_v2", *ours)
    for command in (SYNC, SWITCH, ABORT):
        assert named_keys(tool.run(*command, code=4).json, "foreign_writes") == [key(900)]
    assert order(900) in db.items("orders_v2")


def test_an_application_that_moved_past_the_fence_is_not_shut_out_and_can_be_kept(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    db.put("orders", edited(30))
    db.set_policy("orders_v2")
    db.put("orders_v2", edited(1, "theirs"))
    kept = db.items("orders_v2")
    for command in (SYNC, SWITCH, ABORT):
        assert "--keep-target" in tool.run(*command, code=4).out
        assert open_tables(db) == ["orders", "orders_v2"]
    report = tool.run(*CUTOVER, "--keep-target").json
    assert report["state"] == "done" and named_keys(report, "not_applied") == [key(30)]
    db.assert_holds("orders_v2", kept)
    assert open_tables(db) == ["orders_v2"] and not db.policy("orders_v2")


def test_keep_target_opens_a_target_whose_fence_stands(fenced, db, tool):
    rebuild_until_in_sync(fenced)
    tool.run(*CUTOVER, "--keep-target")
    assert open_tables(db) == ["orders_v2"] and not db.policy("orders_v2")


def test_an_offline_rebuild_closes_the_source_before_it_compares(db, tool, proxy):
    def is_copied(call):
        return proxy.count("BatchWriteItem", "orders_v2")

    seen = set()
    db.create("orders", 5)
    proxy.on(
        "Scan",
        faults.before(lambda call: seen.add(db.takes_writes("orders"))),
        table="orders_v2",
        when=is_copied,
    )
    assert tool.run(*OFFLINE).json["state"] == "done"
    assert seen == {False} and open_tables(db) == ["orders_v2"]
    db.assert_same("orders", "orders_v2")


def test_an_offline_rebuild_that_finds_a_difference_reopens_the_source(db, tool, proxy):
    db.create("orders", 5)
    late_write = faults.before(lambda call: db.put("orders", order(700)))
    proxy.on("PutResourcePolicy", late_write, table="orders", nth=1, when=changes_policy)
    assert "order#00700" in tool.run(*OFFLINE, code=3).out
    assert open_tables(db) == ["orders"] and not db.policy("orders")
    tool.run(*OFFLINE)
    db.assert_same("orders", "orders_v2")


def test_no_fence_touches_no_policy_and_rules_out_what_needs_one(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, command=(*LIVE, "--no-fence"))
    for options in (("--switch", "true"), ("--at", "+1s"), ("--close-stream",)):
        assert "has no fences" in tool.run(*CUTOVER, *options, code=4).json["error"]["message"]
    tool.run(*CUTOVER)
    db.assert_same("orders", "orders_v2")
    assert not policy_changes(proxy)


def test_an_emulator_that_enforces_no_fence_gets_the_watch(fenced, db, tool, proxy):
    proxy.policies.enforced = False
    db.create("orders", 5)
    assert "enforces no fence" in tool.run(*LIVE).err
    assert not db.policy("orders_v2") and db.stream("orders_v2")


def is_not_enforced(proxy):
    proxy.policies.enforced = False


def may_not_be_set(proxy):
    message = "User: someone is not authorized to perform: dynamodb:PutResourcePolicy on resource: orders_v2"
    denied = faults.error("AccessDeniedException", message)
    proxy.on("CreateTable", denied, when=lambda call: "ResourcePolicy" in call.json)


def may_not_be_read(proxy):
    proxy.on("GetResourcePolicy", faults.denied)


@pytest.mark.parametrize("obstacle", [is_not_enforced, may_not_be_set, may_not_be_read])
def test_on_aws_a_fence_that_cannot_be_had_is_a_refusal(db, tool, proxy, obstacle):
    db.create("orders", 5)
    obstacle(proxy)
    assert "--no-fence" in tool.run(*LIVE, env=AS_ON_AWS, code=4).json["error"]["message"]
    assert "orders_v2" not in db.tables() or not db.items("orders_v2")
    assert tool.run(*LIVE, "--no-fence").json["state"] == "in_sync"
    assert not db.policy("orders_v2")


@pytest.mark.parametrize("adopted", [False, True])
@pytest.mark.parametrize("in_cutover", [False, True])
def test_abort_leaves_no_statement_of_ours(fenced, db, tool, adopted, in_cutover):
    if adopted:
        db.create("orders_v2", lsis=[BY_TIME])
    rebuild_until_in_sync(fenced)
    db.set_policy("orders", READERS)
    if in_cutover:
        kill_held(fenced, *start_and_hold(fenced, SWITCH, "UpdateTable", nth=1, table="orders"))
        assert not db.takes_writes("orders")
    assert tool.run(*ABORT).json["state"] == "aborted"
    assert sids(db, "orders") == ["Readers"] and db.stream("orders") is None
    assert not db.policy("orders_v2") if adopted else "orders_v2" not in db.tables()
