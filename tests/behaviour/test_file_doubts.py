"""What a file leaves open about a table is named, so that a check never passes on half of it in silence."""

import pytest
from support.files import folder, index_names, read, refusal, warnings

KEY = {"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "BillingMode": "PAY_PER_REQUEST"}


def terraform_table(label="orders", more=""):
    return f"""resource "aws_dynamodb_table" "{label}" {{
      name         = "{label}"
      billing_mode = "PAY_PER_REQUEST"
      hash_key     = "id"
      {more}
    }}
    """


def template_table(name="orders", **properties):
    named = {"TableName": name} if name else {}
    return {"Type": "AWS::DynamoDB::Table", "Properties": {**named, **KEY, **properties}}


def gsi(name):
    return {"IndexName": name, "KeySchema": [{"AttributeName": "owner", "KeyType": "HASH"}]}


def check_all(db, tool, path, *options, code=0):
    if "orders" not in db.tables():
        db.create("orders", keys="id:S")
    return tool.run("plan", "-f", path, "--all", "--check", "--json", *options, code=code).json


def left_out(report):
    return " ".join(each["message"] for each in report["findings"] if each["code"] == "left_out")


def test_a_local_module_is_judged_by_what_it_holds(db, tool):
    files = {
        "main.tf": terraform_table() + 'module "dynamodb_alarms" { source = "./alarms" }\n',
        "alarms/main.tf": 'data "aws_dynamodb_table" "watched" {}\nmodule "again" { source = "../alarms" }\n',
    }
    app = folder(tool, files)
    assert "module.dynamodb_alarms" in left_out(check_all(db, tool, app))
    files = {
        "more.tf": 'module "shop" { source = "./shop" }\n',
        "shop/main.tf": 'module "storage" { source = "../storage" }\n',
        "storage/main.tf": terraform_table("carts"),
    }
    assert "module.shop" in check_all(db, tool, folder(tool, files), code=2)["error"]["message"]


def test_all_names_the_tables_of_a_files_neighbours(db, tool):
    app = folder(tool, {"main.tf": terraform_table(), "carts.tf": terraform_table("carts")})
    assert "aws_dynamodb_table.carts is left out" in left_out(check_all(db, tool, app / "main.tf"))


@pytest.mark.parametrize(
    ("table_name", "may_be_its_own"),
    [
        ("one(aws_dynamodb_table.orders[*].name)", True),
        ("aws_dynamodb_table.orders.arn", True),
        ("each.value", True),
        ("var.open", True),
        ("aws_dynamodb_table.orders_old.name", False),
        ("data.aws_dynamodb_table.theirs.name", False),
    ],
)
def test_an_index_of_an_unknown_table(offline, table_name, may_be_its_own):
    index = f'resource "aws_dynamodb_global_secondary_index" "by_owner" {{\n table_name = {table_name}\n}}\n'
    app = folder(offline, {"main.tf": terraform_table() + index})
    if may_be_its_own:
        assert "by_owner may be an index of this table" in refusal(offline, app, "orders")
    else:
        assert index_names(read(offline, app, "orders")) == []


@pytest.mark.parametrize("name", ["prod.tfvars", "environments/prod/terraform.tfvars"])
def test_a_variable_file_that_changes_indexes_gets_a_warning_and_one_for_tags_none(offline, name):
    main = """variable "indexes" { default = [] }
    variable "team" { default = "shop" }
    variable "partition" { default = "id" }
    module "orders" {
      source                   = "terraform-aws-modules/dynamodb-table/aws"
      tags                     = { team = var.team }
      name                     = "orders"
      hash_key                 = var.partition
      global_secondary_indexes = var.indexes
    }
    """
    app = folder(offline, {"main.tf": main, name: 'team = "hush"\nindexes = [{ name = "hush" }]\n'})
    said = warnings(offline, app, "orders")
    assert f"variable indexes, and {name}" in said
    assert not any(word in said for word in ("team", "partition", "hush"))


def test_a_samconfig_that_may_add_an_index_gets_a_warning(offline):
    template = {
        "Parameters": {"Stage": {"Type": "String", "Default": "dev"}},
        "Conditions": {"Live": {"Fn::Equals": [{"Ref": "Stage"}, "prod"]}},
        "Resources": {"T": template_table(GlobalSecondaryIndexes={"Fn::If": ["Live", [gsi("one")], []]})},
    }
    app = folder(offline, {"t.json": template, "samconfig.toml": 'parameter_overrides = "Stage=prod"'})
    assert "--param Stage=VALUE" in warnings(offline, app / "t.json", "orders")
    assert not warnings(offline, app / "t.json", "orders", "--param", "Stage=prod")


@pytest.mark.parametrize("more", ["count = var.open ? 1 : 0", "for_each = toset(var.open)"])
def test_a_table_that_a_deploy_may_leave_out_gets_a_warning(offline, more):
    app = folder(offline, {"main.tf": terraform_table(more=more)})
    assert "may leave this table out" in warnings(offline, app)
    assert not warnings(offline, app, "orders")


def test_so_does_one_under_an_unknown_condition(offline):
    template = {
        "Parameters": {"Stage": {"Type": "String"}},
        "Conditions": {"Live": {"Fn::Equals": [{"Ref": "Stage"}, "prod"]}},
        "Resources": {"T": {**template_table(), "Condition": "Live"}},
    }
    assert "--param Stage=VALUE" in warnings(offline, folder(offline, {"t.json": template}) / "t.json")


def test_an_empty_for_each_makes_no_table(offline):
    app = folder(offline, {"main.tf": terraform_table("carts", "for_each = {}") + terraform_table()})
    assert read(offline, app)["TableName"] == "orders"


@pytest.mark.parametrize("more", ["provider = aws.europe", 'region = "eu-west-1"'])
def test_a_table_with_a_place_of_its_own_gets_a_warning(offline, more):
    app = folder(offline, {"main.tf": terraform_table(more=more)})
    assert "Give --region" in warnings(offline, app)
    assert not warnings(offline, app, "--region", "eu-west-1")
    assert ("eu-west-1" in warnings(offline, app, "--region", "us-east-2")) == ("region" in more)


@pytest.mark.parametrize(
    ("resource", "code"),
    [
        ({"Type": "AWS::Serverless::Application", "Properties": {"Location": "inner/tables.json"}}, 2),
        ({"Type": "AWS::CloudFormation::Stack", "Metadata": {"aws:asset:path": "inner/tables.json"}}, 2),
        ({"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": "s3://b/dynamodb.yaml"}}, 2),
        ({"Type": "Shop::DynamoDB::Table::MODULE"}, 2),
        ({"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": "dynamodb-alarms.json"}}, 0),
        ({"Type": "Shop::Network::Vpc::MODULE"}, 0),
    ],
)
def test_a_nested_stack_fails_a_check_if_it_seems_to_hold_a_table(db, tool, resource, code):
    files = {
        "t.json": {"Resources": {"Orders": template_table(), "Inner": resource}},
        "inner/tables.json": {"Resources": {"Carts": template_table("carts")}},
        "dynamodb-alarms.json": {"Resources": {}},
    }
    report = check_all(db, tool, folder(tool, files) / "t.json", code=code)
    assert "Inner" in (report["error"]["message"] if code else left_out(report))


