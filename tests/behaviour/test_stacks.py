"""--all: every table of a file in one run, with one consent, one report and the worst exit status."""

import json
import math
import shlex
import signal
from pathlib import Path

import pytest
from support import faults, index, order, wait_until
from support.terminal import Terminal

ALL = ("-f", "stack.json", "--all")
GSI = {
    "GlobalSecondaryIndexes": [
        {
            "IndexName": "by-customer",
            "KeySchema": [{"AttributeName": "customer", "KeyType": "HASH"}],
            "Projection": {"ProjectionType": "ALL"},
        }
    ]
}
LSI = {
    "LocalSecondaryIndexes": [
        {
            "IndexName": "by-time",
            "KeySchema": [
                {"AttributeName": "pk", "KeyType": "HASH"},
                {"AttributeName": "created", "KeyType": "RANGE"},
            ],
            "Projection": {"ProjectionType": "ALL"},
        }
    ]
}


def resource(name, indexes, **more):
    types = {"pk": "S", "sk": "N", "customer": "S", "created": "N"}
    properties = {
        **({"TableName": name} if name else {}),
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [{"AttributeName": n, "AttributeType": t} for n, t in types.items()],
        "KeySchema": [
            {"AttributeName": "pk", "KeyType": "HASH"},
            {"AttributeName": "sk", "KeyType": "RANGE"},
        ],
        **indexes,
    }
    return {"Type": "AWS::DynamoDB::Table", "Properties": properties, **more}


def write_stack(tool, resources, **sections):
    return tool.write("stack.json", json.dumps({**sections, "Resources": resources}))


def make_stack(db, tool, items=5, **tables):
    for name in tables:
        db.create(name, items)
    return write_stack(tool, {name.title(): resource(name, indexes) for name, indexes in tables.items()})


def outcomes(report):
    return {t["resource"]: t.get("error", {}).get("code", t["state"]) for t in report["tables"]}


def test_indexes_are_built_side_by_side_and_a_rerun_does_nothing(db, tool, proxy):
    make_stack(db, tool, orders=GSI, users=GSI, carts=GSI, plain={})
    report = tool.run("plan", *ALL, "--check", "--json", code=5).json
    assert list(outcomes(report).values()) == ["changes_pending"] * 3 + ["up_to_date"]
    assert report["next"] == "add-gsi apply --file stack.json --all" and not proxy.mutations()

    proxy.indexes.backfill_seconds = math.inf
    run = tool.start("apply", *ALL, "--json", "--log", "log")
    wait_until(lambda: proxy.count("UpdateTable") == 3, "three builds at once")
    proxy.indexes.backfill_seconds = 0
    report = run.wait().json
    assert list(outcomes(report).values()) == ["done"] * 3 + ["up_to_date"] and report["state"] == "done"
    assert [table["indexes"][0]["indexed"] for table in report["tables"][:3]] == [5] * 3
    assert "users: index by-customer is ACTIVE" in run.err
    assert {line.get("table") for line in run.log if line["event"] == "note"} == {"orders", "users", "carts"}

    assert tool.run("apply", *ALL, "--json").json["state"] == "up_to_date"
    tool.run("plan", *ALL, "--check", "--exact")
    assert proxy.count("UpdateTable") == 3


def test_no_more_than_25_tables_change_at_once(db, tool, proxy):
    make_stack(db, tool, items=1, **{f"table{n}": GSI for n in range(27)})
    proxy.indexes.backfill_seconds = math.inf
    run = tool.start("apply", *ALL, "--check-items", "none", "--verify", "none", "--json")
    wait_until(lambda: proxy.count("UpdateTable") >= 25, "25 builds")
    run.signal(signal.SIGINT)
    report = run.wait(130).json
    assert proxy.count("UpdateTable") == 25 and set(outcomes(report).values()) == {"cancelled"}
    assert [table.get("begun") for table in report["tables"]] == [None] * 25 + [False] * 2
    proxy.indexes.backfill_seconds = 0
    tool.run(*shlex.split(report["next"])[1:])
    tool.run("plan", *ALL, "--check")


