"""serverless.yml: its .env files, and the older form of its service."""

import pytest
from support.files import folder, read, refusal, warnings

DOTENV = "useDotenv: true"


def service(tool, top, files=None, name="${env:TABLE, 'fallback'}"):
    text = f"""{top}
{"" if "service:" in top else "service: shop"}
resources:
  Resources:
    Orders:
      Type: AWS::DynamoDB::Table
      Properties:
        TableName: {name}
        BillingMode: PAY_PER_REQUEST
        KeySchema: [{{AttributeName: id, KeyType: HASH}}]
"""
    return folder(tool, {"serverless.yml": text, **(files or {})}) / "serverless.yml"


@pytest.mark.parametrize(
    "text",
    [
        "TABLE=orders",
        "\ufeff# ours\r\n\r\nexport TABLE = 'orders' # live\r\n",
        'TABLE=old\nTABLE="orders"\nKEY="one\nTABLE=inside\n"\n',
        "not an assignment\nTABLE: orders#live\n",
        "A=ord\nB=rs\nTABLE=${A}e$B\n",
    ],
)
def test_the_syntax_of_dotenv(offline, text):
    assert read(offline, service(offline, DOTENV, {".env": text}))["TableName"] == "orders"


def test_the_stages_file_the_environment_and_a_parameter_each_win(offline):
    files = {".env": "TABLE=plain", ".env.live": "TABLE=live", ".env.test": "TABLE=test"}
    assert read(offline, service(offline, DOTENV, files))["TableName"] == "plain"
    path = service(offline, DOTENV + "\nprovider:\n  stage: ${env:STAGE, 'live'}")
    assert read(offline, path)["TableName"] == "live"
    assert read(offline, path, "--param", "stage=test")["TableName"] == "test"
    assert read(offline, path, env={"TABLE": "shell"})["TableName"] == "shell"
    assert read(offline, path, "--param", "TABLE=flag", env={"TABLE": "shell"})["TableName"] == "flag"


@pytest.mark.parametrize(
    ("top", "files", "name", "warned"),
    [
        ("", {}, "fallback", True),
        ("useDotenv: false", {}, "fallback", False),
        ("frameworkVersion: '3'", {}, "fallback", False),
        ("frameworkVersion: '2'\nplugins: [serverless-dotenv-plugin]", {}, "fallback", True),
        ("frameworkVersion: ^4.1", {".env.dev": ""}, "plain", False),
        (DOTENV, {".env.dev": ""}, "fallback", True),
        (DOTENV + "\nframeworkVersion: 3", {".env.dev": ""}, "fallback", False),
        ("useDotenv: [none, all]", {".env": "", "all/.env.dev": "TABLE=shared"}, "shared", False),
    ],
)
def test_the_frameworks_version_decides_which_files_count(offline, top, files, name, warned):
    path = service(offline, top, {".env": "TABLE=plain", **files})
    assert read(offline, path)["TableName"] == name
    assert ("give --param TABLE=VALUE" in warnings(offline, path)) == warned


def test_a_virtual_environment_is_no_dotenv_file(offline):
    assert read(offline, service(offline, DOTENV, {".env/pyvenv.cfg": ""}))["TableName"] == "fallback"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("TABLE=${A:-hush}", "--param TABLE=VALUE"),
        ("TABLE=hush$MISSING", "--param TABLE=VALUE"),
        ("TABLE=$A\nA=$TABLE", "refers to itself"),
        ("TABLE=hush".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_value_that_cannot_be_worked_out_is_refused(offline, text, words):
    message = refusal(offline, service(offline, DOTENV, {".env": text}), command="plan")
    assert words in message
    assert "hush" not in message


def test_other_values_are_not_printed(offline):
    top = DOTENV + "\nprovider:\n  region: ${env:KEY}"
    run = offline.run("schema", "-f", service(offline, top, {".env": "KEY=hush\nTABLE=orders\nhush"}))
    assert "hush" not in run.out + run.err


@pytest.mark.parametrize("top", ["service: shop", "service: {name: shop}"])
@pytest.mark.parametrize("path", ["service", "service.name"])
def test_either_form_of_the_service(offline, top, path):
    assert read(offline, service(offline, top, name=f"${{self:{path}}}-orders"))["TableName"] == "shop-orders"


def test_a_space_after_the_colon_does_not_hide_the_stage(offline):
    path = service(offline, "provider: {stage: test}", name='"x-${opt: stage, self: provider.stage}"')
    assert read(offline, path)["TableName"] == "x-test"
    assert read(offline, path, "--param", "stage=live")["TableName"] == "x-live"


def test_an_open_stage_does_not_choose_a_dotenv_file(offline):
    path = service(offline, DOTENV + "\nprovider:\n  stage: ${opt:stage}", {".env": "TABLE=plain"})
    assert "--param stage=VALUE" in refusal(offline, path, command="plan")
