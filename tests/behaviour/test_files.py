"""-f: each format that teams keep reads as the same table, and a bad file gets one clear error."""

import json
import os
import select
import signal
from pathlib import Path

import pytest
import yaml
from support import wait_until
from support.files import index_names, read, refusal, warnings
from support.schemas import validate, validator

FILES = Path(__file__).parent / "files"
ORDERS = json.loads((FILES / "create-table.json").read_text())
PARTIAL = ["update-table.json", "indexes.json", "index-updates.json"]
WHOLE = sorted(path.name for path in FILES.iterdir() if path.name not in PARTIAL)


def edited(tool, name, *replacements):
    text = (FILES / name).read_text()
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return tool.write(name, text)


def cloudformation_table(name, **more):
    properties = {**ORDERS, "TableName": name}
    return {"Type": "AWS::DynamoDB::Table", "Properties": properties, **more}


@pytest.mark.parametrize("name", WHOLE)
def test_each_format_gives_the_same_table_however_it_was_saved(offline, name):
    text = (FILES / name).read_text()
    assert read(offline, FILES / name) == ORDERS
    assert read(offline, "-", input=text) == ORDERS
    assert read(offline, offline.write(name.upper(), "\ufeff" + text.replace("\n", "\r\n"))) == ORDERS


@pytest.mark.parametrize("name", PARTIAL)
def test_a_file_of_indexes_alone(offline, name):
    table = read(offline, FILES / name)
    assert index_names(table) == ["by-customer"]
    assert "KeySchema" not in table
    assert "whole table" in refusal(offline, FILES / name, "--format", "terraform")


def test_utf16_as_powershell_redirects_it(offline):
    text = (FILES / "describe-table.json").read_text()
    assert read(offline, offline.write("table.json", text.encode("utf-16"))) == ORDERS


def test_letter_case_of_members_and_keywords(offline):
    changes = ["TableName", "tableName", "KeySchema", "keyschema", "HASH", "hash", '"N"', '"n"']
    changes += ["INCLUDE", "Include", "PAY_PER_REQUEST", "pay_per_request"]
    assert read(offline, edited(offline, "create-table.json", *changes)) == ORDERS


def test_capacity_may_be_quoted_and_an_index_inherits_it(offline):
    units = 'ProvisionedThroughput: {ReadCapacityUnits: "7", WriteCapacityUnits: 9.0}'
    table = read(offline, edited(offline, "migration.yaml", "BillingMode: PAY_PER_REQUEST", units))
    expected = {"ReadCapacityUnits": 7, "WriteCapacityUnits": 9}
    assert table["ProvisionedThroughput"] == expected
    assert table["GlobalSecondaryIndexes"][0]["ProvisionedThroughput"] == expected


def test_the_json_schema_agrees_with_the_reader(offline):
    for name in ["migration.yaml", "create-table.json", "update-table.json"]:
        validate("migration", yaml.load((FILES / name).read_text(), yaml.BaseLoader))
    message = refusal(offline, offline.write("m.json", '{"TableName": "orders", "zzz": 1}'))
    members = message.split("the members here are ")[1].rstrip(".").split(", ")
    assert sorted(members) == sorted(validator("migration").schema["properties"])


def test_parameters_choose_names_and_indexes(offline):
    table = read(offline, FILES / "template.yaml", "--param", "Stage=test", "--param", "Shown=a,b")
    assert (table["TableName"], index_names(table)) == ("orders_test", ["by-customer", "by-trace"])
    assert table["GlobalSecondaryIndexes"][0]["Projection"]["NonKeyAttributes"] == ["a", "b"]
    assert read(offline, FILES / "main.tf", "--param", "suffix=_v2")["TableName"] == "orders_v2"


