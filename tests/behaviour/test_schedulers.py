"""The Spark, Kubernetes and AWS Batch examples, on real Spark and with the commands that the others hold."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import botocore.session
import botocore.validate
import pytest
import yaml
from support import BINARY, BUILD, ROOT, faults, order, wait_until
from support.paths import find_program
from support.scenes import LIVE, edited

EXAMPLES = ROOT / "docs/examples"
SPARK_SECONDS = 300


@pytest.fixture(autouse=True)
def tables(db, tool):
    db.create("orders", items=120)
    db.create("archive")
    tool.env["PATH"] = os.pathsep.join([str(tool.home / "bin"), str(BUILD), tool.env["PATH"]])


def spark_submit(tool, *words, options=()):
    program = find_program("spark-submit")
    python = Path(program).with_name("python")
    return tool.start(
        *("--master", "local[2,3]", "--conf", "spark.ui.enabled=false"),
        *("--driver-java-options", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
        *(EXAMPLES / "spark/driver.py", "--shards", 3, "--binary", BINARY, *options, "--", *words),
        program=program,
        env={"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": python, "SPARK_LOCAL_DIRS": tool.env["TMPDIR"]},
    )


def report_of(job):
    """spark-submit merges the driver's two outputs."""
    return json.loads(job.out[job.out.rindex('{\n  "version"') :])


def shard_holder(db):
    """The process that holds a shard's lease."""
    for item in db.records("add-gsi-state"):
        if "shard" in item["add_gsi_id"]["S"] and "runner" in item:
            return int(item["runner"]["S"].split()[1])
    return None


def parent_of(pid):
    return int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)]))


def test_spark_retries_a_killed_task_and_verifies(db, tool, proxy):
    hold = faults.Hold()
    proxy.on("Scan", hold, table="orders", when=lambda call: "add-gsi-state" in db.tables())
    job = spark_submit(tool, "apply", "orders", "--lsi", "by-time=created:N", "--offline", "--yes")
    hold.wait(job)
    worker = parent_of(wait_until(lambda: shard_holder(db), "a shard to start"))
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: "Lost task" in job.err, "Spark to notice")
    hold.release()

    report = report_of(job.wait(timeout=SPARK_SECONDS))
    assert (report["state"], report["verification"]["target_items"]) == ("done", 120)
    db.assert_same("orders", "orders_v2")


def test_spark_verifies_a_live_rebuild_while_it_follows(fenced, db, tool, proxy):
    tool.run(*LIVE, "--verify", "none")
    db.put("orders", edited(1))
    change = faults.before(lambda call: db.put("orders", edited(2)))
    rule = proxy.on("Scan", change, nth=1, when=lambda call: call.json.get("TotalSegments") == 3 * 128)
    job = spark_submit(tool, "verify", "orders", "orders_v2", options=["--follow"])
    assert report_of(job.wait(timeout=SPARK_SECONDS))["state"] == "verified" and rule.fired
    db.assert_same("orders", "orders_v2")


def test_spark_fails_when_a_shard_does(tool, proxy):
    proxy.on("UpdateItem", faults.denied, when=lambda call: b"shard-2" in call.body)
    job = spark_submit(tool, "copy", "orders", "archive").wait(1, SPARK_SECONDS)
    assert re.search("shard 2: .*AccessDeniedException", job.out)
    assert '"verified"' not in job.out


def test_spark_starts_no_task_for_a_command_that_is_refused(db, tool):
    job = spark_submit(tool, "copy", "orders", "missing").wait(None, SPARK_SECONDS)
    assert job.code and "missing" in report_of(job)["error"]["message"]
    assert "SparkContext" not in job.text


def start_pod(tool, job, verb="copy", **variables):
    """Kubernetes replaces $(NAME) in a command by the container's variable; no shell is involved."""
    (container,) = job["spec"]["template"]["spec"]["containers"]
    program, *words = (
        re.sub(r"\$\((\w+)\)", lambda match: str(variables[match[1]]), word)
        for word in [*container["command"], verb, *container["args"][1:]]
    )
    return tool.start(*words, program=program, env=variables)


def test_kubernetes_indexed_job(db, tool):
    shards, finish = (
        yaml.safe_load((EXAMPLES / "kubernetes" / name).read_text())
        for name in ("shards.yaml", "finish.yaml")
    )
    assert shards["spec"]["completionMode"] == "Indexed"
    pods = [start_pod(tool, shards, JOB_COMPLETION_INDEX=i) for i in range(shards["spec"]["completions"])]
    for pod in pods:
        pod.wait()
    db.assert_same("orders", "archive")
    start_pod(tool, finish).wait()

    db.put("archive", edited(5))
    for i in range(shards["spec"]["completions"]):
        start_pod(tool, shards, "verify", JOB_COMPLETION_INDEX=i).wait()
    assert "1 different" in start_pod(tool, finish, "verify").wait(3).err


def assert_valid_batch_request(operation, request):
    shape = botocore.session.get_session().get_service_model("batch").operation_model(operation).input_shape
    botocore.validate.validate_parameters(request, shape)


RECORDING_CLI = f"""#!{sys.executable}
import json, sys
assert sys.argv[1:4] == ["batch", "submit-job", "--cli-input-json"]
request = json.loads(sys.argv[4])
print(json.dumps(request), file=open("submitted", "a"))
print("id-of-" + request["jobName"])
"""


@pytest.mark.parametrize("verb", ["copy", "verify"])
def test_batch_array_job(db, tool, verb):
    if verb == "verify":
        db.put("archive", *map(order, range(120)))
    definition = json.loads((EXAMPLES / "batch/job-definition.json").read_text())
    assert_valid_batch_request("RegisterJobDefinition", definition)
    tool.write("bin/aws", RECORDING_CLI).chmod(0o755)
    log = "a log; $(touch pwned) 'x'"
    words = (verb, "orders", "archive", "--state", "dynamodb:jobs", "--json", "--log", log)
    submitted = tool.run("queue", 3, *words, program=EXAMPLES / "batch/submit.sh")

    array, finish = map(json.loads, (tool.home / "submitted").read_text().splitlines())
    for request in (array, finish):
        assert_valid_batch_request("SubmitJob", request)
        assert request["jobDefinition"] == definition["jobDefinitionName"]
    assert finish["dependsOn"] == [{"jobId": f"id-of-{array['jobName']}"}]
    assert submitted.out == f"id-of-{finish['jobName']}\n"

    def start(request, **variables):
        program, *arguments = request["containerOverrides"]["command"]
        return tool.start(*arguments, program=program, env=variables)

    for child in [start(array, AWS_BATCH_JOB_ARRAY_INDEX=i) for i in range(array["arrayProperties"]["size"])]:
        assert json.loads(child.wait().out)["state"] == "unverified"
    assert json.loads(start(finish).wait().out)["state"] == "verified"
    db.assert_same("orders", "archive")
    assert (tool.home / log).exists() and not (tool.home / "pwned").exists()
