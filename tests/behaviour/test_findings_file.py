"""--findings: every offending key, however many runs it took to find them."""

import json
import resource
import signal

import pytest
from support import index, order
from support.scenes import COPY, OFFLINE, edited, finding, kill_held, start_and_hold, terminate_held
from test_stacks import GSI as STACK_GSI
from test_stacks import resource as table_resource

TO_FILE = ("--findings", "bad.jsonl")
GSI = ("--gsi", "by-customer=customer:S")
PLAN = ("plan", "orders", *GSI, "--check-items", "all", "--json")
VERIFY = ("verify", "orders", "twin", "--json")
BAD = list(range(10, 60))


def orders(bad=BAD):
    return [*map(order, range(10)), *(order(n, customer={"N": "987654"}) for n in bad)]


def lines(tool, name="bad.jsonl"):
    return [json.loads(line) for line in (tool.home / name).read_text().splitlines()]


def listed(tool, code, name="bad.jsonl", **members):
    wanted = {"code": code, **members}.items()
    return sorted(int(line["key"]["sk"]["N"]) for line in lines(tool, name) if wanted <= line.items())


def files(tool):
    return sorted(path.name for path in tool.home.glob("bad*"))


def test_a_plan_lists_only_keys_in_a_private_file(db, tool):
    db.create("orders", orders())
    run = tool.run(*PLAN, *TO_FILE, code=4)
    assert listed(tool, "invalid_keys", index="by-customer") == BAD and len(lines(tool)) == len(BAD)
    assert len(finding(run.json, "invalid_keys")["items"]) == 20
    path = tool.home / "bad.jsonl"
    assert path.stat().st_mode & 0o777 == 0o600 and "987654" not in path.read_text()
    assert files(tool) == ["bad.jsonl"]
    assert "bad.jsonl lists 50 keys" in tool.run(*PLAN[:-1], *TO_FILE, code=4).out


def test_an_earlier_file_never_passes_for_this_runs(db, tool):
    db.create("orders", orders())
    for failing, code in ((("plan", "absent", *GSI), 1), (("plan", "orders", "-f", "absent.yaml"), 2)):
        tool.run(*PLAN, *TO_FILE, code=4)
        tool.run(*failing, *TO_FILE, code=code)
        assert files(tool) == []
    tool.run("plan", "orders", "--gsi", "new=status", *TO_FILE)
    assert lines(tool) == []


def test_it_replaces_no_other_file(offline):
    precious = offline.write("precious", "TableName: orders")
    (offline.home / "link").symlink_to(offline.write("empty", ""))
    for options in (
        ("--findings", "precious"),
        ("--findings", "link"),
        ("--findings", "."),
        ("--findings", "-"),
        ("--findings", "new", "--state", "./new"),
        ("--findings", "new", "--out", "new"),
    ):
        assert "--findings" in offline.run(*PLAN, *options, code=2).err
    assert precious.read_text() == "TableName: orders"
    assert "No such file" in offline.run(*PLAN, "--findings", "absent/bad.jsonl", code=1).err


@pytest.mark.parametrize("most_bytes", [4000, 30000], ids=["a part", "the file"])
def test_a_failed_write_is_an_error(db, tool, most_bytes):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    db.create("orders", orders(range(10, 210)))
    command = ("plan", "orders", "--gsi", "n" * 100 + "=customer:S", *TO_FILE, "-q")
    run = tool.run(*command, "--allow-invalid", code=1, preexec_fn=limit_files)
    assert "could not be written: " in run.err and files(tool) == []


def test_every_item_of_a_large_collision(db, tool):
    db.create("orders", 90)
    tool.run("plan", "orders", "--key", "status", "--check-items", "all", *TO_FILE, code=4)
    assert listed(tool, "duplicate_keys") == list(range(90))


def test_the_index_count(db, tool):
    db.create("orders", orders())
    tool.run("apply", "orders", *GSI, "--check-items", "none", *TO_FILE, code=3)
    assert listed(tool, "left_out_of_index", index="by-customer") == BAD