def test_a_generated_name_is_given_by_the_tables_id(db, tool):
    db.create("shop-Carts1A2B3C4D-XK2", keys="id:S")
    resources = {"Orders": template_table(), "Carts1A2B3C4D": template_table(None)}
    path = folder(tool, {"t.json": {"Resources": resources}}) / "t.json"
    assert "--param Carts1A2B3C4D=TABLE" in check_all(db, tool, path, code=2)["error"]["message"]
    carts = ("--param", "Carts1A2B3C4D=shop-Carts1A2B3C4D-XK2")
    report = check_all(db, tool, path, *carts, "--param", "Orders=orders")
    assert [table["table"] for table in report["tables"]] == ["orders", "shop-Carts1A2B3C4D-XK2"]
    report = check_all(db, tool, path, *carts, "--param", "Orders=orders-prod", code=2)
    assert "parameters lead to orders" in report["error"]["message"]


def serverless(tool, **members):
    return folder(tool, {"serverless.json": {"service": "shop", **members}}) / "serverless.json"


def test_serverless_merges_the_parts_of_one_resource(offline):
    parts = [
        {"Resources": {"T": template_table(GlobalSecondaryIndexes=[gsi("one"), gsi("two")])}},
        {"Resources": {"T": {"Properties": {"GlobalSecondaryIndexes": [{"IndexName": "first"}]}}}},
    ]
    assert index_names(read(offline, serverless(offline, resources=parts))) == ["first", "two"]
    parts.insert(0, {"extensions": {"T": {"Properties": {"GlobalSecondaryIndexes": [gsi("only")]}}}})
    found = read(offline, serverless(offline, resources=parts))
    assert (found["TableName"], index_names(found)) == ("orders", ["only"])


def test_a_stage_that_the_name_ignores_gets_a_warning(offline):
    resources = {"Resources": {"T": template_table("orders-${self:provider.stage}")}}
    path = serverless(offline, provider={"stage": "dev"}, resources=resources)
    assert "--param self:provider.stage=prod" in warnings(offline, path, "--param", "stage=prod")
    assert read(offline, path, "--param", "self:provider.stage=prod")["TableName"] == "orders-prod"
    path = serverless(offline, provider={"stage": "${opt:stage, 'dev'}"}, resources=resources)
    assert not warnings(offline, path, "--param", "stage=prod")


def test_a_plugins_table_is_not_passed_over(db, tool):
    constructs = {"carts": {"type": "database/dynamodb-single-table"}}
    path = serverless(tool, constructs=constructs, resources={"Resources": {"T": template_table()}})
    assert "serverless package" in check_all(db, tool, path, code=2)["error"]["message"]


def test_a_fallback_that_the_dotenv_plugin_may_replace_gets_a_warning(offline):
    resources = {"Resources": {"T": template_table("${env:TABLE, 'orders'}")}}
    assert not warnings(offline, serverless(offline, resources=resources))
    path = serverless(offline, resources=resources, plugins=["serverless-dotenv-plugin"])
    assert "--param TABLE=VALUE" in warnings(offline, path)


@pytest.mark.parametrize("path", [".", "main.tf"])
def test_under_all_a_duplicate_member_fails_only_its_table(db, tool, path):
    twice = 'range_key = "a"\nrange_key = "b"'
    app = folder(tool, {"main.tf": terraform_table("carts", twice) + terraform_table(), "empty.tf": ""})
    carts, orders = check_all(db, tool, app / path, code=2)["tables"]
    assert 'duplicate member "range_key"' in carts["error"]["message"] and orders["state"] == "up_to_date"


def test_under_all_a_broken_neighbour_is_a_warning(db, tool):
    app = folder(tool, {"main.tf": terraform_table(), "broken.tf": "resource {"})
    assert "broken.tf, line 1" in left_out(check_all(db, tool, app / "main.tf"))