@pytest.mark.parametrize(
    ("given", "words"),
    [("Stag=test", "did you mean --param Stage"), ("Stage=live", "one of prod, test"), ("Stage", "=")],
)
def test_a_wrong_parameter_never_falls_back_to_the_default(offline, given, words):
    assert words in refusal(offline, FILES / "template.yaml", "--param", given)


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("!Ref KeyArn", "KeyArn"),
        ("!ImportValue shared-key", "shared-key"),
        ("!GetAtt Queue.QueueName", "Queue.QueueName"),
        ("!Sub '${AWS::StackName}'", "AWS::StackName"),
        ("'{{resolve:ssm:key}}'", "{{resolve:ssm:key}}"),
    ],
)
def test_an_unknown_value_that_is_needed_names_its_flag(offline, expression, name):
    path = edited(offline, "template.yaml", "pk, KeyType", f"{expression}, KeyType")
    message = refusal(offline, path)
    assert "line 30" in message
    assert f"--param {name}=VALUE" in message
    assert read(offline, path, "--param", f"{name}=pk") == ORDERS


def test_a_condition_on_the_region(offline):
    test = "!Or [!Equals [!Ref AWS::Region, eu-west-1], !Equals [!Ref Stage, test]]"
    path = edited(offline, "template.yaml", "!Not [!Condition IsProd]", test)
    assert "--param AWS::Region=VALUE" in refusal(offline, path)
    assert "by-trace" in index_names(read(offline, path, "--param", "Stage=test"))
    assert "by-trace" in index_names(read(offline, path, "--region", "eu-west-1"))
    assert read(offline, path, "--param", "AWS::Region=us-east-2") == ORDERS


def test_an_unknown_name_matters_only_if_no_table_is_given(offline):
    path = edited(offline, "template.yaml", "orders${Suffix}", "orders${KeyArn}")
    assert "TableName" not in read(offline, path)
    assert "name is left out" in offline.run("schema", "-f", path).err
    assert "--param KeyArn=VALUE" in refusal(offline, path, command="plan")
    assert read(offline, path, "orders") == ORDERS


def test_an_unknown_capacity_is_a_warning(offline):
    path = edited(offline, "template.yaml", "PAY_PER_REQUEST", "PROVISIONED")
    (finding,) = offline.run("schema", "-f", path, "--json").json["findings"]
    assert "--param reads=VALUE" in finding["message"]


def test_choosing_among_tables(offline):
    resources = {
        "Orders4F1D2A90": cloudformation_table("orders"),
        "OldOrders": cloudformation_table("orders", Condition="Never"),
        "Carts": cloudformation_table(None),
        "Sessions": {"Type": "AWS::Serverless::SimpleTable"},
        "Broken": {"Type": "AWS::DynamoDB::Table", "Properties": {"KeySchema": 1}},
    }
    resources["OldOrders"]["Properties"]["GlobalSecondaryIndexes"] = []
    template = {"Conditions": {"Never": {"Fn::Equals": [1, 2]}}, "Resources": resources}
    path = offline.write("stack.json", json.dumps(template))

    assert "--resource: Orders4F1D2A90 (orders), OldOrders (orders), Carts" in refusal(offline, path)
    assert "Did you mean --resource Carts?" in refusal(offline, path, "--resource", "Crats")
    assert "--resource" in refusal(offline, path, "invoices")
    arn = "arn:aws:dynamodb:us-east-1:123456789012:table/orders"
    for choice in [["orders"], [arn], ["--resource", "Orders4F1D2A90"], ["--resource", "Orders"]]:
        assert read(offline, path, *choice) == ORDERS
    assert index_names(read(offline, path, "--resource", "OldOrders")) == []
    assert index_names(read(offline, path, "shop-Carts-1XK2B9")) == ["by-customer"]
    assert read(offline, path, "sessions")["KeySchema"] == [{"AttributeName": "id", "KeyType": "HASH"}]


def test_a_yaml_file_with_several_documents(offline):
    text = (FILES / "migration.yaml").read_text()
    path = offline.write("all.yaml", f"---\n{text.replace('orders', 'carts')}---\n{text}---\n")
    assert "carts, orders" in refusal(offline, path)
    assert read(offline, path, "orders") == ORDERS


