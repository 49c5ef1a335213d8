"""`copy` into an existing table: wherever it is, whatever it holds, and however the service misbehaves."""

import pytest
from support import ITEM_WRITES, faults, index, key, order
from support.scenes import COPY, differences, edited, kill_held, named_keys, start_and_hold

ORDERS = [order(number) for number in range(60)]


@pytest.fixture(autouse=True)
def source(db):
    db.create("orders", ORDERS)


def test_copies_verifies_and_leaves_the_source_alone(db, tool, proxy):
    db.create("copy")
    proxy.on("Scan", faults.stale)
    report = tool.run(*COPY).json
    db.assert_holds("copy", ORDERS)
    assert (report["state"], report["copy"]["written"], differences(report)) == ("verified", 60, (0, 0, 0))
    assert not proxy.mutations("orders") and db.tables() == ["copy", "orders"]


def test_without_verification_it_says_so(db, tool):
    db.create("copy")
    report = tool.run(*COPY, "--verify", "none").json
    assert report["state"] == "unverified" and "verification" not in report


def test_an_empty_source(db, tool):
    db.create("empty")
    db.create("copy")
    assert tool.run("copy", "empty", "copy", "--json").json["verification"]["source_items"] == 0


def test_to_another_endpoint(tool, proxy, dynalite):
    dynalite.db.create("orders")
    tool.run("copy", "orders", "orders", "--target-endpoint-url", dynalite.proxy.url)
    dynalite.db.assert_holds("orders", ORDERS)
    assert not proxy.mutations()


def test_to_another_region(db, tool, proxy):
    far = db.in_region("eu-west-1")
    far.create("orders")
    tool.run("copy", "orders", "orders", "--target-region", "eu-west-1")
    far.assert_holds("orders", ORDERS)
    assert {call.region for call in proxy.mutations()} == {"eu-west-1"}


def test_to_another_profile(db, tool, proxy):
    db.in_region("ap-south-1").create("orders")
    tool.write(
        ".aws/config", "[profile far]\nregion=ap-south-1\naws_access_key_id=far\naws_secret_access_key=s\n"
    )
    regionless = {"AWS_REGION": None}
    tool.run(
        "copy",
        "orders",
        "orders",
        "--region",
        "us-east-1",
        "--target-profile",
        "far",
        "--target-region",
        "ap-south-1",
        env=regionless,
    )
    db.in_region("ap-south-1").assert_holds("orders", ORDERS)
    identities = {(call.region, call.access_key) for call in proxy.select(table="orders")}
    assert identities == {("us-east-1", "dummy"), ("ap-south-1", "far")}


def test_a_table_is_not_copied_onto_itself_by_another_address(tool, proxy):
    tool.run("copy", "orders", "orders", code=(2, 4))
    tool.run(
        "copy", "orders", "orders", "--target-endpoint-url", proxy.witness_url, "--overwrite", code=(2, 4)
    )
    assert not proxy.mutations()


def test_a_missing_target_is_not_created(tool, proxy):
    assert "copy" in tool.run(*COPY, code=1).json["error"]["message"]
    assert not proxy.mutations()


def test_a_target_whose_key_would_merge_items_is_refused(db, tool, proxy):
    db.create("copy", keys="status:S")
    tool.run(*COPY, code=(2, 4))
    assert not proxy.mutations()


def test_a_different_item_in_the_target_needs_overwrite(db, tool, proxy):
    db.create("copy", [edited(7), order(1000)])
    assert "order#00007" in tool.run(*COPY, code=4).out
    assert not proxy.mutations()
    tool.run(*COPY, "--overwrite")
    db.assert_holds("copy", [*ORDERS, order(1000)])


def test_only_missing_items_are_put_and_extra_ones_stay(db, tool, proxy):
    db.create("copy", [*ORDERS[:50], order(1000)])
    assert differences(tool.run(*COPY).json) == (0, 1, 0)
    db.assert_holds("copy", [*ORDERS, order(1000)])
    assert proxy.capacity.items_written["copy"] == 10


def test_an_item_that_appears_after_the_comparison_is_not_replaced(aws):
    aws.db.create("copy", ORDERS[1:])
    run, hold = start_and_hold(aws, COPY, ITEM_WRITES, nth=1, table="copy")
    aws.db.put("copy", edited(0))
    hold.release()
    assert "order#00000" in run.wait((3, 4)).out
    aws.db.assert_holds("copy", [edited(0), *ORDERS[1:]])


