"""The schema command prints a live table for other tools, and what it prints reads back as nothing to do."""

import json

import pytest
import yaml
from support import index

FORMATS = ["json", "cloudformation", "terraform"]
AWKWARD = [
    "no",
    "007",
    "1e3",
    "a: b",
    "# x",
    '"\\',
    "${a}",
    "$${a}",
    "%{if}",
    "é\U0001f600",
    "a\nb\x1b",
    "!Ref x",
]


@pytest.fixture
def orders(db):
    listed = index("by-status", "status:S+customer:S,created:N")
    listed["Projection"] = {"ProjectionType": "INCLUDE", "NonKeyAttributes": AWKWARD}
    db.create(
        "orders",
        gsis=[index("by-customer", "customer:S"), listed],
        lsis=[index("by-time", "pk:S,created:N", "KEYS_ONLY")],
        capacity=(8, 4),
        stream="NEW_IMAGE",
        DeletionProtectionEnabled=True,
        SSESpecification={"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": "arn:aws:kms:::key/ours"},
        Tags=[{"Key": "cost centre", "Value": "0042"}],
    )
    db.enable_ttl("orders")
    recovery = {"PointInTimeRecoveryEnabled": True}
    db.client.update_continuous_backups(TableName="orders", PointInTimeRecoverySpecification=recovery)


@pytest.mark.usefixtures("orders")
@pytest.mark.parametrize("format_", FORMATS)
def test_what_it_prints_reads_back_as_nothing_to_do(tool, proxy, format_):
    text = tool.run("schema", "orders", "--format", format_).out
    assert "\x1b" not in text
    assert tool.run("plan", "-f", "-", "--check", "--json", input=text).json["strategy"] == "none"
    assert not proxy.mutations()

    live = json.loads(tool.run("schema", "orders").out)
    again = json.loads(tool.run("schema", "-f", "-", input=text).out)
    assert again == {name: live[name] for name in again}
    assert {"GlobalSecondaryIndexes", "LocalSecondaryIndexes", "ProvisionedThroughput"} <= set(again)


@pytest.mark.usefixtures("orders")
def test_json_creates_the_same_table_and_says_what_it_cannot_hold(db, tool):
    report = tool.run("schema", "orders", "--json").json
    db.client.create_table(**{**json.loads(report["schema"]), "TableName": "twin"})
    assert tool.run("schema", "twin").out == report["schema"].replace('"orders"', '"twin"')
    (omitted,) = [each["message"] for each in report["findings"] if each["code"] == "settings_not_printed"]
    assert "leaves out: time to live, point-in-time recovery." in omitted


@pytest.mark.usefixtures("orders")
def test_cloudformation_states_the_settings_and_keeps_text_as_text(tool):
    report = tool.run("schema", "orders", "--format", "cloudformation", "--json").json
    assert "settings_not_printed" not in [each["code"] for each in report.get("findings", [])]
    resource = yaml.safe_load(report["schema"])["Resources"]["OrdersTable"]
    properties = resource["Properties"]
    assert resource["DeletionPolicy"] == "Retain"
    assert properties["GlobalSecondaryIndexes"][1]["Projection"]["NonKeyAttributes"] == AWKWARD
    assert properties["StreamSpecification"] == {"StreamViewType": "NEW_IMAGE"}
    assert properties["TimeToLiveSpecification"] == {"AttributeName": "expires", "Enabled": True}
    assert properties["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"] is True
    assert properties["SSESpecification"]["SSEEnabled"] is True
    assert properties["DeletionProtectionEnabled"] is True
    assert properties["Tags"] == [{"Key": "cost centre", "Value": "0042"}]


@pytest.mark.usefixtures("orders")
def test_terraform_states_the_settings_and_keeps_text_as_text(tool):
    text = " ".join(tool.run("schema", "orders", "--format", "terraform").out.split())
    for expected in [
        'resource "aws_dynamodb_table" "orders" { name = "orders"',
        'deletion_protection_enabled = true stream_enabled = true stream_view_type = "NEW_IMAGE"',
        'key_schema { attribute_name = "customer" key_type = "HASH" }',
        'local_secondary_index { name = "by-time" range_key = "created" projection_type = "KEYS_ONLY" }',
        '"$${a}", "$$${a}", "%%{if}"',
        'ttl { enabled = true attribute_name = "expires" } point_in_time_recovery { enabled = true }',
        'kms_key_arn = "arn:aws:kms:::key/ours"',
        'tags = { "cost centre" = "0042" }',
    ]:
        assert expected in text


def test_an_on_demand_table_on_dynalite(dynalite):
    dynalite.db.create("orders", gsis=[index("by-customer", "customer:S")])
    run = dynalite.tool.run("schema", "orders")
    assert json.loads(run.out)["BillingMode"] == "PAY_PER_REQUEST"
    assert "ProvisionedThroughput" not in run.out


def test_a_missing_table(tool):
    run = tool.run("schema", "orders", code=1)
    assert "orders" in run.err
    assert not run.out


def terraform_import(tool, table, *options, **run):
    return tool.run("schema", table, "--format", "terraform", "--import", *options, **run)


def test_terraform_adopts_the_table_and_forgets_the_old_one(db, tool):
    db.create("1.orders_v3")
    address = "module.shop.aws_dynamodb_table.main"
    run = terraform_import(tool, "1.orders_v3", "--replaces", address)
    resource = tool.run("schema", "1.orders_v3", "--format", "terraform").out
    assert " ".join(run.out.removeprefix(resource).split()) == (
        'import { to = aws_dynamodb_table._1_orders_v3 id = "1.orders_v3" } '
        f"removed {{ from = {address} lifecycle {{ destroy = false }} }}"
    )
    assert "--replaces" not in run.err
    tool.run("plan", "-f", "-", "--check", input=run.out)


@pytest.mark.parametrize(
    ("table", "guess"), [("orders_v2", "orders"), ("orders_v10", "orders_v9"), ("new", None)]
)
def test_a_guess_at_the_old_resource_is_called_one(db, tool, table, guess):
    db.create(table)
    run = terraform_import(tool, table)
    assert (f"from = aws_dynamodb_table.{guess}\n" in run.out) == ("removed" in run.out) == bool(guess)
    assert "--replaces" in run.err


def test_imports_that_cannot_be_printed(db, tool):
    db.create("orders_v2")
    for address in (
        "orders",
        'aws_dynamodb_table.a["b"]',
        "aws_dynamodb_table.a\n}",
        "module.",
        "aws_s3_bucket.a",
    ):
        run = terraform_import(tool, "orders_v2", "--replaces", address, code=2)
        assert "takes an address" in run.err and not run.out
    assert (
        "moved"
        in terraform_import(tool, "orders_v2", "--replaces", "aws_dynamodb_table.orders_v2", code=2).err
    )
    assert "contradict" in terraform_import(tool, "orders_v2", "-f", "main.tf", code=2).err
    assert "needs --format" in tool.run("schema", "orders_v2", "--import", code=2).err
    assert "needs --import" in tool.run("schema", "orders_v2", "--replaces", "a", code=2).err


def test_a_change_sets_resources_name_the_printed_template(db, tool):
    db.create("orders_v2")
    printed = ("schema", "orders_v2", "--format", "cloudformation")
    (logical_id,) = yaml.safe_load(tool.run(*printed).out)["Resources"]
    assert json.loads(tool.run(*printed, "--import").out) == [
        {
            "ResourceType": "AWS::DynamoDB::Table",
            "LogicalResourceId": logical_id,
            "ResourceIdentifier": {"TableName": "orders_v2"},
        }
    ]
