"""What reaches the terminal, the pipes and the log, and how signals end a run."""

import contextlib
import json
import os
import re
import resource
import signal
from pathlib import Path

import pytest
from support import BATCH_WRITES, BINARY, faults, order, wait_until
from support.terminal import COLOUR, Terminal

REBUILD = ("apply", "orders", "--lsi", "by-time=created:N", "--offline")
GSI = ("--gsi", "by-customer=customer:S")
HOSTILE = "x\x1b]0;title\x07\x1b[2J\x9b1m\r\n\u202e``` | <img src=x> [a](http://b) @all 界"
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def held_copy(db, proxy):
    """Tables for `copy orders twin`, and a hold on its writes."""
    db.create("orders", items=30)
    db.create("twin")
    hold = faults.Hold()
    proxy.on(BATCH_WRITES, hold)
    yield hold
    hold.release()


def test_consent_is_asked_after_the_plan_and_heeded(db, tool):
    db.create("orders", items=10)
    terminal = Terminal(tool, *REBUILD, "--quiet")
    terminal.expect("[y/N]")
    assert "Plan for orders: rebuild into orders_v2" in terminal.screen
    terminal.type("Yes\n")
    assert terminal.wait().count("Plan for orders") == 1
    db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("answer", ["n\n", "\n", "yes but\n", "\x04"])
def test_anything_but_yes_changes_nothing(db, tool, proxy, answer):
    db.create("orders", items=10)
    terminal = Terminal(tool, *REBUILD)
    terminal.expect("[y/N]")
    terminal.type(answer)
    terminal.wait(4)
    assert not proxy.mutations()


def test_an_answer_typed_ahead_is_none_and_the_question_does_not_block_signals(db, tool, proxy):
    db.create("orders", items=10)
    proxy.on("DescribeTable", hold := faults.Hold(), nth=1)
    with (tool.home / "errors").open("w") as errors:
        terminal = Terminal(tool, *REBUILD, stderr=errors)
    hold.wait(terminal.run)
    terminal.type("y\n")
    terminal.expect("y\n")
    hold.release()
    terminal.expect("[y/N]")
    terminal.run.signal(signal.SIGINT)
    terminal.wait(130)
    assert not proxy.mutations()


def test_without_a_terminal_nothing_is_asked(db, tool, proxy):
    db.create("orders", items=10)
    run = tool.run(*REBUILD, input="y\n", code=4)
    assert "--yes" in run.err and "[y/N]" not in run.text
    assert not proxy.mutations()


@pytest.mark.parametrize("no_colour", [None, "1"])
def test_the_progress_line_is_redrawn_within_the_width(tool, held_copy, no_colour):
    terminal = Terminal(tool, "copy", "orders", "twin", columns=24, env={"NO_COLOR": no_colour})
    held_copy.wait(terminal.run)
    wait_until(lambda: terminal.screen.count("\r\x1b[K") > 3, "some redraws")
    held_copy.release()
    screen = terminal.wait()
    assert bool(COLOUR.search(screen)) == (no_colour is None)
    drawn = [line for line in COLOUR.sub("", screen).split("\r\x1b[K")[1:] if "\n" not in line]
    assert drawn and max(map(len, drawn)) < 24


def test_a_dumb_terminal_and_the_log_get_plain_lines_as_things_happen(tool, held_copy):
    terminal = Terminal(tool, "copy", "orders", "twin", "--log", "run.log", env={"TERM": "dumb"})
    held_copy.wait(terminal.run)
    wait_until(lambda: '"event":"progress"' in (tool.home / "run.log").read_text(), "progress in the log")
    wait_until(lambda: re.search(r"^\S.*  .*items", terminal.screen, re.MULTILINE), "a progress line")
    held_copy.release()
    assert not CONTROLS.search(terminal.wait())
    events = [line["event"] for line in terminal.run.log]
    assert (events[0], events[-1]) == ("start", "done") and "phase" in events
    assert events.count("progress") <= terminal.run.seconds / 5


def test_results_go_to_standard_output_and_the_error_once_to_standard_error(db, tool):
    db.create("orders", items=3)
    db.create("twin", items=2)
    message = tool.run("verify", "orders", "twin", "--json", code=3).json["error"]["message"]
    run = tool.run("verify", "orders", "twin", "--quiet", code=3)
    assert 'pk="order#00002" sk=2' in run.out
    assert run.err == f"add-gsi: {message}\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_cleanly_with_a_report(db, tool, held_copy, number):
    run = tool.start("copy", "orders", "twin", "--json", "--log", "run.log")
    held_copy.wait(run)
    run.signal(number)
    wait_until(lambda: "Stopping" in run.err, "the signal to be seen")
    held_copy.release()
    assert run.wait(128 + number).json["error"]["code"] == "cancelled"
    assert run.log[-1]["report"] == run.json and run.log[-1]["exit_status"] == 128 + number
    tool.run("copy", "orders", "twin")
    db.assert_same("orders", "twin")