def test_serverless_variables(offline):
    path = FILES / "serverless.yml"
    assert read(offline, path, "--param", "stage=test")["TableName"] == "shop-test-orders"
    assert read(offline, path, env={"ORDERS_TABLE": "mine"})["TableName"] == "mine"
    path = edited(offline, "serverless.yml", "self:custom.index,", "ssm:/shop/index,")
    assert "--param ssm:/shop/index=VALUE" in refusal(offline, path)


def test_serverless_resources_in_other_files(offline):
    resources = {"Resources": {"Orders": cloudformation_table("${file(./names.json):tables.0}")}}
    offline.write("app/tables/orders.yml", yaml.dump(resources))
    offline.write("app/names.json", '{"tables": ["orders"]}')
    text = "service: shop\nresources:\n  - ${file(tables/orders.yml)}\n  - ${file(queues.js)}\n"
    path = offline.write("app/serverless.yml", text)
    assert read(offline, path, "orders") == ORDERS
    assert "serverless print" in refusal(offline, path, "carts")
    assert read(offline, "app/tables/orders.yml", "orders") == ORDERS
    assert "pass that file instead" in refusal(offline, "app/tables/orders.yml", command="plan")


def test_terraform_key_blocks_separate_indexes_and_state_files(offline):
    parts = [("a", "HASH"), ("b", "HASH"), ("c", "RANGE")]
    key = [{"attribute_name": name, "attribute_type": "S", "key_type": role} for name, role in parts]
    index = {"table_name": "carts", "index_name": "wide", "key_schema": key}
    table = {"name": "carts", "hash_key": "id", "range_key": "", "global_secondary_index": [{"name": "wide"}]}
    resources = [
        {"type": kind, "name": "this", "instances": [{"index_key": 0, "attributes": attributes}]}
        for kind, attributes in [
            ("aws_dynamodb_table", table),
            ("aws_dynamodb_global_secondary_index", index),
        ]
    ]
    path = offline.write("a.tfstate", json.dumps({"terraform_version": "1.9.0", "resources": resources}))
    found = read(offline, path, "--resource", "aws_dynamodb_table.this[0]")
    assert found["KeySchema"] == [{"AttributeName": "id", "KeyType": "HASH"}]
    assert [tuple(part.values()) for part in found["GlobalSecondaryIndexes"][0]["KeySchema"]] == parts


def test_the_terraform_plan_of_a_table_that_declares_no_gsi(offline):
    plan = json.loads((FILES / "terraform-plan.json").read_text())
    plan["resource_changes"][0]["change"]["after_unknown"]["global_secondary_index"] = True
    run = offline.run("schema", "-f", "-", input=json.dumps(plan))
    assert index_names(json.loads(run.out)) == []
    assert "states no GSI" in run.err


