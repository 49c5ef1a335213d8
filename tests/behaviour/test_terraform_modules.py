"""Terraform's source: a module is its folder, and what only Terraform knows is never guessed."""

import pytest
from support.files import folder, index_names, read, refusal, warnings

STAGE = 'variable "stage" { default = "dev" }\n'
OTHER_MODULE = 'module "network" { source = "./network" }\n'


def table(name='"orders-${var.stage}"', label="orders", more=""):
    return f"""resource "aws_dynamodb_table" "{label}" {{
      name         = {name}
      billing_mode = "PAY_PER_REQUEST"
      hash_key     = "id"
      {more}
    }}
    """


def index(name):
    return f'global_secondary_index {{\n name = "{name}"\n hash_key = "owner"\n}}\n'


def call(more="", source="terraform-aws-modules/dynamodb-table/aws"):
    return f"""module "carts" {{
      source     = "{source}"
      name       = "carts"
      hash_key   = "id"
      attributes = [{{ name = "id", type = "S" }}, {{ name = "owner", type = "N" }}]
      {more}
    }}
    """


def name_of(tool, path, *options, **more):
    return read(tool, path, *options, **more).get("TableName")


def test_the_folder_and_any_of_its_files_give_the_table(offline):
    names = {"//": "made by hand", "locals": [{"prefix": "shop-${var.stage}"}]}
    files = {"table.tf": table('"${local.prefix}-orders"'), "variables.tf": STAGE, "names.tf.json": names}
    app = folder(offline, {**files, ".old.tf": "{", "table.tf.bak": "{", "inner/more.tf": "{"})
    for path in [app, f"{app}/", *(app / name for name in files)]:
        assert name_of(offline, path) == "shop-dev-orders"
    assert name_of(offline, ".", cwd=app) == name_of(offline, "table.tf", cwd=app) == "shop-dev-orders"
    assert name_of(offline, "-", input=files["table.tf"], cwd=app) is None


def test_values_go_by_terraforms_precedence(offline):
    app = folder(offline, {"main.tf": STAGE + table()})
    env = {"TF_VAR_stage": "env"}
    assert name_of(offline, app, env=env) == "orders-env"
    for name in [
        "terraform.tfvars",
        "terraform.tfvars.json",
        "B.auto.tfvars",
        "a.auto.tfvars.json",
        "b.auto.tfvars",
    ]:
        folder(
            offline,
            {name: {"stage": name} if name.endswith("json") else f'\ufeffstage = "{name}" # ours\r\n'},
        )
        assert name_of(offline, app, env=env) == f"orders-{name}"
    assert name_of(offline, app, "--param", "stage=flag", env=env) == "orders-flag"


@pytest.mark.parametrize("name", ["prod.tfvars", "envs/prod.tfvars", "terragrunt.hcl"])
def test_values_that_a_deploy_may_add_get_a_warning(offline, name):
    app = folder(offline, {"main.tf": STAGE + table(), name: 'stage = "hush"'})
    assert name_of(offline, app) == "orders-dev"
    assert name in warnings(offline, app)
    assert not warnings(offline, app, "--param", "stage=prod")


def test_override_files_replace_arguments_and_blocks_in_order(offline):
    override = f'resource "aws_dynamodb_table" "orders" {{\n{index("three")}}}\n'
    files = {
        "main.tf": STAGE + table(more=index("one") + index("two")),
        "a_override.tf": STAGE.replace("dev", "a") + override,
        "override.tf.json": {"variable": {"stage": {"default": "last"}}},
    }
    app = folder(offline, files)
    for path in [app, app / "main.tf", app / "a_override.tf"]:
        found = read(offline, path)
        assert (found["TableName"], index_names(found)) == ("orders-last", ["three"])


VALUES = """
variable "on" { default = true }
variable "open" {}
variable "shard" {
  type    = number
  default = "07"
}
variable "shop" {
  type = object({ name = string, kind = optional(string, "main"), tags = optional(set(string)) })
  default = { name = "Shop_EU", kind = null, tags = ["b", "a"] }
}
locals {
  stages = {
    dev  = { table = "small" } # the cheap one
    "prod" : { table = "large" },
    odd  = [for each in var.open : each]
  }
}
"""


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ('"${var.shop.name}-${var.shop["kind"]}"', "Shop_EU-main"),
        ("local.stages[var.stage].table", "small"),
        ('lookup(local.stages, "test", { table = "none" }).table', "none"),
        ('merge(local.stages.dev, local.stages["prod"]).table', "large"),
        ('lower(replace(var.shop.name, "_", "-"))', "shop-eu"),
        ('format("%s-%s", upper(var.stage), 12)', "DEV-12"),
        ('join(".", concat(["x"], ["y", var.shop.tags[0]]))', "x.y.a"),
        ('"orders${var.stage == "prod" ? "" : "-${var.stage}"}"', "orders-dev"),
        ('!var.on || var.stage != "dev" && var.on ? var.open : var.on ? "yes" : "no"', "yes"),
        ('(\n  var.stage == null\n  ? "null"\n  : "\\u0061bc"\n)', "abc"),
        ('var.on ? "abc" : 1 + 1 == 2 ? "def" : "ghi"', "abc"),
    ],
)
def test_plain_expressions(offline, expression, name):
    assert name_of(offline, folder(offline, {"main.tf": STAGE + VALUES + table(expression)})) == name


