"""With a Terraform file as input, plan and apply say what Terraform's next apply would destroy."""

import json

import pytest
from support import index

TABLE = """
resource "aws_dynamodb_table" "orders" {
  name      = "orders"
  hash_key  = "pk"
  range_key = "sk"
  %s
}
"""
LSI = 'local_secondary_index {\n name = "by-time"\n range_key = "created"\n projection_type = "ALL"\n}'
GSI = 'global_secondary_index {\n name = "by-status"\n hash_key = "status"\n projection_type = "ALL"\n}'
POLICY = 'resource "aws_dynamodb_resource_policy" "access" {\n resource_arn = %s\n policy = jsonencode({})\n}'
ARN = "arn:aws:dynamodb:us-east-1:111122223333:table"


def warnings(tool, text, *options, command="plan"):
    report = tool.run(command, "-f", "-", *options, "--json", input=text).json
    found = [each for each in report.get("findings", []) if each["code"].startswith("terraform_")]
    assert all(each["severity"] == "warning" for each in found)
    return {each["code"].removeprefix("terraform_"): each["message"] for each in found}


def test_a_new_lsi_or_key_in_the_file_forces_a_replacement_also_after_the_rebuild(db, tool):
    db.create("orders", 5)
    assert set(warnings(tool, (TABLE % "").replace('"sk"', '"created"'))) == {"destroys_table"}
    for _ in range(2):
        found = warnings(tool, TABLE % LSI, "--offline", "--yes", command="apply")
        assert "would destroy orders" in found["destroys_table"]
        assert "schema orders_v2 --format terraform --import" in found["destroys_table"]


def test_a_rebuild_by_flags_leaves_the_resource_on_the_old_table(db, tool):
    db.create("orders", 5)
    assert set(warnings(tool, TABLE % "", "--lsi", "by-time=created", "--gsi", "new=status")) == {
        "keeps_old_table"
    }


def test_an_index_that_the_file_lacks(db, tool):
    db.create("orders", 5, gsis=[index("by-status", "status:S")])
    assert not warnings(tool, TABLE % GSI)
    assert ": by-status. Recent providers spare" in warnings(tool, TABLE % "")["destroys_index"]
    assert ": new. add-gsi schema" in warnings(tool, TABLE % GSI, "--gsi", "new=customer")["destroys_index"]
    assert not warnings(tool, TABLE % "", "--drop-gsi", "by-status")
    for ignored in ("[tags, global_secondary_index]", "all"):
        assert not warnings(tool, TABLE % f"lifecycle {{ ignore_changes = {ignored} }}")
    assert warnings(tool, TABLE % "lifecycle { ignore_changes = [tags] }")


def test_an_lsi_that_the_file_lacks(db, tool):
    db.create("orders", 5, lsis=[index("by-time", "pk:S,created:N")])
    assert not warnings(tool, TABLE % LSI)
    assert set(warnings(tool, TABLE % "")) == {"destroys_table"}


def test_a_file_for_another_table_or_of_another_format_is_no_danger(db, tool):
    db.create("staging", 5, gsis=[index("by-status", "status:S")])
    assert not warnings(tool, TABLE % LSI, "staging", "--resource", "orders")
    assert not warnings(tool, json.dumps({"TableName": "staging", "Strategy": "rebuild"}))


@pytest.mark.parametrize(
    ("arn", "removes"),
    [
        ("aws_dynamodb_table.orders.arn", True),
        (f'"{ARN}/orders"', True),
        ("data.aws_dynamodb_table.found.arn", True),
        ("aws_dynamodb_table.orders.stream_arn", False),
        ("aws_dynamodb_table.orders_old.arn", False),
        (f'"{ARN}/other"', False),
        (f'"{ARN}/orders/stream/2027"', False),
    ],
)
def test_a_policy_resource_removes_a_fence(db, tool, arn, removes):
    db.create("orders", 5)
    text = TABLE % LSI + POLICY % arn
    assert ("aws_dynamodb_resource_policy.access" in warnings(tool, text).get("removes_fence", "")) == removes
    assert "removes_fence" not in warnings(tool, text, "--no-fence")


def test_a_terraform_plan_that_deletes_any_table(db, tool):
    db.create("orders", 5)
    values = {"name": "orders", "hash_key": "pk", "range_key": "sk"}
    kept = {"address": "aws_dynamodb_table.orders", "type": "aws_dynamodb_table", "values": values}
    changes = [
        {"address": f"{kind}.{name}", "type": kind, "change": {"actions": actions}}
        for kind, name, actions in (
            ("aws_dynamodb_table", "orders", ["update"]),
            ("aws_dynamodb_table", "forgotten", ["forget"]),
            ("aws_dynamodb_table", "replaced", ["create", "delete"]),
            ("aws_s3_bucket", "logs", ["delete"]),
        )
    ]
    plan = {"planned_values": {"root_module": {"resources": [kept]}}, "resource_changes": changes}
    (finding,) = tool.run("plan", "-f", "-", "--json", input=json.dumps(plan)).json["findings"]
    assert "destroys aws_dynamodb_table.replaced" in finding["message"]
