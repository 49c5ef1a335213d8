"""--load s3://...: export and import, against the proxy's model of them."""

import math

import pytest
from support import faults, index, key, order, wait_until
from support.scenes import (
    ABORT,
    CUTOVER,
    STATUS,
    edited,
    fences,
    finding,
    kill_held,
    named_keys,
    open_tables,
    release_leases,
    start_and_hold,
    statuses,
)

ITEMS = 30
ROUTE = ("--load", "s3://exports/add-gsi/")
APPLY = ("apply", "orders", "--key", "status:S,created:N", *ROUTE, "--yes", "--json")
EXPORT, IMPORT = "ExportTableToPointInTime", "ImportTable"


@pytest.fixture
def orders(db):
    db.create(
        "orders", ITEMS, Tags=[{"Key": "team", "Value": "shop"}], TableClass="STANDARD_INFREQUENT_ACCESS"
    )
    db.back_up("orders")


def jobs(proxy):
    return len(proxy.transfers.of_kind("Export")), len(proxy.transfers.of_kind("Import"))


def during_import(proxy, action):
    proxy.on(IMPORT, faults.after(lambda call: action()), nth=1)


def once_imported(proxy, action):
    """Before the tool learns that the table is there."""
    proxy.on("DescribeImport", faults.after(lambda call: action()), nth=1)


def message(run):
    return run.json["error"]["message"]


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize("fenced_", [True, False])
@pytest.mark.parametrize("offline", [(), ("--offline",)])
def test_what_the_import_loses_is_copied_without_asking(db, tool, proxy, fenced_, offline):
    if fenced_:
        proxy.policies.enforce()
    proxy.transfers.loses = lambda item: int(item["sk"]["N"]) % 10 == 0
    if not offline:
        during_import(
            proxy,
            lambda: (db.put("orders", edited(1), order(2, status={"S": "NEW"})), db.delete("orders", key(3))),
        )
    report = tool.run(*APPLY, *offline, "--verify", "none").json
    db.assert_same("orders", "orders_v2")
    assert sum(len(call.items) for call in proxy.item_writes("orders_v2")) < ITEMS / 2
    (location,) = report["load"]["left_in_bucket"]
    assert (
        location.startswith("s3://exports/add-gsi/AWSDynamoDB/")
        and location in finding(report, "export_left")["message"]
    )
    if not offline:
        assert bool(fences(db, "orders_v2")) == fenced_
        report = tool.run(*CUTOVER, "--verify", "content").json
    assert statuses(report)["tags"] == statuses(report)["table class"] == "carried"
    assert not fenced_ or open_tables(db) == ["orders_v2"]


@pytest.mark.usefixtures("orders", "fenced")
def test_a_write_before_the_fence_is_not_replaced(db, tool, proxy):
    theirs = edited(5, "written to the new table")
    once_imported(proxy, lambda: db.put("orders_v2", theirs))
    assert named_keys(tool.run(*APPLY, code=4).json, "foreign_writes") == [key(5)]
    tool.run(*ABORT, code=4)
    assert theirs in db.items("orders_v2")
    tool.run(*APPLY, "--overwrite")
    db.assert_same("orders", "orders_v2")


@pytest.mark.usefixtures("orders", "fenced")
@pytest.mark.parametrize("op", [EXPORT, IMPORT])
def test_a_job_whose_reply_was_lost_is_found_after_its_token_has_run_out(aws, tool, proxy, op):
    kill_held(aws, *start_and_hold(aws, APPLY, op, nth=1, applied=True))
    proxy.clock.advance(9 * 3600)
    tool.new_machine()
    assert tool.run(*APPLY).json["state"] == "in_sync" and jobs(proxy) == (1, 1)


@pytest.mark.usefixtures("orders", "fenced")
def test_an_export_that_the_stream_no_longer_reaches_is_made_again(aws, db, tool, proxy):
    kill_held(aws, *start_and_hold(aws, APPLY, "DescribeExport", nth=1))
    status = tool.run(*STATUS).json
    assert "exporting to S3" in status["summary"] and status["deadline"] and status["load"]["export_arn"]
    db.put("orders", edited(1))
    proxy.clock.advance(25 * 3600)
    assert len(tool.run(*APPLY).json["load"]["left_in_bucket"]) == 2 and jobs(proxy) == (2, 1)
    db.assert_same("orders", "orders_v2")


@pytest.mark.usefixtures("orders")
def test_a_job_that_fails_is_tried_again(tool, proxy):
    proxy.transfers.export_failure = proxy.transfers.import_failure = "S3AccessDenied"
    assert "S3AccessDenied" in message(tool.run(*APPLY, code=1)) and jobs(proxy) == (1, 0)
    proxy.transfers.export_failure = None
    assert "left no table" in message(tool.run(*APPLY, code=1)) and jobs(proxy) == (2, 1)
    proxy.transfers.import_failure = None
    assert tool.run(*APPLY).json["state"] == "in_sync" and jobs(proxy) == (2, 2)


@pytest.mark.usefixtures("orders")
def test_an_import_that_finds_nothing_is_not_repaired_item_by_item(db, tool, proxy):
    during_import(proxy, lambda: proxy.transfers.of_kind("Export")[0].items.clear())
    assert f"none of the {ITEMS} items" in message(tool.run(*APPLY, code=4))
    tool.run(*ABORT)
    assert "orders_v2" not in db.tables()


@pytest.mark.usefixtures("orders")
def test_a_failed_import_that_someone_wrote_to_is_not_sent_back_to_apply(db, tool, proxy):
    during_import(proxy, lambda: proxy.transfers.of_kind("Export")[0].items.clear())
    tool.run(*APPLY, code=4)
    db.put("orders_v2", order(900))
    advice = message(tool.run(*ABORT, code=4))
    assert "copy it to another table" in advice and "apply" not in advice
    tool.run("copy", "orders_v2", "saved", "--create", "--yes")
    tool.run(*ABORT, "--overwrite")
    db.assert_holds("saved", [order(900)])