@pytest.mark.parametrize(
    "expression",
    [
        'md5("abc")',
        '"abc${1 + 1}"',
        '"abc%{ if var.on }d%{ endif }"',
        '"abc-${each.key}"',
        '"abc${1.50}"',
        '"abc${var.shard}"',
        'replace("abcd", "/d/", "")',
        'format("abc%03d", 1)',
        'var.on == "true" ? "abc" : "def"',
        '2 > 1 ? "abc" : "def"',
        "local.stages.odd[0]",
        "var.shop.missing",
        "<<EOT\nabc\nEOT",
    ],
)
def test_any_other_expression_is_left_to_terraform(offline, expression):
    app = folder(offline, {"main.tf": VALUES + table(expression)})
    assert "terraform show -json" in refusal(offline, app, command="plan")


def test_an_object_from_tfvars_or_a_parameter(offline):
    app = folder(offline, {"main.tf": VALUES + table('"${var.shop.name}-${var.shop.kind}"')})
    folder(offline, {"terraform.tfvars": 'shop = {\n  name = "file"\n}\n'})
    assert name_of(offline, app) == "file-main"
    assert name_of(offline, app, "--param", 'shop={name="flag", kind="b"}') == "flag-b"


def test_the_workspace_is_never_assumed(offline):
    app = folder(offline, {"main.tf": table('"orders-${terraform.workspace}"')})
    assert "--param terraform.workspace=VALUE" in refusal(offline, app, command="plan")
    assert name_of(offline, app, "--param", "terraform.workspace=blue") == "orders-blue"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terraform.tfvars", 'password = "hush\n'),
        ("terraform.tfvars", 'password "hush" = 1\n'),
        ("terraform.tfvars", 'shop = { (f()) = 1, password = "hush" }\n'),
        ("terraform.tfvars", 'shop = "hush"\n'),
        ("terraform.tfvars", 'stage = "dev"\n'.encode("utf-16")),
        ("terraform.tfvars", '# ours\rshop = { name = "hush" }\r'),
        ("a.auto.tfvars.json", '{"password": hush}'),
        ("a.auto.tfvars.json", "password: *hush"),
    ],
)
def test_a_fault_in_tfvars_stops_the_reading_and_shows_no_value(offline, name, text):
    app = folder(offline, {"main.tf": VALUES + table("var.shop.name"), name: text})
    assert "hush" not in refusal(offline, app / "main.tf", command="plan")


def test_a_files_own_table_comes_before_its_neighbours(offline):
    app = folder(offline, {"a.tf": table('"orders"'), "b.tf": table('"carts"', "carts", index("by-owner"))})
    assert name_of(offline, app / "a.tf") == "orders"
    assert index_names(read(offline, app / "a.tf", "carts")) == ["by-owner"]
    assert "aws_dynamodb_table.orders (orders), aws_dynamodb_table.carts (carts)" in refusal(offline, app)
    folder(offline, {"c.tf": table("var.open", "open")})
    assert "--param open=VALUE" in refusal(offline, app / "a.tf", "invoices")


def test_a_count_of_zero_leaves_a_table_out(offline):
    tables = [
        table(f'"{each}-orders"', each, f'count = var.stage == "{each}" ? 1 : 0') for each in ["dev", "prod"]
    ]
    app = folder(offline, {"main.tf": STAGE + "".join(tables)})
    assert name_of(offline, app, "--param", "stage=prod") == "prod-orders"


def test_a_neighbour_that_is_broken_or_repeats_a_name(offline):
    app = folder(offline, {"a.tf": STAGE + table(), "b.tf": STAGE.replace("dev", "prod")})
    assert name_of(offline, app / "a.tf") == "orders-dev"
    assert 'duplicate member "stage"' in refusal(offline, app)
    folder(offline, {"b.tf": "resource {"})
    assert "b.tf, line 1" in warnings(offline, app / "a.tf")
    assert "b.tf, line 1" in refusal(offline, app)