BAD_EDITS = [
    ("create-table.json", '"orders",', '"orders"', "line 3, column 24: not valid JSON"),
    ("create-table.json", '"orders",', '"orders", // ours', "JSON has no comments"),
    ("create-table.json", '"BillingMode"', '"TableName"', "duplicate"),
    ("create-table.json", '"BillingMode"', '"keyschema"', 'duplicate member "keyschema"'),
    ("create-table.json", '"Projection"', '"Projektion"', 'column 7: unknown member "Projektion"; did you'),
    (
        "migration.yaml",
        "Strategy",
        "Stratgey",
        'line 18, column 1: unknown member "Stratgey"; did you mean Str',
    ),
    (
        "migration.yaml",
        "Strategy: in-place",
        "TableName: x",
        'line 18, column 1: duplicate member "TableName"',
    ),
    ("migration.yaml", "customer, KeyType", "client, KeyType", '"client" is in a key but not defined'),
    (
        "update-table.json",
        '"customer", "KeyType"',
        '"Customer", "KeyType"',
        '"customer" is defined but in no key',
    ),
    ("migration.yaml", "TableName: ", "TableName:\u00a0", "no-break space (U+00A0) at line 1, column 11"),
    ("migration.yaml", "in-place", "quick", "auto, in-place or rebuild"),
    ("migration.yaml", "  - IndexName", "\t- IndexName", "line 12, column 1: not valid YAML"),
    ("migration.yaml", "by-customer", "by customer", "line 12, column 5: the index name"),
    ("migration.yaml", "sk, AttributeType: N", "sk, AttributeType: Number", "must be S, N or B"),
    ("migration.yaml", "created, AttributeType", "pk, AttributeType", "defined as both S and N"),
    ("migration.yaml", "sk, KeyType: RANGE", "sk, KeyType: HASH", "only a GSI can have several"),
    ("migration.yaml", "customer, KeyType: HASH", "customer, KeyType: RANGE", "no partition (HASH) key"),
    ("migration.yaml", "customer, KeyType: HASH", "customer", "has no KeyType"),
    ("migration.yaml", "GlobalSec", "LocalSec", "must have the table's partition key"),
    ("migration.yaml", "[status, no]", "status, no", "NonKeyAttributes must be a list"),
    ("migration.yaml", "NonKeyAttributes: [status, no]", "ProjectionType: INCLUDE", "lists no attributes"),
    ("migration.yaml", "NonKeyAttributes: [status, no]", "KEYS_ONLY", "Projection must be an object"),
    ("migration.yaml", "Strategy: in-place", "Derive:\n  a: {b}", "put quotes around"),
    ("migration.yaml", "Strategy: in-place", "Where: {a: b}", "there is no Derive"),
    ("migration.yaml", "[status, no]", "*shown", "no complete anchor"),
    ("index-updates.json", '"5"', '"1.000"', "must be a whole number"),
    (
        "template.yaml",
        "GlobalSecondaryIndexes",
        "GlobalSecondaryIndex",
        "did you mean GlobalSecondaryIndexes",
    ),
    ("template.yaml", "!Ref Shown", "!Transform {Name: Macro}", "only CloudFormation can work out"),
    ("template.yaml", "!Equals [!Ref Stage, prod]", "!Condition IsTest", "refers to itself"),
    ("serverless.yml", "[status, no]", "${self:custom.shown}", "refers to itself"),
    ("terraform-plan.json", '"key_schema": true', '"range_key": true', "knows range_key only after apply"),
    ("main.tf", "= local.shown", "= sort(local.shown)", "terraform show -json"),
    ("main.tf", "global_secondary_index {", 'dynamic "global_secondary_index" {', "terraform show -json"),
    ("main.tf", '"PAY_PER_REQUEST"', '"PAY_PER_REQUEST', "line 20, column 18: not valid Terraform"),
    ("workbench.json", '"PartitionKey"', '"Partition"', "did you mean PartitionKey"),
]