def test_one_table_at_a_time_is_copied_unless_they_are_small(db, tool, proxy):
    make_stack(db, tool, orders=LSI, users=LSI, carts=GSI)
    tool.run("apply", *ALL, "--offline", "--yes", "--check-items", "none")
    db.assert_same("orders", "orders_v2")
    db.assert_same("users", "users_v2")
    changes = [call.table for call in proxy.mutations() if call.table != "add-gsi-state"]
    assert changes[0] == "carts" and changes[1:] == sorted(changes[1:])


def test_small_tables_are_rebuilt_together_with_state_in_one_file(db, tool, proxy):
    make_stack(db, tool, orders=LSI, users=LSI)
    proxy.on("CreateTable", hold := faults.Hold())
    run = tool.start("apply", *ALL, "--yes", "--state", "state.json", "--json")
    wait_until(lambda: len(hold.calls) == 2, "both targets at once")
    hold.release()
    report = run.wait().json
    assert report["state"] == "in_sync" and report["deadline"]
    for table in report["tables"]:
        db.assert_same(table["table"], table["target"])
        assert tool.run(*shlex.split(table["next"])[1:], "--yes", "--json").json["table"] == table["table"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_one_question_after_all_the_plans(db, tool, proxy, answer):
    make_stack(db, tool, orders=LSI, users=LSI, carts=GSI)
    terminal = Terminal(tool, "apply", *ALL, "--offline", "--quiet", columns=200)
    terminal.expect("[y/N]")
    assert all(f"Plan for {name}" in terminal.screen for name in ("orders", "users", "carts"))
    assert not proxy.mutations()
    terminal.type(answer + "\n")
    assert terminal.wait(0 if answer == "y" else 4).count("[y/N]") == 1
    assert ("users_v2" in db.tables()) == bool(proxy.mutations()) == (answer == "y")


def test_without_consent_not_even_a_gsi_is_added(db, tool, proxy):
    make_stack(db, tool, orders=LSI, carts=GSI)
    report = tool.run("apply", *ALL, "--json", code=4).json
    assert report["error"]["code"] == "needs_consent" and report["next"].endswith("--all --yes")
    assert not proxy.mutations()


def test_consent_covers_only_what_was_shown(db, tool):
    make_stack(db, tool, orders=LSI, users=LSI, carts={})
    terminal = Terminal(tool, "apply", *ALL, "--offline", columns=200)
    terminal.expect("[y/N]")
    db.drop("users")
    db.create("users", 1, gsis=[index("by-status", "status:S")])
    write_stack(tool, {"Carts": resource("carts", LSI)})
    terminal.type("y\n")
    terminal.wait(4)
    assert [name for name in db.tables() if name.endswith("_v2")] == ["orders_v2"]


def test_a_fallback_to_a_rebuild_was_not_shown(dynalite):
    make_stack(dynalite.db, dynalite.tool, orders=GSI)
    report = dynalite.tool.run("apply", *ALL, "--json", code=4).json
    assert outcomes(report) == {"Orders": "needs_consent"} and dynalite.db.tables() == ["orders"]


def test_a_failure_stops_no_other_table_and_the_worst_is_the_exit(db, tool):
    db.create("orders", 5)
    db.create("unfit", [order(1, customer={"N": "1"}), order(2)])
    db.create("twice", 1)
    tables = {
        "Unfit": "unfit",
        "Nameless": None,
        "A": "twice",
        "B": "twice",
        "Absent": "absent",
        "Orders": "orders",
    }
    write_stack(tool, {id_: resource(name, GSI) for id_, name in tables.items()})
    expected = {
        "Unfit": "refused",
        "Nameless": "file",
        "A": "file",
        "B": "file",
        "Absent": "service",
        "Orders": "done",
    }
    report = tool.run("apply", *ALL, "--json", code=1).json
    assert outcomes(report) == expected and report["error"]["message"].startswith("absent: ")
    assert list(db.indexes("orders")) == ["by-customer"] and not db.indexes("twice")

    run = tool.run("plan", *ALL, "--check", "--out", "plan.json", code=2)
    assert "Rename A or B" in run.out and "absent does not exist" in run.out
    assert not (tool.home / "plan.json").exists()


def test_a_rebuild_does_not_take_another_table_of_the_file(db, tool, proxy):
    db.create("orders", 5)
    db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    write_stack(tool, {"Old": resource("orders", LSI), "New": resource("orders_v2", LSI)})
    assert "another table of the file" in tool.run("apply", *ALL, "--yes", code=4).err
    assert not proxy.mutations()


def test_a_time_limit_stops_every_table_and_the_same_command_continues(db, tool, proxy):
    make_stack(db, tool, orders=GSI, users=GSI)
    proxy.indexes.backfill_seconds = math.inf
    report = tool.run("apply", *ALL, "--time-limit", "6s", "--json", code=75).json
    assert set(outcomes(report).values()) == {"time_limit"} and report["state"] == "building"
    assert report["tables"][1]["next"].startswith("add-gsi apply users") and "--all" in report["next"]
    proxy.indexes.backfill_seconds = 0
    tool.run(*shlex.split(report["next"])[1:])
    assert proxy.count("UpdateTable") == 2


def test_a_time_limit_that_cannot_hold_the_plans_says_so(db, tool, proxy):
    make_stack(db, tool, orders=GSI, users=GSI)
    proxy.on("DescribeTable", hold := faults.Hold(), table="users")
    assert "too short to plan every table" in tool.run("apply", *ALL, "--time-limit", "3s", code=1).err
    hold.discard()


def test_standard_input_parameters_and_conditions(db, tool):
    db.create("prod-orders", 2)
    db.create("users", 2)
    template = write_stack(
        tool,
        {
            "Orders": resource({"Fn::Sub": "${Stage}-orders"}, GSI),
            "Users": resource("users", GSI),
            "Scratch": resource("scratch", GSI, Condition="IsDev"),
        },
        Parameters={"Stage": {"Type": "String", "Default": "dev"}},
        Conditions={"IsDev": {"Fn::Equals": [{"Ref": "Stage"}, "dev"]}},
    ).read_text()
    report = tool.run("apply", "-f", "-", "--all", "--param", "Stage=prod", "--json", input=template).json
    assert outcomes(report) == {"Orders": "done", "Users": "done"}
    assert [(f["code"], "Scratch" in f["message"]) for f in report["findings"]] == [("left_out", True)]
    assert "--param Stage" in tool.run("plan", *ALL, "--param", "Stag=prod", code=2).err


def test_a_saved_plan_holds_the_whole_stack(db, tool):
    stack = make_stack(db, tool, orders=GSI, users=GSI, carts=GSI, plain={})
    page = tool.run("plan", *ALL, "--out", "plan.json", "--format", "markdown").out
    assert (
        page.startswith("## All tables") and "## Plan for users" in page and "apply --plan plan.json" in page
    )
    stack.unlink()
    assert tool.run("apply", "users", "--plan", "plan.json", "--json").json["state"] == "done"
    tool.run("apply", "carts", "--gsi", "by-hand=status:S")
    report = tool.run("apply", "--plan", "plan.json", "--json", code=4).json
    assert outcomes(report) == {
        "Orders": "done",
        "Users": "up_to_date",
        "Carts": "refused",
        "Plain": "up_to_date",
    }
    tool.run("apply", "other", "--plan", "plan.json", code=2)
    tool.run("rehearse", "--plan", "plan.json", "--yes", code=2)


def grants(policy):
    def listed(value):
        return value if isinstance(value, list) else [value]

    return {
        (action, arn, json.dumps(statement.get("Condition")))
        for statement in policy["Statement"]
        for action in listed(statement["Action"])
        for arn in listed(statement["Resource"])
    }


def test_one_policy_allows_exactly_what_the_tables_policies_do(db, tool):
    make_stack(db, tool, orders=GSI, users=GSI, carts=LSI)
    whole = json.loads(tool.run("plan", *ALL, "--iam-policy").out)
    parts = [
        json.loads(tool.run("plan", name, "-f", "stack.json", "--iam-policy").out)
        for name in ("orders", "users", "carts")
    ]
    assert grants(whole) == set().union(*map(grants, parts))
    assert len(whole["Statement"]) < sum(len(part["Statement"]) for part in parts)
    db.drop("users")
    assert not tool.run("plan", *ALL, "--iam-policy", code=1).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--all",), "Name the file with -f"),
        (("orders", *ALL), "Leave out orders"),
        ((*ALL, "--resource", "Orders"), "--resource is for one table"),
        ((*ALL, "--drop-gsi", "old"), "--drop-gsi is for one table"),
        ((*ALL, "--target", "other"), "--target is for one table"),
        ((*ALL, "--shard", "0/2"), "--shard is for one table"),
    ],
)
def test_what_makes_no_sense_for_every_table(offline, arguments, cause):
    assert cause in offline.run("apply", *arguments, code=2).err