@pytest.mark.usefixtures("orders", "fenced")
@pytest.mark.parametrize("offline", [(), ("--offline",)])
def test_an_item_that_the_import_refused_is_named(db, tool, offline):
    db.put("orders", order(7, customer={"N": "1"}))
    command = (
        "apply",
        "orders",
        "--gsi",
        "by-customer=customer:S",
        "--strategy",
        "rebuild",
        *APPLY[4:],
        *offline,
    )
    report = tool.run(*command, "--check-items", "none", code=3).json
    assert finding(report, "import_incomplete") and named_keys(report, "rejected") == [key(7)]
    db.put("orders", order(7))
    tool.run(*command)
    db.assert_same("orders", "orders_v2")


@pytest.mark.usefixtures("orders")
def test_a_table_that_took_the_name_meanwhile_is_not_taken_for_ours(db, tool, proxy):
    during_import(proxy, lambda: db.create("orders_v2", keys="status:S,created:N"))
    tool.run(*APPLY, code=1)
    assert "exists already" in message(tool.run(*APPLY, code=4))
    tool.run(*ABORT)
    assert "orders_v2" in db.tables() and not proxy.item_writes("orders_v2")


@pytest.mark.usefixtures("orders", "fenced")
@pytest.mark.parametrize("op", [EXPORT, "DescribeExport", IMPORT, "DescribeImport", "PutResourcePolicy"])
def test_abort_at_each_step_leaves_only_the_export(aws, db, tool, proxy, op):
    kill_held(aws, *start_and_hold(aws, APPLY, op, nth=1, applied=True))
    db.put("orders", edited(1))
    report = tool.run(*ABORT).json
    assert "orders_v2" not in db.tables() and not db.stream("orders")
    assert not [job for job in proxy.transfers.of_kind("Import") if job.running]
    assert finding(report, "export_left")


@pytest.mark.usefixtures("orders")
def test_abort_waits_for_an_import(aws, db, tool, proxy):
    proxy.transfers.import_seconds = math.inf
    run = tool.start(*APPLY)
    wait_until(lambda: proxy.count("DescribeImport") or not run.running)
    run.kill()
    release_leases(aws)
    tool.run(*ABORT, "--time-limit", "5s", code=75)
    assert "importing from S3" in tool.run(*STATUS).json["summary"]
    proxy.transfers.import_seconds = 0
    tool.run(*ABORT)
    assert "orders_v2" not in db.tables()


@pytest.mark.usefixtures("orders", "fenced")
def test_a_move_imports_in_the_other_region(db, tool, proxy):
    tool.run("apply", "orders", "--target-region", "eu-west-1", *APPLY[4:])
    assert [call.region for op in (EXPORT, IMPORT) for call in proxy.select(op)] == ["us-east-1", "eu-west-1"]
    db.in_region("eu-west-1").assert_holds("orders", db.items("orders"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("--lsi", "by-time=created:N"), "cannot make an LSI"),
        (("--key", "owner:S,created:N", "--derive", "owner=C#{customer}"), "cannot derive"),
        (("--strategy", "rebuild", "--defer-indexes"), "saves nothing"),
        (("--strategy", "rebuild", "--shard", "0/2"), "nothing for --shard"),
    ],
)
def test_a_change_that_an_import_cannot_make_is_refused(db, tool, proxy, change, reason):
    db.create("orders", 5, gsis=[index("by-status", "status:S")])
    db.back_up("orders")
    assert (
        reason in message(tool.run("apply", "orders", *change, *APPLY[4:], code=4)) and not proxy.mutations()
    )


def test_a_table_without_recovery_is_refused(db, tool, proxy):
    db.create("orders", 5)
    assert "point-in-time recovery" in message(tool.run(*APPLY, code=4)) and not proxy.mutations()


def test_a_change_in_place_says_that_the_option_has_no_effect(db, tool):
    db.create("orders", 5)
    report = tool.run("apply", "orders", "--gsi", "by-status=status:S", *APPLY[4:]).json
    assert report["state"] == "done" and finding(report, "load_unfit")["severity"] == "note"


def test_a_bad_address_is_a_usage_error(offline):
    for value in ("s3", "s3://", "s3://a", "s3://two words/x", "s3://bucket/*", "S3:bucket", "fast"):
        assert f"--load {value}: " in offline.run(*APPLY[:4], "--load", value, code=2).err


@pytest.mark.usefixtures("orders", "fenced")
@pytest.mark.parametrize("offline", [(), ("--offline",)], ids=["live", "offline"])
def test_a_target_is_kept_only_once_it_has_what_its_import_lost(db, tool, proxy, offline):
    proxy.transfers.loses = lambda item: int(item["sk"]["N"]) % 10 == 0
    proxy.on("Scan", faults.denied, table="orders_v2")
    tool.run(*APPLY, *offline, code=1)
    proxy.clear()
    db.set_policy("orders_v2")  # and the application moves
    theirs = edited(5, "written to the new table")
    db.put("orders_v2", theirs)
    assert "same apply" in message(tool.run(*CUTOVER, "--keep-target", code=4))
    assert "finish the copy with apply" in message(tool.run(*APPLY, *offline, code=4))
    assert "moved there, run cutover --keep-target" in message(tool.run(*APPLY, *offline, code=4))
    tool.run(*CUTOVER, "--keep-target")
    db.assert_holds("orders_v2", [theirs if number == 5 else order(number) for number in range(ITEMS)])
