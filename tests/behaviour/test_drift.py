"""plan --check: exit 5 for every difference in keys or indexes, whether or not apply could mend it."""

import pytest
from support import faults, index

LIVE = index("by-customer", "customer:S,created:N")


def check(tool, *options, code=5):
    report = tool.run("plan", *options, "--check", "--json", code=code).json
    return report, [finding["code"] for finding in report.get("findings", [])]


def write_schema(tool):
    (tool.home / "orders.json").write_text(tool.run("schema", "orders").out)
    return ("-f", str(tool.home / "orders.json"))


@pytest.mark.parametrize(
    ("options", "finding", "state"),
    [
        (("--gsi", "by-status=status:S"), "index_absent", "planned"),
        (("--gsi", "by-nothing=nothing:S"), "index_absent", "different"),
        (("--gsi", "by-customer=customer:S"), "index_differs", "different"),
        (("--gsi", "by-customer=customer:S,created:S"), "index_differs", "different"),
        (
            ("--gsi", "by-customer=customer,created", "--project", "by-customer=keys-only"),
            "index_differs",
            "different",
        ),
        (("--lsi", "by-customer=created:N"), "index_differs", "different"),
        (("--key", "pk:S,sk:S"), "key_differs", "different"),
        (("--key", "sk:N,pk:S"), "key_differs", "planned"),
        (("--drop-gsi", "by-customer"), "index_not_dropped", "planned"),
    ],
)
def test_every_difference_exits_5(db, tool, proxy, options, finding, state):
    db.create("orders", 5, gsis=[LIVE])
    saved = tool.home / "plan.json"
    report, codes = check(tool, "orders", *options, "--out", str(saved))
    assert (report["error"]["code"], report["state"]) == ("changes_pending", state) and finding in codes
    assert saved.exists() == (state == "planned") and not proxy.mutations()


def test_a_missing_table_is_drift_only_to_a_check(tool):
    report, codes = check(tool, "orders", "--gsi", "by-status=status:S")
    assert (codes, report["state"]) == (["table_absent"], "different")
    tool.run("plan", "orders", "--gsi", "by-status=status:S", code=1)


def test_a_table_that_cannot_be_described_is_not_drift(db, tool, proxy):
    db.create("orders", 1)
    proxy.on("DescribeTable", faults.denied)
    check(tool, "orders", "--gsi", "by-status=status:S", code=1)


def test_a_difference_needs_no_right_to_read_items(db, tool, proxy):
    db.create("orders", 1)
    proxy.on("Scan", faults.denied)
    report, _ = check(tool, "orders", "--gsi", "by-status=status:S")
    assert "Scan" in report["error"]["message"]


def test_an_index_that_the_file_lacks(db, tool):
    db.create("orders", 5, gsis=[LIVE])
    file = write_schema(tool)
    assert check(tool, *file, "--exact", code=0)[1] == []
    tool.run("apply", "orders", "--gsi", "by-hand=status:S")
    assert check(tool, *file, code=0)[1] == ["extra_index"]
    assert "by-hand" in tool.run("plan", *file).out
    report, codes = check(tool, *file, "--exact")
    assert (codes, report["state"]) == (["extra_index"], "different") and "by-hand" in report["error"][
        "message"
    ]
    assert "--exact needs --check" in tool.run("plan", *file, "--exact", code=2).err


def test_the_old_table_of_a_rebuild_still_differs(db, tool):
    db.create("orders", 5)
    change = ("--lsi", "by-time=created:N")
    tool.run("apply", "orders", *change, "--offline", "--yes")
    assert "orders_v2" in check(tool, "orders", *change)[0]["error"]["message"]
    check(tool, "orders_v2", *change, code=0)


@pytest.mark.parametrize("more", [(), ("--drop-gsi", "by-customer")], ids=["one", "two"])
def test_each_difference_is_said_once(db, tool, more):
    db.create("orders", 5, gsis=[LIVE])
    run = tool.run("plan", "orders", "--gsi", "by-status=status:S", *more, "--check", code=5)
    assert run.text.count("lacks the index by-status") == run.out.count("lacks the index by-status") == 1