def test_an_index_resource_goes_only_to_its_own_table(offline):
    def separate(name, more=""):
        return f"""resource "aws_dynamodb_global_secondary_index" "{name}" {{
          table_name = aws_dynamodb_table.orders.name
          index_name = "{name}"
          key_schema {{
            attribute_name = "owner"
            key_type       = "HASH"
          }}
          {more}
        }}
        """

    tables = table() + table('"carts-${var.stage}"', "carts")
    app = folder(offline, {"main.tf": tables, "indexes.tf": separate("kept") + separate("off", "count = 0")})
    assert index_names(read(offline, app, "--resource", "orders")) == ["kept"]
    assert index_names(read(offline, app, "--resource", "carts")) == []


@pytest.mark.parametrize(
    "indexes",
    [
        '[{ name = "by-owner", hash_key = "owner", range_key = null }]',
        '{ by-owner = { hash_key = "owner" } }',
        "var.all",
    ],
)
@pytest.mark.parametrize(
    "source",
    [
        "terraform-aws-modules/dynamodb-table/aws",
        "git::https://github.com/terraform-aws-modules/terraform-aws-dynamodb-table.git?ref=v4.0.0",
    ],
)
def test_a_call_of_the_registrys_table_module(offline, indexes, source):
    variable = """variable "all" {
      type    = list(object({ name = string, hash_key = optional(string, "owner") }))
      default = [{ name = "by-owner" }]
    }
    """
    found = read(
        offline,
        folder(offline, {"main.tf": variable + call(f"global_secondary_indexes = {indexes}", source)}),
    )
    assert (found["TableName"], found["BillingMode"], index_names(found)) == (
        "carts",
        "PAY_PER_REQUEST",
        ["by-owner"],
    )
    assert {"AttributeName": "owner", "AttributeType": "N"} in found["AttributeDefinitions"]


@pytest.mark.parametrize("more", ["global_secondary_indexes = [for i in var.all : i]", "range_key = f()"])
def test_an_input_that_is_not_plain_is_refused(offline, more):
    assert "terraform show -json" in refusal(offline, folder(offline, {"main.tf": call(more)}))


def test_a_call_is_one_of_the_tables_unless_it_creates_none(offline):
    app = folder(offline, {"main.tf": table('"orders"') + call()})
    assert "module.carts (carts)" in refusal(offline, app)
    assert name_of(offline, app, "--resource", "module.carts") == "carts"
    assert (
        name_of(offline, folder(offline, {"main.tf": table('"orders"') + call("create_table = false")}))
        == "orders"
    )


def test_another_module_is_never_passed_over_in_silence(offline):
    app = folder(offline, {"modules.tf": OTHER_MODULE})
    assert "look into module.network; pass the output of `terraform show -json`" in refusal(offline, app)
    folder(offline, {"main.tf": table('"orders"')})
    assert "any table in module.network is left out" in warnings(offline, app / "main.tf")
    assert "may also be in module.network" in refusal(offline, app / "main.tf", "carts")
    assert not warnings(offline, app, "orders")
    folder(offline, {"modules.tf": call(source="terraform-aws-modules/dynamodb-table/aws//wrappers")})
    assert "may also be in module.carts" in refusal(offline, app)


def test_references_that_multiply_or_circle_are_refused(offline):
    doubling = "".join(f'v{n} = "${{local.v{n + 1}}}${{local.v{n + 1}}}"\n' for n in range(30))
    app = folder(offline, {"main.tf": f'locals {{\n{doubling}v30 = "abc"\n}}\n' + table("local.v0")})
    assert "past the limit" in refusal(offline, app)
    folder(offline, {"main.tf": "locals { a = aws_dynamodb_table.orders.name }\n" + table("local.a")})
    assert "refers to itself" in refusal(offline, app)


def test_a_folder_is_applied(db, tool):
    db.create("orders-prod", items=3)
    keys = 'range_key = "sk"\n' + index("by-owner").replace('"owner"', '"customer"')
    files = {
        "main.tf": STAGE + table(more=keys).replace('"id"', '"pk"'),
        "terraform.tfvars": 'stage = "prod"',
    }
    tool.run("apply", "-f", folder(tool, files))
    assert list(db.indexes("orders-prod")) == ["by-owner"]


def test_all_fails_for_a_module_that_seems_to_hold_a_table(db, tool):
    db.create("orders")
    orders = table('"orders"', more='range_key = "sk"').replace('"id"', '"pk"')
    app = folder(tool, {"main.tf": orders + OTHER_MODULE})
    assert "module.network" in tool.run("plan", "-f", app, "--all", "--check").text
    folder(tool, {"carts.tf": call(source="./table")})
    assert "module.carts" in tool.run("plan", "-f", app, "--all", "--check", code=2).text


def test_a_called_modules_defaults_get_a_warning(offline):
    path = offline.write("modules/table/main.tf", STAGE + table())
    assert "what a caller passes" in warnings(offline, ".", cwd=path.parent)