def test_missing_credentials_are_reported_once(db, tool):
    make_stack(db, tool, orders=GSI, users=GSI)
    run = tool.run("plan", *ALL, "--json", env={"AWS_REGION": None}, code=1)
    assert run.json["error"]["code"] == "credentials" and run.json["tables"][1]["begun"] is False


def test_tables_that_wait_for_a_build_keep_no_connections_of_their_own(db, tool, proxy):
    make_stack(db, tool, items=1, **{f"table{n}": GSI for n in range(12)})
    proxy.on("DescribeTable", faults.describe_as(ItemCount=10**6, TableSizeBytes=10**9))
    proxy.on(
        "Scan", faults.answer({"Items": [order(n) for n in range(128)], "Count": 128, "ScannedCount": 128})
    )
    proxy.indexes.backfill_seconds = math.inf
    run = tool.start("apply", *ALL)
    wait_until(lambda: proxy.count("UpdateTable") == 12, "every build")
    assert len(list(Path(f"/proc/{run.process.pid}/fd").iterdir())) < 200


def test_terraform_and_what_its_plan_said_of_the_file(db, tool):
    table = """resource "aws_dynamodb_table" "NAME" {
      name = "NAME"
      billing_mode = "PAY_PER_REQUEST"
      hash_key = "pk"
      range_key = "sk"
      attribute {
        name = "pk"
        type = "S"
      }
      attribute {
        name = "sk"
        type = "N"
      }
      attribute {
        name = "customer"
        type = "S"
      }
      global_secondary_index {
        name = "by-customer"
        hash_key = "customer"
        projection_type = "ALL"
      }
    }
    """
    db.create("orders", 2)
    db.create("users", 2, gsis=[index("by-hand", "status:S")])
    tool.write("main.tf", table.replace("NAME", "orders") + table.replace("NAME", "users"))
    report = tool.run("apply", "-f", "main.tf", "--all", "--json").json
    assert outcomes(report) == {"aws_dynamodb_table.orders": "done", "aws_dynamodb_table.users": "done"}
    assert "terraform_destroys_index" in [finding["code"] for finding in report["tables"][1]["findings"]]


