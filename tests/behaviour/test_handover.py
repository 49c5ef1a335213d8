"""docs/handover.md: each section's own commands, run by a shell with the real AWS CLI.

moto has no mappings for the proxy's streams and no import into a stack, so those two are mocked here.
"""

import datetime
import io
import json
import os
import re
import shlex
import shutil
import urllib.parse
import uuid
import zipfile

import pytest
import yaml
from support import BINARY, ROOT, order
from support.paths import find_program
from support.proxy.call import Reply
from support.scenes import CUTOVER, LIVE, rebuild_until_in_sync

GUIDE = (ROOT / "docs/handover.md").read_text()
SLOW_SECONDS = 300  # the AWS CLI takes a second or more to start


def commands_of(heading):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", GUIDE, re.M | re.S)[1]
    return re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)


@pytest.fixture
def shell(aws):
    """shell(commands) runs them in the tool's home, beside the guide's scripts."""
    tool = aws.tool
    aws.proxy.policies.enforce()
    shutil.copytree(ROOT / "docs/examples/handover", tool.home, dirs_exist_ok=True)
    # Older releases of the CLI ignore AWS_ENDPOINT_URL.
    cli = shlex.join([str(find_program("aws")), "--endpoint-url", aws.proxy.url])
    tool.write("bin/aws", f'#!/bin/sh\nexec {cli} "$@"\n').chmod(0o755)
    (tool.home / "bin/add-gsi").symlink_to(BINARY)
    tool.env.update(PATH=f"{tool.home}/bin:{tool.env['PATH']}", AWS_PAGER="")

    def run(commands, code=0):
        return tool.run("-euo", "pipefail", "-c", commands, program="bash", code=code, timeout=SLOW_SECONDS)

    return run


def state(tool, table="orders"):
    return tool.run("status", table, "--json").json["state"]


def test_an_ssm_parameter_there_and_back(aws, db, tool, shell):
    rebuild_until_in_sync(aws, items=5)
    ssm = db.service("ssm")
    ssm.put_parameter(Name="/shop/table", Value="orders", Type="String")
    (switch,) = commands_of("An SSM parameter")
    shell(switch)
    assert ssm.get_parameter(Name="/shop/table")["Parameter"]["Value"] == "orders_v2"

    db.put("orders_v2", order(9))
    tool.run("revert", "orders", "--yes")
    shell(switch.replace("cutover orders", "cutover orders_v2"))
    assert ssm.get_parameter(Name="/shop/table")["Parameter"]["Value"] == "orders"
    db.assert_same("orders_v2", "orders")


def zipped(text):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("shop.py", text)
    return archive.getvalue()