@pytest.mark.parametrize(("name", "old", "new", "words"), BAD_EDITS, ids=[edit[3] for edit in BAD_EDITS])
def test_a_fault_is_named_with_its_place(offline, name, old, new, words):
    message = refusal(offline, edited(offline, name, old, new))
    assert f"{name}, line " in message
    assert words in message


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))
DOUBLING = "".join(f"v{n}: ${{self:v{n + 1}}}${{self:v{n + 1}}}\n" for n in range(40)) + "v40: x\n"
BAD_FILES = {
    "it is empty": "# nothing yet\n",
    "not a format that add-gsi reads": '{"name": "shop", "version": "1.0.0"}',
    "no DynamoDB table": "Resources: {Queue: {Type: AWS::SQS::Queue}}",
    "line 2, column 7: not text in UTF-8": b"TableName: orders\n# caf\xe9 au lait\n",
    "line 1, column 129: values are nested past the limit of 128": "[" * 100_000,
    "line 1, column 131: values are nested past the limit of 128": "a: " + "[" * 100_000,
    "line 1, column 141: values are nested past the limit of 128": "locals { a = " + "(" * 100_000,
    "limit of 2000000 values, with aliases expanded": LAUGHS,
    "references expand past the limit": "service: a\nresources: ${self:v0}\n" + DOUBLING,
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_file_that_cannot_be_used(offline, words):
    assert words in refusal(offline, offline.write("bad", BAD_FILES[words]))


def test_a_path_that_cannot_be_read(offline):
    assert "No such file" in refusal(offline, "missing.json")
    assert "no Terraform module" in refusal(offline, offline.home)
    assert "limit of 64 MB" in refusal(offline, "/dev/zero")


@pytest.mark.parametrize("name", ["template.yaml", "terraform-plan.json", "index-updates.json"])
def test_applying_a_file_adds_its_index_and_leaves_the_others(db, tool, name):
    other = {"IndexName": "by-status", "KeySchema": "status:S", "Projection": {"ProjectionType": "ALL"}}
    db.create("orders", items=10, gsis=[other])
    table = ["orders"] if name in PARTIAL else []
    assert tool.run("apply", *table, "-f", FILES / name, "--json").json["strategy"] == "in-place"
    assert sorted(db.indexes("orders")) == ["by-customer", "by-status"]
    tool.run("plan", *table, "-f", FILES / name, "--check")


def test_order_and_capacity_are_no_change(db, tool, proxy):
    projection = {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["no", "status"]}
    live = {"IndexName": "by-customer", "KeySchema": "customer:S,created:N", "Projection": projection}
    db.create("orders", gsis=[live], capacity=(80, 40))
    for name in ["describe-table.json", "index-updates.json"]:
        assert tool.run("apply", "orders", "-f", FILES / name, "--json").json["strategy"] == "none"
    assert not proxy.mutations()


def test_a_migration_file_holds_the_route_drops_and_derives(db, tool):
    old = {"IndexName": "by-status", "KeySchema": "status:S", "Projection": {"ProjectionType": "ALL"}}
    db.create("orders", items=6, gsis=[old])
    text = """
        TableName: orders
        LocalSecondaryIndexes: [{IndexName: by-owner, KeySchema: [{AttributeName: owner, KeyType: RANGE}]}]
        DropIndexes: [by-status]
        Derive: {owner: "OWNER#{customer}"}
        Where: {status: OPEN}
        Target: orders-next
        Offline: true
    """
    assert tool.run("apply", "-f", "-", "--yes", "--json", input=text).json["state"] == "done"
    table = db.describe("orders-next")
    assert [index["IndexName"] for index in table["LocalSecondaryIndexes"]] == ["by-owner"]
    assert index_names(table) == []
    owners = sorted(item["owner"]["S"] for item in db.items("orders-next") if "owner" in item)
    assert owners == ["OWNER#customer#0", "OWNER#customer#3"]


@pytest.mark.parametrize("rule", ["ORDER #{customer}", "é{kind} #C#{customer}"])
def test_a_template_that_yaml_cuts_at_a_hash_is_refused(offline, rule):
    path = offline.write("cut.yaml", f"TableName: orders # é\r\nDerive:\r\n  k: {rule}\r\n")
    assert "line 3, column 3: YAML takes all from" in refusal(offline, path)


@pytest.mark.parametrize(
    ("rule", "warned"), [("ORDER # {customer}", True), ('"ORDER" #{x}', False), ("A#{a} # see {b}", False)]
)
def test_an_unquoted_constant_gets_a_warning(offline, rule, warned):
    path = edited(offline, "migration.yaml", "BillingMode:", f"Derive:\n  k: {rule}\nBillingMode:")
    assert ("every item gets the same k" in offline.run("schema", "-f", path).err) == warned


@pytest.mark.parametrize("where", ["Where:", "where: {}", "Where: null"])
def test_an_empty_where_does_not_select_every_item(offline, where):
    path = offline.write("all.yaml", f'TableName: orders\nDerive: {{k: "{{a}}"}}\n{where}\n')
    assert "Where is empty" in refusal(offline, path)


def test_the_only_table_is_used_with_a_warning_if_its_condition_is_false(offline):
    template = {
        "Parameters": {"Stage": {"Type": "String", "Default": "dev"}},
        "Conditions": {"Live": {"Fn::Equals": [{"Ref": "Stage"}, "prod"]}},
        "Resources": {"Orders": cloudformation_table("orders", Condition="Live")},
    }
    path = offline.write("template.json", json.dumps(template))
    assert "condition is false" in offline.run("schema", "-f", path).err
    assert "condition" not in offline.run("schema", "-f", path, "--param", "Stage=prod").err


def test_a_services_region_is_not_ignored_in_silence(offline):
    resources = {"Resources": {"Orders": cloudformation_table("orders")}}
    service = {"service": "shop", "provider": {"region": "eu-west-1"}, "resources": resources}
    path = offline.write("serverless.yml", yaml.safe_dump(service))
    for options, warned in [
        ((), True),
        (("--region", "us-east-2"), True),
        (("--region", "eu-west-1"), False),
    ]:
        said = " ".join(offline.run("schema", "-f", path, *options).err.split())
        assert ("give --region eu-west-1" in said) == warned


def test_an_error_about_choosing_lists_many_tables(offline):
    resources = {f"T{n}": cloudformation_table(f"shop-{n}") for n in range(300)}
    message = refusal(offline, offline.write("stack.json", json.dumps({"Resources": resources})), "shop")
    assert "T0 (shop-0), T1 (shop-1)" in message
    assert "T40 (shop-40)" in message
    assert " more" in message


HARMLESS_DUPLICATES = [
    ("create-table.json", '"orders",', '"orders", "TableName": "orders", "tableName": "orders",'),
    ("create-table.json", '"orders",', '"orders", "Tags": [], "Tags": [{"Key": "a", "Value": "b"}],'),
    ("template.yaml", "Resources:\n", "Resources:\n  Q: {Type: A, Properties: {Delay: 1, Delay: 2}}\n"),
    ("template.yaml", "Resources:\n", "Resources:\n  Q: {Type: A}\n  Q: {Type: B}\n  Q: {Type: C}\n"),
    ("template.yaml", "Resources:\n", "Metadata: {<<: {a: 1}, <<: {a: 2}}\nResources:\n"),
    ("main.tf", "locals {", "locals {\n  spare = 1\n  spare = 2"),
]


@pytest.mark.parametrize(("name", "old", "new"), HARMLESS_DUPLICATES)
def test_a_duplicate_that_is_equal_or_not_read_does_not_matter(offline, name, old, new):
    assert read(offline, edited(offline, name, old, new)) == ORDERS


@pytest.mark.parametrize(
    ("name", "old", "new", "member"),
    [
        ("create-table.json", '"orders",', '"orders", "BillingMode": "PROVISIONED",', "BillingMode"),
        (
            "create-table.json",
            '"orders",',
            '"orders", "GlobalSecondaryIndexes": [],',
            "GlobalSecondaryIndexes",
        ),
        ("template.yaml", "Resources:\n", "Resources: {}\nResources:\n", "Resources"),
        ("template.yaml", "Resources:\n", "Resources:\n  Orders: {Type: A}\n", "Orders"),
        ("template.yaml", "Parameters:\n", "Parameters:\n  Stage: {Default: test}\n", "Stage"),
        ("main.tf", 'range_key    = "sk"', 'range_key = "sk"\n  range_key = ""', "range_key"),
        ("main.tf", "locals {", 'locals {\n  shown = ["a"]', "shown"),
    ],
)
def test_a_duplicate_that_is_read_and_differs_is_named(offline, name, old, new, member):
    message = refusal(offline, edited(offline, name, old, new), "orders")
    assert f'duplicate member "{member}", with another value at line' in message


def test_a_global_tables_index_has_the_fixed_reads_of_its_region(offline):
    def replica(region, reads):
        index = {"IndexName": "by-customer", "ReadProvisionedThroughputSettings": reads}
        own = {"ReadCapacityUnits": 6}
        return {"Region": region, "ReadProvisionedThroughputSettings": own, "GlobalSecondaryIndexes": [index]}

    table = cloudformation_table("orders", Type="AWS::DynamoDB::GlobalTable")
    table["Properties"].update(
        BillingMode="PROVISIONED",
        WriteProvisionedThroughputSettings={"WriteCapacityAutoScalingSettings": {"MinCapacity": 3}},
        Replicas=[
            replica("us-east-2", {"ReadCapacityUnits": 250}),
            replica("eu-north-1", {"ReadCapacityUnits": "70"}),
            replica("ap-south-1", {"ReadCapacityAutoScalingSettings": {"MinCapacity": 1}}),
        ],
    )
    path = offline.write("global.json", json.dumps({"Resources": {"Orders": table}}))
    for region, reads in [("us-east-2", 250), ("eu-north-1", 70), ("ap-south-1", 6), ("us-west-1", 250)]:
        [index] = read(offline, path, "--region", region)["GlobalSecondaryIndexes"]
        assert index["ProvisionedThroughput"]["ReadCapacityUnits"] == reads
        assert ("first replica" in warnings(offline, path, "--region", region)) == (region == "us-west-1")


@pytest.mark.parametrize("kind", ["AmplifyDynamoDBTable", "ImportedAmplifyDynamoDBTable"])
def test_amplifys_table_resources(offline, kind):
    properties = json.loads(json.dumps(ORDERS), object_hook=lambda o: {k[0].lower() + k[1:]: o[k] for k in o})
    properties.update(ServiceToken={"Ref": "Manager"}, replaceTableUponGsiUpdate=False)
    template = {"Resources": {"OrderTable": {"Type": f"Custom::{kind}", "Properties": properties}}}
    assert read(offline, offline.write("Order.json", json.dumps(template))) == ORDERS


def test_a_default_that_sams_settings_may_replace_gets_a_warning(offline):
    path = edited(offline, "template.yaml")
    offline.write("samconfig.toml", '[default.deploy.parameters]\nparameter_overrides = "Stage=hush"\n')
    said = warnings(offline, path)
    assert "add --param Stage=VALUE" in said
    assert "hush" not in said
    assert not warnings(offline, path, "--param", "Stage=prod")


def test_a_nested_stack_or_a_loop_is_not_passed_over(offline):
    def stack(**resources):
        return offline.write("stack.json", json.dumps({"Resources": resources}))

    nested = {"Type": "AWS::CloudFormation::Stack"}
    assert "Data is a nested stack; pass its own template" in refusal(offline, stack(Data=nested))
    path = stack(Data=nested, Orders=cloudformation_table("orders"))
    assert "any table in Data is left out" in warnings(offline, path)
    assert not warnings(offline, path, "orders")
    assert "A table may also be in Data" in refusal(offline, path, "carts")
    loop = {"Fn::ForEach::Tables": ["N", ["a"], {"T${N}": cloudformation_table("x")}]}
    assert "processed template" in refusal(offline, stack(Orders=cloudformation_table("orders"), **loop))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("stack.ts", "// Ours.\nnew Table(this, 'T', {\n  partitionKey: {name: 'id'},\n});", "cdk synth"),
        ("make_table", "import boto3\nboto3.client('dynamodb').create_table(TableName='a')", "a program"),
        ("serverless.ts", "export default {service: 'shop'};", "serverless print"),
        ("terragrunt.hcl", 'inputs = {\n  name = "a"\n}\n', "terragrunt show -json"),
        ("tf.plan", b"PK\3\4\x14\0\xff", "terraform show -json PLAN"),
        ("prod.tfvars.json", '{"table_name": "hush"}', "module's folder"),
        ("cdk.json", '{"$schema": "a", "app": "npx ts-node app.ts", "tags": {}}', "cdk synth"),
        (".env", "A=hush", "serverless.yml"),
        ("queue.tf", 'resource "aws_sqs_queue" "q" {}', "Pass the file, or the Terraform folder"),
    ],
)
def test_a_file_of_another_kind_is_told_what_to_pass(offline, name, text, words):
    message = refusal(offline, offline.write(name, text))
    assert words in message
    assert "hush" not in message


