"""A pipe that nobody reads holds up neither the work, nor the lease, nor the time limit, nor a signal."""

import contextlib
import json
import os
import signal

import pytest
from support import BATCH_WRITES, faults, wait_until

COPY = ("copy", "orders", "twin", "--json", "--verbose", "--state", "dynamodb:jobs")
PLAN = ("plan", "orders", "--gsi", "by-customer=customer:S", "--json")
KINDS = ["stderr", "stdout", "log", "log-without-reader"]


@contextlib.contextmanager
def stalled(tool, kind):
    """Yields the options, the arguments for Popen, and the full FIFO's other end."""
    fifo = tool.home / "fifo"
    os.mkfifo(fifo)
    if kind == "log-without-reader":
        yield ("--log", fifo), {}, None
        return
    with (
        os.fdopen(os.open(fifo, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as pipe,
        fifo.open("wb") as writer,
    ):
        while pipe.write(b"\n" * 4096):
            pass
        yield (("--log", fifo), {}, pipe) if kind == "log" else ((), {kind: writer}, pipe)


def read_until_exit(pipe, run):
    received = bytearray()

    def has_exited():
        exited = not run.running
        while chunk := pipe.read(65536):
            received.extend(chunk)
        return exited

    wait_until(has_exited, "the run to end")
    return received.decode().strip()


@pytest.fixture
def tables(db):
    db.create("orders", items=30)
    db.create("twin")


@pytest.mark.parametrize("kind", KINDS)
def test_the_lease_is_renewed_and_a_signal_stops_the_run(tables, tool, proxy, kind):
    def lease_updates():
        return [call for call in proxy.select("UpdateItem", "jobs") if b":notice" not in call.body]

    proxy.on(BATCH_WRITES, hold := faults.Hold())
    with stalled(tool, kind) as (options, streams, _):
        run = tool.start(*COPY, *options, **streams)
        hold.wait(run)
        before = len(lease_updates())
        wait_until(lambda: len(lease_updates()) >= before + 2, "renewals")
        run.signal(signal.SIGTERM)
        run.wait(143)
    hold.discard()
    assert "REMOVE holder" in lease_updates()[-1].json["UpdateExpression"]
    assert "standard output: nothing is reading it" in run.err if kind == "stdout" else run.json["error"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_time_limit_stops_the_run(tool, proxy, kind):
    proxy.on("DescribeTable", hold := faults.Hold())
    with stalled(tool, kind) as (options, streams, _):
        run = tool.run(*COPY, "--time-limit", "1s", *options, code=75, **streams)
    hold.discard()
    assert "time limit" in run.err if kind == "stdout" else run.json["error"]["code"] == "time_limit"


@pytest.mark.parametrize("kind", ["stderr", "log", "log-without-reader"])
def test_the_result_comes_first_and_a_signal_ends_the_wait_for_the_rest(tables, db, tool, kind):
    with stalled(tool, kind) as (options, streams, _):
        run = tool.start(*COPY, *options, **streams)
        wait_until(lambda: run.out.endswith("\n}\n"), "the result")
        run.signal(signal.SIGTERM)
        assert "error" not in run.wait(0).json
    db.assert_same("orders", "twin")


def test_a_late_reader_gets_the_whole_log(tables, tool):
    with stalled(tool, "log-without-reader") as (options, _, _):
        run = tool.start(*COPY, *options)
        wait_until(lambda: run.out.endswith("\n}\n"), "the result")
        lines = [json.loads(line) for line in options[1].read_text().splitlines()]
    assert lines[0]["event"] == "start" and lines[-1]["report"] == run.wait().json


def test_one_pipe_for_both_streams_keeps_their_order(tables, tool, proxy):
    with stalled(tool, "stdout") as (_, streams, pipe):
        run = tool.start(*COPY, **streams, stderr=streams["stdout"])
        wait_until(lambda: proxy.item_writes(), "the copy")
        notes, brace, result = read_until_exit(pipe, run).partition("{\n")
    run.wait()
    assert "copy ..." in notes and "error" not in json.loads(brace + result)


def test_notes_do_not_pile_up_without_end(db, tool, proxy):
    db.create("orders", items=2000)
    db.create("twin")
    proxy.capacity.page_items = 2
    seen = set()

    def is_first_attempt(call):
        first = call.body not in seen
        seen.add(call.body)
        return first

    noisy = proxy.on("Scan", faults.error("InternalServerError", "\x01" * 1200, 500), when=is_first_attempt)
    with stalled(tool, "log") as (options, _, pipe):
        run = tool.start(*COPY, *options)
        wait_until(lambda: noisy.fired > 300, "2 MB of notes")
        run.signal(signal.SIGTERM)
        wait_until(lambda: "Stopping" in run.err, "the signal to be seen")
        log = read_until_exit(pipe, run)
    assert run.wait(143).err.count("events are left out") == 1
    assert len(log) < 1_100_000


def test_a_signal_ends_the_wait_to_save_a_plan(tables, tool):
    with stalled(tool, "log"):
        run = tool.start(*PLAN, "--out", "fifo")
        wait_until(lambda: run.has_open("/fifo"), "the plan to be written")
        run.signal(signal.SIGTERM)
        assert "cannot save the plan to fifo: nothing is reading it" in run.wait(1).json["error"]["message"]
