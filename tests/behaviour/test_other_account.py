"""A table in another account is never confused with the caller's own table of that name."""

import json
import time

import pytest
from support import faults, index, order
from support.proxy.call import Reply
from support.scaling import scale, scaling_of

THEIRS = "arn:aws:dynamodb:us-east-1:999988887777:table/orders"
BY_NAME_ONLY = ("DescribeTimeToLive", "DescribeContinuousBackups", "DescribeScalableTargets", "GetMetricData")


@pytest.fixture(autouse=True)
def other_account(proxy):
    """Serves the table "theirs" as THEIRS."""

    real = f"arn:aws:dynamodb:us-east-1:{proxy.account}:table/theirs"

    def redirect(call, forward):
        reply = forward(call.but(json.loads(call.body.decode().replace(THEIRS, real))))
        text = reply.body.decode().replace(real, THEIRS)
        return Reply.of(json.loads(text.replace('"theirs"', '"orders"')), reply.status)

    proxy.on(None, redirect, when=lambda call: THEIRS.encode() in call.body)


def test_our_time_to_live_does_not_excuse_their_items(db, tool, proxy):
    db.create("theirs", [order(n, expires={"N": str(int(time.time()) - 86400)}) for n in range(5)])
    db.create("orders")
    db.create("copy")
    db.enable_ttl("orders")
    tool.run("verify", THEIRS, "copy", code=3)
    assert not [call for call in proxy.calls if call.op in BY_NAME_ONLY and b"orders" in call.body]


def test_their_settings_are_unreadable_but_for_tags(db, tool):
    db.create("theirs", capacity=(5, 5), Tags=[{"Key": "owner", "Value": "them"}])
    db.create("orders", Tags=[{"Key": "owner", "Value": "us"}])
    report = tool.run("schema", THEIRS, "--json").json
    assert json.loads(report["schema"])["Tags"] == [{"Key": "owner", "Value": "them"}]
    (finding,) = (each for each in report["findings"] if each["code"] == "settings_unreadable")
    for name in ("time to live", "point-in-time recovery", "resource policy", "auto scaling"):
        assert name in finding["message"]


@pytest.mark.parametrize("namesake", ["exists", "missing", "denied"])
def test_a_rebuild_is_refused(db, tool, proxy, namesake):
    db.create("theirs", 5)
    if namesake != "missing":
        db.create("orders", 5)
    if namesake == "denied":
        proxy.on("DescribeTable", faults.denied, when=lambda call: call.json["TableName"] == "orders")
    run = tool.run("apply", THEIRS, "--lsi", "by-time=created:N", "--yes", code=4)
    assert "999988887777" in run.err and "--profile" in run.err
    assert not proxy.mutations()


def test_our_own_arn_is_as_good_as_the_name(db, tool):
    db.create("orders", 5)
    tool.run("apply", db.describe("orders")["TableArn"], "--lsi", "by-time=created:N", "--offline", "--yes")
    db.assert_same("orders", "orders_v2")


def test_a_change_in_place_leaves_our_auto_scaling_alone(db, tool, proxy):
    for name in ("theirs", "orders"):
        db.create(name, 5, gsis=[index("old", "status:S")], capacity=(50, 50))
    scale(db, "orders")
    scale(db, "orders/index/old")
    run = tool.run("apply", THEIRS, "--gsi", "new=customer:S", "--drop-gsi", "old", "--yes")
    assert list(db.indexes("theirs")) == ["new"] and "another account" in run.text
    assert scaling_of(db, "orders/index/old") and not scaling_of(db, "orders/index/new")
    assert not [call for call in proxy.calls if call.op in BY_NAME_ONLY]
