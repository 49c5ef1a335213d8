"""The Lambda bundle, against a loopback Runtime API that follows AWS's specification (version 2018-06-01)."""

import json
import os
import queue
import re
import signal
import subprocess
import time
import uuid
from typing import NamedTuple

import pytest
from support import BINARY, ROOT, faults
from support.proxy.call import ITEM_WRITES, Hangup, Reply
from support.proxy.server import Server
from support.waiting import PATIENCE_SECONDS

COPY = {"args": ["copy", "orders", "archive"]}


class Result(NamedTuple):
    kind: str  # "response" or "error"
    body: dict
    headers: dict
    seconds_left: float


class RuntimeApi:
    def __init__(self):
        self.events, self.results = queue.Queue(), queue.Queue()
        self.request_id = self.deadline = None
        self.server = Server(self.answer)

    def answer(self, call):
        path = call.path.removeprefix("/2018-06-01/runtime/invocation/")
        if (call.method, path) == ("GET", "next"):
            return self.next_invocation()
        if call.method == "POST" and path in (f"{self.request_id}/response", f"{self.request_id}/error"):
            left = self.deadline - time.time()
            self.request_id = None
            self.results.put(Result(path.split("/")[1], json.loads(call.body), call.headers, left))
            return Reply.of({"status": "OK"}, 202)
        raise AssertionError(f"not in the Runtime API: {call.method} {call.path}")

    def next_invocation(self):
        assert not self.request_id, "the last invocation got no answer"
        if not (invocation := self.events.get()):
            raise Hangup
        event, timeout = invocation
        self.request_id, self.deadline = str(uuid.uuid4()), time.time() + timeout
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": self.request_id,
            "Lambda-Runtime-Deadline-Ms": str(int(self.deadline * 1000)),
            "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:123456789012:function:add-gsi",
        }
        return Reply(200, json.dumps(event).encode(), headers)

    def invoke(self, event, timeout=900):
        self.events.put((event, timeout))
        return self.results.get(timeout=PATIENCE_SECONDS)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lambda")
    subprocess.run([ROOT / "docs/examples/lambda/bundle.sh", BINARY, "bundle.zip"], cwd=folder, check=True)
    subprocess.run(["unzip", "-q", "bundle.zip", "-d", "task root"], cwd=folder, check=True)
    return folder / "task root"


@pytest.fixture
def function(bundle, db, tool):
    db.create("orders", items=60)
    db.create("archive")
    api = RuntimeApi()
    variables = {
        "AWS_LAMBDA_RUNTIME_API": api.server.url.removeprefix("http://"),
        "LAMBDA_TASK_ROOT": bundle,
        "ADD_GSI_STATE_TABLE": "jobs",
    }
    runtime = tool.start(program=bundle / "bootstrap", env=variables)
    yield api
    alive = runtime.running
    runtime.kill()
    api.events.put(None)
    api.server.close()
    assert alive and not api.server.crashes, runtime


@pytest.mark.parametrize("name", ["add-gsi", "curl", "jq"])
def test_the_bundle_needs_no_library_from_its_host(bundle, offline, name):
    run = offline.run("--help", program=bundle / "bin" / name, env={"LD_DEBUG": "libs"})
    after_exec = run.err.rpartition("find library=libc.so")[2]
    loaded = re.findall(r"calling init: (.*)", after_exec)
    assert name in run.out and loaded
    assert [path for path in loaded if not path.startswith(str(bundle))] == []


def test_it_stops_before_the_deadline_and_the_next_invocation_continues(function, db, tool, proxy):
    hold = faults.Hold()
    proxy.on("Scan", hold, table="orders")
    first = function.invoke(COPY, timeout=7)
    assert (first.kind, first.body["again"]) == ("response", True)
    assert first.seconds_left > 0

    hold.release()
    last = function.invoke(first.body)
    assert (last.kind, last.body["again"], last.body["report"]["state"]) == ("response", False, "verified")
    db.assert_same("orders", "archive")
    assert "jobs" in db.tables() and not list(tool.home.iterdir())


def test_a_failure_fails_the_invocation_and_the_runtime_goes_on(function, proxy):
    proxy.on(ITEM_WRITES, faults.denied, table="archive")
    failed = function.invoke(COPY)
    assert failed.kind == "error" and "AccessDeniedException" in failed.body["errorMessage"]
    assert (
        failed.body["errorType"] == failed.headers["lambda-runtime-function-error-type"] == "AddGsi.service"
    )

    for event in ({}, [], "copy", {"args": "copy"}, {"args": [1]}, {"args": ["status", "a\0b"]}):
        assert function.invoke(event).body["errorType"] == "AddGsi.usage"
    assert "--state" in function.invoke({"args": [*COPY["args"], "--state=file"]}).body["errorMessage"]
    assert "timeout" in function.invoke(COPY, timeout=2).body["errorMessage"]
    assert function.invoke({"args": ["--help"]}).kind == "error"

    proxy.clear()
    assert function.invoke(COPY).body["again"] is False


def test_a_killed_run_fails_the_invocation(function, db, proxy):
    def kill_the_holder(call):
        os.kill(int(db.records("jobs")[0]["runner"]["S"].split()[1]), signal.SIGKILL)

    proxy.on("Scan", faults.before(kill_the_holder), table="orders", nth=1)
    assert function.invoke(COPY).body["errorType"] == "AddGsi.crashed"


def test_arguments_stay_text(function, tool):
    log = "* $(touch a) `touch b`; \"c\" 'd' \\ é\n"
    assert function.invoke({"args": ["status", "orders", "--log", log]}).kind == "response"
    assert [path.name for path in tool.home.iterdir()] == [log]


def test_an_event_cannot_ask_for_a_findings_file(function, tool):
    for option in (["--findings", "bad.jsonl"], ["--findings=bad.jsonl"]):
        assert (
            "--findings"
            in function.invoke({"args": ["verify", "orders", "copy", *option]}).body["errorMessage"]
        )
    assert not list(tool.home.iterdir())


def test_an_event_cannot_name_a_command_to_run(function, tool, proxy):
    proxy.policies.enforce()
    tool.run("apply", "orders", "--lsi", "by-time=created:N", "--yes", "--state", "dynamodb:jobs")
    reference = (ROOT / "docs/reference/commands.md").read_text()
    options = re.findall(r"^\| `(--[\w-]+) CMD`", reference, re.M)
    assert "--switch" in options
    cutover = ["cutover", "orders", "--yes"]
    for option in options:
        for args in ([*cutover, option, "touch ran"], [f"{option}=touch ran", *cutover]):
            assert option in function.invoke({"args": args}).body["errorMessage"]
    assert function.invoke({"args": [*cutover, "--swit", "touch ran"]}).body["errorType"] == "AddGsi.usage"
    assert function.invoke({"args": [*cutover, "--at", "+1s"]}).body["report"]["state"] == "done"
    assert not (tool.home / "ran").exists()