def test_a_table_with_no_billing_mode_prints_as_one_that_can_be_created(offline):
    model = json.loads((FILES / "workbench.json").read_text())
    for table in model["DataModel"]:
        table.pop("BillingMode", None)
    path = offline.write("model.json", json.dumps(model))
    assert "printed as PAY_PER_REQUEST" in warnings(offline, path)
    assert read(offline, path) == ORDERS
    for form in ["cloudformation", "terraform"]:
        assert "PAY_PER_REQUEST" in offline.run("schema", "-f", path, "--format", form).out


@pytest.mark.parametrize("option", ["-f", "--plan"])
def test_the_time_limit_ends_the_wait_for_a_pipe(offline, tmp_path, option):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    limited = ("--time-limit", "1s", "--json")
    assert offline.run("apply", option, fifo, *limited, code=75).json["error"]["code"] == "time_limit"
    with fifo.open("r+b", buffering=0) as stalled:
        stalled.write(b"{")
        run = offline.run(
            "apply", option, "-", *limited, code=75, preexec_fn=lambda: os.dup2(stalled.fileno(), 0)
        )
    assert "standard input" in run.json["error"]["message"]


@pytest.mark.parametrize("option", ["-f", "--plan"])
@pytest.mark.parametrize("piped", [False, True])
def test_a_signal_ends_the_wait_for_a_pipe(offline, tmp_path, option, piped):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with fifo.open("r+b", buffering=0) as stalled:
        stalled.write(b"{")
        run = offline.start("apply", option, "-" if piped else fifo, "--json", stdin=stalled)
        wait_until(lambda: not select.select([stalled], [], [], 0)[0], "the run to start reading")
        run.signal(signal.SIGTERM)
        assert run.wait(143).json["error"]["code"] == "cancelled"