def test_a_derive_lists_its_last_pass(db, tool):
    db.create("orders", orders())
    rule = ("--derive", "g={customer|pad:2}", "--where", "customer=987654", "--derive", "h=x")
    tool.run("apply", "orders", *rule, "--check-items", "none", "--yes", *TO_FILE, code=3)
    assert listed(tool, "derive_unfit") == BAD and len(lines(tool)) == len(BAD)


def test_a_rebuild(db, tool):
    db.create("orders", [*map(order, range(10)), *(order(n, created={"S": "late"}) for n in BAD)])
    for command in (OFFLINE, OFFLINE):
        tool.run(*command, "--check-items", "none", *TO_FILE, code=3)
        assert listed(tool, "rejected") == BAD


def test_a_comparison_goes_past_the_keys_that_it_reads_again(dynalite):
    db, tool = dynalite.db, dynalite.tool
    db.create("orders", 1200)
    db.create("twin", [*map(edited, range(1100, 1230))])
    tool.run(*VERIFY, *TO_FILE, code=3)
    assert listed(tool, "missing") == list(range(1100))
    assert listed(tool, "different") == list(range(1100, 1200))
    assert listed(tool, "extra") == list(range(1200, 1230))
    assert finding(tool.run(*VERIFY, "--verify", "count", *TO_FILE, code=3).json, "findings_incomplete")


@pytest.mark.parametrize("stop", ["signal", "kill", "signal, and the folder is lost"])
def test_a_continued_copy_has_the_earlier_runs_keys(aws, db, tool, proxy, stop):
    bad = list(range(0, 600, 2))
    db.create("orders", [order(n, customer={"N": "1"}) if n % 2 == 0 else order(n) for n in range(600)])
    db.create("copy", gsis=[index("by-customer", "customer:S")])
    command = (*COPY, *TO_FILE, "--state", "dynamodb:jobs", "--verify", "none")
    run, hold = start_and_hold(aws, command, nth=6)
    if stop == "kill":
        kill_held(aws, run, hold)
    else:
        terminate_held(run, hold)
    assert files(tool) == ["bad.jsonl.parts"] and list((tool.home / "bad.jsonl.parts").iterdir())
    if "lost" in stop:
        tool.new_machine()
    report = tool.run(*command, code=3).json
    complete = not any(each["code"] == "findings_incomplete" for each in report["findings"])
    assert complete == ("lost" not in stop)
    assert listed(tool, "rejected") == bad or not complete


def test_the_last_command_lists_what_the_shards_found(db, tool):
    db.create("orders", 70)
    db.create("twin", 10)
    command = (*VERIFY, "--state", "dynamodb:jobs", *TO_FILE)
    for share in ("0/2", "1/2"):
        tool.run(*command, "--shard", share)
    tool.run(*command, code=3)
    assert listed(tool, "missing") == list(range(10, 70))
    assert files(tool) == ["bad.jsonl", "bad.jsonl.0", "bad.jsonl.1"]


def test_each_shard_of_a_copy_has_a_file(db, tool):
    db.create("orders", orders())
    db.create("copy", gsis=[index("by-customer", "customer:S")])
    command = (*COPY, "--state", "dynamodb:jobs", *TO_FILE)
    for share in ("0/2", "1/2"):
        tool.run(*command, "--shard", share, code=3)
    assert sorted(listed(tool, "rejected", "bad.jsonl.0") + listed(tool, "rejected", "bad.jsonl.1")) == BAD
    tool.run(*command, code=3)
    assert listed(tool, "rejected") == BAD


@pytest.mark.parametrize("verb", ["plan", "apply"])
def test_all_names_each_keys_table(db, tool, verb):
    db.create("one", orders())
    db.create("two", orders([77]))
    tool.write(
        "stack.json", json.dumps({"Resources": {n: table_resource(n, STACK_GSI) for n in ("one", "two")}})
    )
    tool.run(verb, "-f", "stack.json", "--all", "--json", *TO_FILE, code=4)
    assert (listed(tool, "invalid_keys", table="one"), listed(tool, "invalid_keys", table="two")) == (
        BAD,
        [77],
    )