def test_a_lambda_alias(aws, db, tool, shell):
    rebuild_until_in_sync(aws, items=5)
    functions, code = db.service("lambda"), zipped("released")
    role = db.service("iam").create_role(RoleName="shop", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    variables = {"TABLE_NAME": "orders", "OTHER": "a, b=$(c) 'd'"}
    functions.create_function(
        FunctionName="shop",
        Runtime="python3.12",
        Handler="shop.handle",
        Role=role,
        Code={"ZipFile": code},
        Environment={"Variables": variables},
    )
    released = functions.publish_version(FunctionName="shop")["Version"]
    functions.create_alias(FunctionName="shop", Name="live", FunctionVersion=released)
    (switch,) = commands_of("A Lambda alias")

    functions.update_function_code(FunctionName="shop", ZipFile=zipped("not released"))
    assert "newer code" in shell(switch, code=1).err
    functions.update_function_code(FunctionName="shop", ZipFile=code)
    assert "no variable" in shell(switch.replace("TABLE_NAME", "TABLE"), code=1).err
    assert state(tool) == "in_sync"

    shell(switch)
    version = functions.get_alias(FunctionName="shop", Name="live")["FunctionVersion"]
    live = functions.get_function_configuration(FunctionName="shop", Qualifier=version)
    assert version != released and state(tool) == "done"
    assert live["Environment"]["Variables"] == {**variables, "TABLE_NAME": "orders_v2"}


def test_an_ecs_service(aws, db, tool, shell):
    rebuild_until_in_sync(aws, items=5)
    ecs = db.service("ecs")
    variables = [{"name": "TABLE_NAME", "value": "orders"}, {"name": "OTHER", "value": "orders"}]
    containers = [
        {"name": "shop", "image": "shop:1", "memory": 256, "environment": variables},
        {"name": "logs", "image": "logs:1", "memory": 64},
    ]
    tags = [{"key": "team", "value": "shop"}]
    before = ecs.register_task_definition(family="shop", containerDefinitions=containers, tags=tags)
    ecs.create_cluster(clusterName="production")
    ecs.create_service(cluster="production", serviceName="shop", taskDefinition="shop:1", desiredCount=0)
    (switch,) = commands_of("An ECS service")
    assert "no container" in shell(switch.replace("TABLE_NAME", "TABLE"), code=1).err
    assert state(tool) == "in_sync"

    shell(switch)
    (service,) = ecs.describe_services(cluster="production", services=["shop"])["services"]
    after = ecs.describe_task_definition(taskDefinition=service["taskDefinition"], include=["TAGS"])
    expected = before["taskDefinition"]["containerDefinitions"]
    expected[0]["environment"][0]["value"] = "orders_v2"
    assert (after["taskDefinition"]["containerDefinitions"], after["tags"]) == (expected, tags)
    assert state(tool) == "done"


class Mappings:
    """Lambda's event source mappings. A change shows as under way in its own reply, and is then done."""

    PATH = "/2015-03-31/event-source-mappings"

    def __init__(self, proxy):
        self.by_id = {}
        proxy.on(None, self, when=lambda call: call.path.startswith(self.PATH))

    def add(self, **mapping):
        mapping = {"UUID": str(uuid.uuid4()), **mapping}
        self.by_id[mapping["UUID"]] = mapping
        return mapping

    def __call__(self, call, forward):
        url = urllib.parse.urlsplit(call.path)
        mapping = self.by_id.get(url.path.rpartition("/")[2])
        if call.method == "POST":
            request = json.loads(call.body)
            state = "Enabled" if request.pop("Enabled", True) else "Disabled"
            mapping = self.add(FunctionArn=request.pop("FunctionName"), State=state, **request)
            return Reply.of({**mapping, "State": "Creating"}, 202)
        if call.method == "PUT":
            mapping["State"] = "Enabled" if json.loads(call.body)["Enabled"] else "Disabled"
            assert sum(each["State"] == "Enabled" for each in self.by_id.values()) <= 1, "both are enabled"
            return Reply.of({**mapping, "State": "Updating"}, 202)
        if mapping:
            return Reply.of(mapping)
        (stream,) = urllib.parse.parse_qs(url.query)["EventSourceArn"]
        found = [each for each in self.by_id.values() if each["EventSourceArn"] == stream]
        return Reply.of({"EventSourceMappings": found})


def records_of(db, arn):
    streams = db.service("dynamodbstreams")
    (shard,) = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    start = streams.get_shard_iterator(
        StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON"
    )
    records = streams.get_records(ShardIterator=start["ShardIterator"])["Records"]
    return [record["dynamodb"]["NewImage"] for record in records]


def test_a_stream_consumer_moves_once_it_has_drained_and_misses_no_record(aws, db, tool, proxy, shell):
    proxy.clock.advance(-600)  # so that the cutover lies ten minutes back
    rebuild_until_in_sync(aws, items=5, stream="NEW_IMAGE")
    mappings = Mappings(proxy)
    settings = {
        "FunctionArn": "arn:aws:lambda:us-east-1:111122223333:function:audit",
        "BatchSize": 7,
        "BisectBatchOnFunctionError": False,
        "FilterCriteria": {"Filters": [{"Pattern": '{"eventName": ["INSERT"]}'}]},
    }
    old = mappings.add(**settings, EventSourceArn=db.describe("orders")["LatestStreamArn"], State="Enabled")
    (move,) = commands_of("Moving a Lambda stream consumer")
    assert "not finished" in shell(move, code=1).err

    db.put("orders", order(5))
    tool.run(*CUTOVER, "--close-stream", "--switch", "true")
    db.put("orders_v2", order(6))
    now = datetime.datetime.now(datetime.timezone.utc)
    batch = {"MetricName": "IteratorAge", "Value": 900, "Timestamp": now - datetime.timedelta(minutes=1)}
    dimensions = [{"Name": "FunctionName", "Value": "audit"}]
    db.service("cloudwatch").put_metric_data(
        Namespace="AWS/Lambda", MetricData=[{**batch, "Dimensions": dimensions}]
    )
    assert "not been quiet" in shell(move, code=75).err
    _, new = mappings.by_id.values()
    assert (old["State"], new["State"]) == ("Enabled", "Disabled")

    # For the metric's five minutes to pass, the function gets another name.
    shell(move.replace("audit", "idle"))
    assert (old["State"], new["State"], len(mappings.by_id)) == ("Disabled", "Enabled", 2)
    assert new.items() >= {**settings, "StartingPosition": "TRIM_HORIZON"}.items()
    assert records_of(db, old["EventSourceArn"])[-1] == order(5)
    assert records_of(db, new["EventSourceArn"]) == [order(6)]


def test_keeping_the_name(aws, db, tool, shell):
    rebuild_until_in_sync(aws, items=5, DeletionProtectionEnabled=True)
    tool.write("switch.sh", '#!/bin/sh\necho "$ADD_GSI_TARGET" >>switched\n').chmod(0o755)
    there, back = commands_of("Keeping the table's name")
    shell(there)
    db.put("orders_v2", order(5))
    shell(back)
    assert (tool.home / "switched").read_text().split() == ["orders_v2", "orders"]
    assert list(db.indexes("orders")) == ["by-time"] and db.describe("orders")["DeletionProtectionEnabled"]
    db.put("orders", order(6))
    db.assert_holds("orders", [order(number) for number in range(7)])


OLD_RESOURCE = """
resource "aws_dynamodb_table" "orders" {
  name         = "orders"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"
  range_key    = "sk"
  attribute {
    name = "pk"
    type = "S"
  }
  attribute {
    name = "sk"
    type = "N"
  }
  global_secondary_index {
    name            = "by-sk"
    hash_key        = "sk"
    projection_type = "ALL"
  }
}
"""
PROVIDER = """
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  endpoints { dynamodb = "%s" }
}
"""
TERRAFORM_STUB = """#!/bin/sh
if [ "$1" = show ]; then cat planned.json; else echo "$1" >>ran; fi
"""


def test_the_terraform_commands_apply_only_a_plan_that_deletes_nothing(aws, tool, shell):
    rebuild_until_in_sync(aws, items=5)
    tool.run(*CUTOVER)
    tool.write("bin/terraform", TERRAFORM_STUB).chmod(0o755)
    print_blocks, adopt = commands_of("Adopting the new table in Terraform")
    shell(print_blocks)
    assert "from = aws_dynamodb_table.orders\n" in (tool.home / "orders_v2.tf").read_text()
    for actions, code in ((["delete", "create"], 1), (["forget"], 0)):
        changes = [{"change": {"actions": each}} for each in (["no-op"], actions)]
        tool.write("planned.json", json.dumps({"resource_changes": changes}))
        shell(adopt, code=code)
    assert (tool.home / "ran").read_text().split() == ["plan", "plan", "apply"]


@pytest.mark.skipif("TERRAFORM_PLUGINS" not in os.environ, reason="see docs/contributing/testing.md")
def test_terraform_itself_adopts_the_new_table_and_forgets_the_old(db, tool, proxy, shell):
    tool.env.update(CHECKPOINT_DISABLE="1")
    tool.write("provider.tf", PROVIDER % proxy.witness_url)
    old = tool.write("orders.tf", OLD_RESOURCE)
    shell(f"terraform init -plugin-dir {shlex.quote(os.environ['TERRAFORM_PLUGINS'])}")
    shell("terraform apply -auto-approve")
    db.put("orders", order(1))
    tool.run("apply", "orders", "--gsi", "by-status=status")
    tool.run(*LIVE)

    # What the guide and the plan warn of: the stream and the GSI go, and with the new LSI the table.
    planned = json.loads(shell("terraform plan -out early >&2 && terraform show -json early").out)
    after = planned["resource_changes"][0]["change"]["after"]
    assert not after["stream_enabled"]
    assert [each["name"] for each in after["global_secondary_index"] if each["name"]] == ["by-sk"]
    tool.run(*CUTOVER)
    old.write_text(
        tool.run("schema", "orders_v2", "--format", "terraform").out.replace("orders_v2", "orders")
    )
    check = "terraform plan -out bad >&2 && terraform show -json bad | add-gsi plan orders -f - --json"
    codes = {each["code"] for each in json.loads(shell(check).out)["findings"]}
    assert {"terraform_plan_destroys", "terraform_destroys_table"} <= codes

    print_blocks, adopt = commands_of("Adopting the new table in Terraform")
    shell(print_blocks)
    old.unlink()
    assert "1 imported, 0 added, 0 changed, 0 destroyed" in shell(adopt).out
    assert shell("terraform state list").out == "aws_dynamodb_table.orders_v2\n"
    shell("terraform plan -detailed-exitcode")
    assert db.policy("orders") and db.items("orders") == db.items("orders_v2") == [order(1)]


class Stack:
    """CloudFormation's import into a stack, with the checks that its guide lists."""

    def __init__(self, db, proxy, template):
        self.db, self.resources = db, template["Resources"]
        self.proposed, self.status = None, "CREATE_COMPLETE"
        proxy.on(None, self, when=lambda call: call.service == "cloudformation")

    def __call__(self, call, forward):
        request = dict(urllib.parse.parse_qsl(call.body.decode()))
        result = getattr(self, call.op)(request)
        text = f"<{call.op}Response><{call.op}Result>{result}</{call.op}Result></{call.op}Response>"
        return Reply(200, text.encode(), {"content-type": "text/xml"})

    def CreateChangeSet(self, request):
        asked = {name.removeprefix("ResourcesToImport.member.1."): value for name, value in request.items()}
        self.proposed = yaml.safe_load(request["TemplateBody"])["Resources"]
        others = dict(self.proposed)
        resource = others.pop(asked["LogicalResourceId"])
        assert request["ChangeSetType"] == "IMPORT" and others == self.resources
        assert resource["Type"] == asked["ResourceType"] and "DeletionPolicy" in resource
        assert asked["ResourceIdentifier.entry.1.key"] == "TableName"
        assert asked["ResourceIdentifier.entry.1.value"] == resource["Properties"]["TableName"]
        assert resource["Properties"]["TableName"] in self.db.tables()
        return "<Id>adopt</Id>"

    def DescribeChangeSet(self, request):
        return "<Status>CREATE_COMPLETE</Status>"

    def ExecuteChangeSet(self, request):
        self.resources, self.status = self.proposed, "IMPORT_COMPLETE"
        return ""

    def DescribeStacks(self, request):
        return f"<Stacks><member><StackStatus>{self.status}</StackStatus></member></Stacks>"

    def DetectStackDrift(self, request):
        return "<StackDriftDetectionId>1</StackDriftDetectionId>"


def test_cloudformation_imports_the_new_table(aws, db, tool, proxy, shell):
    rebuild_until_in_sync(aws, items=5)
    tool.run(*CUTOVER)
    template = yaml.safe_load(tool.run("schema", "orders", "--format", "cloudformation").out)
    stack = Stack(db, proxy, template)
    print_both, adopt = commands_of("Adopting the new table in CloudFormation")
    shell(print_both)
    added = yaml.safe_load((tool.home / "orders_v2.yaml").read_text())["Resources"]
    tool.write("template.yaml", yaml.safe_dump({"Resources": {**template["Resources"], **added}}))
    shell(adopt)
    assert sorted(stack.resources) == ["OrdersTable", "OrdersV2Table"]
    tool.run("plan", "-f", "template.yaml", "--resource", "OrdersV2Table", "--check")