@pytest.mark.parametrize("stopped", [False, True], ids=["meanwhile", "before a resume"])
def test_what_the_application_writes_to_a_target_that_was_empty_is_not_replaced(aws, stopped):
    aws.db.create("copy")
    run, hold = start_and_hold(aws, COPY, nth=1, table="copy")
    if stopped:
        kill_held(aws, run, hold)
    copied = aws.db.items("copy")
    theirs = [edited(number) for number in range(60) if order(number) not in copied][::2]
    aws.db.put("copy", *theirs)
    hold.release()
    run = aws.tool.run(*COPY, code=3) if stopped else run.wait(3)
    assert differences(run.json) == (0, 0, len(theirs)) and "--keep-target" in run.err
    assert theirs and all(item in aws.db.items("copy") for item in theirs)


def test_keep_target_puts_the_rest_and_names_what_it_kept(db, tool):
    db.create("copy", [edited(7), order(1000)])
    report = tool.run(*COPY, "--keep-target").json
    assert report["state"] == "verified" and named_keys(report, "kept") == [key(7)]
    db.assert_holds("copy", [*ORDERS[:7], edited(7), *ORDERS[8:], order(1000)])


def test_a_finished_copy_does_not_license_the_next_to_overwrite(db, tool):
    db.create("copy")
    tool.run(*COPY)
    db.put("copy", edited(5))
    tool.run(*COPY, code=4)
    assert edited(5) in db.items("copy")


def test_items_that_the_target_refuses_are_named_and_the_rest_arrive(db, tool):
    db.put("orders", order(700, status={"N": "1"}), order(701, status={"S": ""}))
    db.create("copy", gsis=[index("by-status", "status:S")])
    run = tool.run(*COPY, code=3)
    assert "order#00700" in run.out and "order#00701" in run.out and run.json["copy"]["rejected"] == 2
    db.assert_holds("copy", ORDERS)


def test_a_write_that_the_service_acknowledged_and_lost_is_not_a_success(db, tool, proxy):
    def acknowledge(call, forward):
        reply = {"Responses": [{}] * len(call.statements)} if call.statements else {}
        return faults.answer(reply)(call, forward)

    db.create("copy")
    proxy.on(ITEM_WRITES, acknowledge, table="copy")
    assert differences(tool.run(*COPY, code=3).json) == (60, 0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_passing_faults_lose_nothing(dynalite, seed):
    dynalite.db.create("orders", 300)
    dynalite.db.create("copy")
    dynalite.proxy.capacity.unprocessed, dynalite.proxy.capacity.page_items = 0.1, 20
    dynalite.proxy.on(("Scan", *ITEM_WRITES), faults.at_random(seed, 0.2))
    dynalite.tool.run(*COPY, "--verify", "none")  # a repair could hide a faulty copy
    dynalite.db.assert_same("orders", "copy")


def test_a_page_without_items_is_not_the_end(db, tool, proxy):
    def empty_page(call, forward):
        return faults.answer(
            {"Items": [], "Count": 0, "ScannedCount": 0, "LastEvaluatedKey": call.json["ExclusiveStartKey"]}
        )(call, forward)

    db.create("copy")
    proxy.capacity.page_items = 1
    rule = proxy.on("Scan", empty_page, times=5, when=lambda call: "ExclusiveStartKey" in call.json)
    tool.run(*COPY, "--verify", "none")
    db.assert_holds("copy", ORDERS)
    assert rule.fired


def test_an_endless_reply_is_cut_off(db, tool, proxy):
    db.create("copy")
    proxy.on("Scan", faults.endless, table="orders", nth=1)
    if tool.run(*COPY, code=(0, 1)).code:
        tool.run(*COPY)
    db.assert_holds("copy", ORDERS)


def test_revoked_credentials_stop_the_run_and_the_next_one_finishes(db, tool, proxy):
    db.create("copy")
    revoked = faults.error(
        "UnrecognizedClientException", "The security token included in the request is invalid"
    )
    proxy.on(ITEM_WRITES, revoked, nth=2, times=1000)
    assert "security token" in tool.run(*COPY, code=1).json["error"]["message"]
    proxy.clear()
    tool.run(*COPY)
    db.assert_holds("copy", ORDERS)