def test_a_migration_file_of_several_documents_derives_for_each(db, tool):
    db.create("orders", 3)
    db.create("users", 3)
    documents = [
        f"TableName: {name}\nDerive:\n  owner: '{name}#{{customer}}'\n" for name in ("orders", "users")
    ]
    change = ("-f", tool.write("change.yaml", "---\n".join(documents)), "--all")
    tool.run("plan", *change, "--check", code=5)
    tool.run("apply", *change, "--yes")
    assert all(item["owner"]["S"].startswith("users#") for item in db.items("users"))
    tool.run("plan", *change, "--check")


def test_a_whole_stack_moves(db, tool):
    make_stack(db, tool, orders=GSI, users={})
    report = tool.run("apply", *ALL, "--target-region", "eu-west-1", "--offline", "--yes", "--json").json
    assert outcomes(report) == {"Orders": "done", "Users": "done"}
    db.in_region("eu-west-1").assert_holds("users", db.items("users"))


HOOK = ("--hook", 'cat >"report-$ADD_GSI_SOURCE"; echo "$ADD_GSI_STATE" >>"heard-$ADD_GSI_SOURCE"')
# Past the first burst, the rest of the items would take hours.
CRAWL = ("--max-wcu", "0.02")
UNLIMITED = ("--max-wcu", "unlimited")


def heard(tool):
    return {path.name.removeprefix("heard-"): path.read_text().split() for path in tool.home.glob("heard-*")}


def start_crawling(tool, proxy, *options):
    """orders is being copied, and users waits for its turn."""
    run = tool.start("apply", *ALL, "--yes", "--check-items", "none", "--json", *CRAWL, *options)
    wait_until(lambda: proxy.item_writes("orders_v2"), "the copy")
    return run


