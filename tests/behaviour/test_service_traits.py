"""The allowances made for emulators are not made for AWS."""

import pytest
from support import faults, order, wait_until
from support.scenes import COPY, kill_held, start_and_hold

ADD = ("apply", "orders", "--gsi", "by-customer=customer:S", "--yes", "--json")


@pytest.fixture(autouse=True)
def with_aws_traits(tool):
    tool.env["ADD_GSI_SERVICE"] = "aws"


def test_a_refused_index_never_leads_to_a_rebuild(db, tool, proxy):
    db.create("orders", 10)
    proxy.on("UpdateTable", faults.error("ValidationException", "Adding an index is not supported"))
    assert tool.run(*ADD, code=1).json["strategy"] == "in-place"
    assert db.tables() == ["orders"]


def test_streams_are_taken_for_granted(db, tool, proxy):
    db.create("orders", 10)
    proxy.on("ListStreams", faults.unknown_operation)
    assert tool.run("plan", "orders", "--lsi", "by-time=created:N", "--json").json["offline"] is False
    assert not proxy.count("ListStreams")


def test_the_estimate_allows_for_the_index_build(db, tool):
    db.create("orders", 10)
    assert tool.run(*ADD, "--dry-run").json["estimate"]["seconds"] >= 600
    assert tool.run(*ADD, "--dry-run", env={"ADD_GSI_SERVICE": None}).json["estimate"]["seconds"] < 600


def test_a_copy_that_starts_over_still_waits_for_the_writes_of_a_killed_one(aws):
    command = (*COPY, "--create", "--yes", "--state", "dynamodb:jobs")
    aws.db.create("orders", 100)
    kill_held(aws, *start_and_hold(aws, command, table="copy"))
    for _ in range(2):
        assert "may still land" in aws.tool.run(*command, "--overwrite", "--time-limit", "4s", code=75).err


def test_an_index_with_invalid_keys_gets_no_trial_scan(db, tool, proxy):
    db.create("orders", [*map(order, range(5)), order(5, customer={"N": "1"})])
    failing = proxy.on("Scan", faults.html(500), when=lambda call: "IndexName" in call.json)
    run = tool.start(*ADD, "--allow-invalid")
    wait_until(lambda: failing.fired or not run.running)
    assert not any(call.json.get("Limit") == 1 for call in proxy.select("Scan") if "IndexName" in call.json)
    assert run.running