def test_a_second_signal_does_not_wait_for_writes(tool, held_copy):
    run = tool.start("copy", "orders", "twin", "--json")
    held_copy.wait(run)
    run.signal(signal.SIGINT)
    wait_until(lambda: "Stopping" in run.err, "the signal to be seen")
    wait_until(lambda: run.signal(signal.SIGINT) or not run.running)  # a quick repeat is ignored
    assert "second signal" in run.wait(130).json["error"]["message"]


def test_nohup_is_honoured(tool, held_copy):
    run = tool.start(BINARY, "copy", "orders", "twin", program="nohup")
    held_copy.wait(run)
    run.signal(signal.SIGHUP)
    held_copy.release()
    run.wait(0)


@contextlib.contextmanager
def broken(kind, stream):
    """Arguments for Popen that break "stdout" or "stderr"."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, Path("/dev/full").open("w") as full:
        closed = {stream: None, "preexec_fn": lambda: os.close(1 if stream == "stdout" else 2)}
        yield {"pipe": {stream: pipe}, "full": {stream: full}, "closed": closed}[kind]


@pytest.mark.parametrize("kind", ["pipe", "full", "closed"])
def test_a_broken_stream_loses_neither_the_run_nor_the_failure(db, tool, kind):
    db.create("orders", items=10)
    db.create("twin")
    with broken(kind, "stdout") as streams:
        assert "standard output" in tool.run("verify", "orders", "twin", code=3, **streams).err
        assert "itself succeeded" in tool.run("copy", "orders", "twin", code=1, **streams).err
    db.assert_same("orders", "twin")
    with broken(kind, "stderr") as streams:
        assert (
            tool.run("verify", "orders", "twin", "--json", "--verbose", **streams).json["state"] == "verified"
        )


def test_a_full_disk_ends_the_log_but_not_the_run(db, tool):
    db.create("orders", items=3)
    tool.write(
        "run.log", json.dumps({"time": "", "event": "note", "level": "info", "text": "x" * 9800}) + "\n"
    )
    run = tool.run("plan", "orders", *GSI, "--log", "run.log", preexec_fn=limit_files_to(10_000))
    assert run.err.count("cannot write the log") == 1 and "Plan for orders" in run.out
    assert [line["event"] for line in run.log[:2]] == ["note", "start"]


def test_a_full_disk_keeps_the_old_plan_and_fails(db, tool):
    db.create("orders", items=3)
    old = tool.write("plans/plan.json", "the old plan")
    with Path(os.devnull).open("w") as nowhere:
        run = tool.run(
            "plan",
            "orders",
            *GSI,
            "--quiet",
            "--out",
            old,
            code=1,
            stdout=nowhere,
            preexec_fn=limit_files_to(400),
        )
    assert "cannot save the plan" in run.err
    assert list(old.parent.iterdir()) == [old] and old.read_text() == "the old plan"


def test_every_file_is_made_private(db, tool, held_copy):
    tool.write("old.json", "an older plan").chmod(0o644)
    for name in ("new.json", "old.json"):
        tool.run("plan", "orders", *GSI, "--out", name, "--log", "run.log", umask=0)
    for options in ((), ("--state", "kept/state.json")):
        held_copy.calls.clear()
        run = tool.start("copy", "orders", "twin", *options, umask=0)
        wait_until(lambda: held_copy.calls, "the first write")
        run.signal(signal.SIGTERM)
        run.wait(143)
    made = {path.name: path.stat().st_mode & 0o777 for path in tool.home.rglob("*")}
    assert {"new.json", "old.json", "run.log", "kept", "lock", "state.json.lock"} <= set(made)
    assert set(made.values()) == {0o600, 0o700}, made


def test_users_text_stays_text(db, tool, proxy):
    db.create("orders", items=[order(1), order(2, pk={"S": HOSTILE}, **{HOSTILE: {"N": "1"}})])
    plan = ("plan", "orders", "--gsi", f"by-name={HOSTILE.replace(':', chr(92) + ':')}:S", "--log", "run.log")
    text = tool.run(*plan, "--verbose", code=4)
    assert r"\u001B[2J" in text.out and "界" in text.out and not CONTROLS.search(text.text)

    markdown = tool.run(*plan, "--format", "markdown", code=4)
    assert not CONTROLS.search(markdown.text)
    prose, spans = re.subn(r"```` .* ````", "", markdown.out)
    prose = re.sub(r"(?ms)^(`{3,})sh\n[^\n]*\n\1$", "", prose)
    assert spans and not re.search(r"(?<!\\)(<img|\[a|`)|@all|http://b", prose)

    report = tool.run(*plan, "--json", code=4)
    assert report.out.isascii() and HOSTILE in [
        item["key"]["pk"]["S"] for finding in report.json["findings"] for item in finding.get("items", [])
    ]
    proxy.on("DescribeTable", faults.error("ValidationException", HOSTILE))
    assert not CONTROLS.search(tool.run("status", "orders", code=1).text)