def test_a_hook_hears_of_each_table_that_changes_and_of_the_whole(db, tool):
    make_stack(db, tool, orders=LSI, users=GSI, plain={})
    tool.run("plan", *ALL, *HOOK)
    tool.run("apply", *ALL, "--dry-run", *HOOK)
    assert not heard(tool)
    report = tool.run("apply", *ALL, "--yes", "--json", *HOOK).json
    assert heard(tool) == {
        "orders": ["creating", "copying", "verifying", "in_sync"],
        "users": ["building", "verifying", "done"],
        "": ["in_sync"],
    }
    assert json.loads((tool.home / "report-").read_text()) == report
    assert "heard" not in json.dumps(report)


def test_a_hook_that_refuses_one_cutover_stops_no_other(db, tool):
    make_stack(db, tool, orders=LSI, users=LSI)
    gate = ("--hook", '[ "$ADD_GSI_SOURCE $ADD_GSI_STATE" != "orders cutting_over" ]')
    report = tool.run("apply", *ALL, "--offline", "--yes", "--json", *gate, code=4).json
    assert outcomes(report) == {"Orders": "refused", "Users": "done"}


@pytest.mark.parametrize("stop", ["signal", "time limit"])
def test_a_stop_in_the_middle_of_a_copy(db, tool, proxy, stop):
    make_stack(db, tool, items=120, orders=LSI, users=LSI, carts=GSI)
    proxy.indexes.backfill_seconds = math.inf
    run = start_crawling(tool, proxy, *HOOK, *(() if stop == "signal" else ("--time-limit", "10s")))
    if stop == "signal":
        run.signal(signal.SIGTERM)
    report = run.wait(143 if stop == "signal" else 75).json
    assert [table.get("begun") for table in report["tables"]] == [None, False, None]
    assert {name: states[-1] for name, states in heard(tool).items()} == dict.fromkeys(
        ["orders", "carts", ""], "stopped"
    )
    proxy.indexes.backfill_seconds = 0
    report = tool.run("apply", *ALL, "--yes", "--verify", "content", "--json").json
    assert outcomes(report) == {"Orders": "in_sync", "Users": "in_sync", "Carts": "done"}
    assert proxy.count("CreateTable", table="orders_v2") == 1
    db.assert_same("orders", "orders_v2")
    db.assert_same("users", "users_v2")


def test_each_table_is_watched_and_steered_by_its_name(db, tool, proxy):
    make_stack(db, tool, items=120, orders=LSI, users=LSI, carts=GSI)
    proxy.indexes.backfill_seconds = math.inf
    run = start_crawling(tool, proxy)

    def at_work():
        return {each["table"] for each in tool.run("status", "--json").json["migrations"] if each["running"]}

    wait_until(lambda: at_work() == {"orders", "carts"})
    assert tool.run("pause", "orders", "--json").json["paused"]
    assert tool.run("abort", "carts", "--yes", "--json").json["state"] == "aborted"
    assert not db.indexes("carts")
    tool.run("pause", "users", code=1)  # it has not begun
    assert tool.run("abort", "orders", "--yes", "--json").json["state"] == "aborted"
    wait_until(lambda: proxy.item_writes("users_v2"), "the next copy")
    tool.run("pace", "users", *UNLIMITED)
    report = run.wait(4).json
    assert outcomes(report) == {"Orders": "refused", "Users": "in_sync", "Carts": "refused"}
    assert "orders_v2" not in db.tables()
    db.assert_same("users", "users_v2")


@pytest.mark.parametrize("builds", [8, 9])
def test_a_rebuild_waits_until_few_other_tables_take_memory(db, tool, proxy, builds):
    make_stack(db, tool, items=1, orders=LSI, **{f"table{n}": GSI for n in range(builds)})
    proxy.indexes.backfill_seconds = math.inf
    run = tool.start("apply", *ALL, "--yes", "--check-items", "none", "--verify", "none", "--json")
    wait_until(lambda: proxy.count("UpdateTable") >= builds, "every build")
    if builds == 8:
        wait_until(lambda: proxy.item_writes("orders_v2"), "the copy")
    run.signal(signal.SIGINT)
    assert run.wait(130).json["tables"][0].get("begun", True) == (builds == 8)