def test_a_fifo_is_read_when_its_writer_comes(offline, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    run = offline.start("schema", "-f", fifo)
    fifo.write_text(json.dumps(ORDERS))
    assert json.loads(run.wait().out) == ORDERS


@pytest.mark.parametrize(
    ("table_units", "options", "expected"),
    [(5, (), 4000), (4000, (), 5), (5, ("--capacity", "by-customer=5,5"), 5)],
)
@pytest.mark.parametrize("saved", [False, True])
def test_seed_capacity_does_not_starve_a_grown_table(
    db, tool, tmp_path, table_units, options, expected, saved
):
    def units(count):
        return {"ProvisionedThroughput": {"ReadCapacityUnits": count, "WriteCapacityUnits": count}}

    db.create("orders", 3, capacity=(4000, 4000))
    key = [{"AttributeName": "customer", "KeyType": "HASH"}]
    indexes = [{"IndexName": "by-customer", "KeySchema": key, **units(5)}]
    table = {"TableName": "orders", "GlobalSecondaryIndexes": indexes, **units(table_units)}
    change = ("-f", tool.write("table.json", json.dumps(table)), *options)
    plan = tool.run("plan", *change, "--json", "--out", tmp_path / "plan.json").json
    assert ("seed_capacity" in [each["code"] for each in plan.get("findings", [])]) == (expected == 4000)
    tool.run("apply", *(("--plan", tmp_path / "plan.json") if saved else change))
    [made] = db.describe("orders")["GlobalSecondaryIndexes"]
    assert made["ProvisionedThroughput"]["WriteCapacityUnits"] == expected
