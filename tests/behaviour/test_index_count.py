"""The count after a build: an index lags and the application writes, and only what persists is reported."""

import shlex
import signal

import pytest
from support import faults, index, key, order
from support.scenes import items_scanned, kill_held, start_and_hold, stop_at_third_page

ADD = ("apply", "orders", "--gsi", "by-customer=customer:S", "--check-items", "none", "--json")


def of_index(call):
    return "IndexName" in call.json


def index_shows(change):
    """A fault for reads of the index: change(items) gives the items to show instead."""

    def edit(page):
        page["Items"] = change(page["Items"])
        page["Count"] = len(page["Items"])

    return faults.edit(edit)


def without(*numbers):
    hidden = [key(number)["pk"] for number in numbers]
    return index_shows(lambda items: [item for item in items if item["pk"] not in hidden])


def looked_up(proxy):
    calls = proxy.select("BatchGetItem", "orders")
    return [key for call in calls for key in call.json["RequestItems"]["orders"]["Keys"]]


def named(report, code):
    (finding,) = (each for each in report["findings"] if each["code"] == code)
    return [each["key"] for each in finding["items"]]


def test_an_index_that_agrees_costs_one_scan_of_each(db, tool, proxy):
    db.create("orders", 50)
    tool.run(*ADD)
    assert sum(call.reply.json["Count"] for call in proxy.select("Scan") if "Select" not in call.json) == 100
    assert not looked_up(proxy) and not proxy.count("Query")


def test_verify_none_reads_nothing(db, tool, proxy):
    db.create("orders", 5)
    assert "not counted" in tool.run(*ADD, "--verify", "none").json["summary"]
    assert not proxy.count("Scan")


def test_a_lagging_index_is_given_time(db, tool, proxy):
    db.create("orders", 50)
    proxy.capacity.page_items = 3
    proxy.on("Scan", without(3, 48), when=of_index)
    lag = proxy.on("Query", without(3, 48), times=4)
    (counted,) = tool.run(*ADD).json["indexes"]
    assert (counted["eligible"], counted["indexed"]) == (50, 48)
    assert proxy.count("Query") > lag.fired == 4


def test_writes_between_the_scans_are_no_difference(db, tool, proxy):
    def write(call):
        db.put("orders", order(100), order(1, customer=None), order(2, customer={"S": "other"}))
        db.delete("orders", key(3))

    db.create("orders", 20)
    hold = faults.Hold()
    proxy.on("Scan", hold, when=of_index)
    proxy.on("Scan", without(2), when=of_index)  # it moved behind the scan's position
    run = tool.start(*ADD)
    write(hold.wait(run))
    hold.release()
    assert run.wait().json["state"] == "done"
    assert len(looked_up(proxy)) == 4 and not proxy.count("Query")


def test_what_persists_is_named_even_if_the_counts_agree(db, tool, proxy):
    odd = 'a "quoted" \u0000 #k0 :k0'
    db.create(
        "orders", [*map(order, range(20)), order(20, customer={"S": odd})], gsis=[index("old", "status:S")]
    )
    ghost = order(999)
    swap = index_shows(lambda items: [ghost if item["pk"] == key(20)["pk"] else item for item in items])
    proxy.on("Scan", swap, when=of_index)
    proxy.on("Query", index_shows(lambda items: [ghost]))
    report = tool.run(*ADD, "--drop-gsi", "old", "--yes", code=3).json
    assert report["state"] == "different" and report["indexes"][0]["indexed"] == 21
    assert named(report, "missing_from_index") == [key(20)]
    assert named(report, "extra_in_index") == [key(999)]
    assert "old" in db.indexes("orders")


def test_a_table_too_large_for_memory_is_read_once(db, tool, proxy):
    """The pages are made up: long keys fill the memory for entries with few items."""

    def long_order(number):
        return order(number, pk={"S": f"{number:02000}"}, customer={"S": f"{number:02000}"})

    def page(call, forward):
        numbers = range(call.json.get("Segment", 0), 3000, call.json.get("TotalSegments", 1))
        start = int(call.json.get("ExclusiveStartKey", {"sk": {"N": -1}})["sk"]["N"])
        numbers = [n for n in numbers if n > start and not (n == 7 and of_index(call))][: call.json["Limit"]]
        items = [long_order(number) for number in numbers]
        cursor = {"LastEvaluatedKey": {name: items[-1][name] for name in ("pk", "sk")}} if items else {}
        return faults.answer({"Items": items, "Count": len(items), **cursor})(call, forward)

    db.create("orders")
    proxy.on("Scan", page)
    run = tool.run(*ADD)
    assert "reading again" not in run.err
    assert (run.json["indexes"][0]["eligible"], run.json["indexes"][0]["indexed"]) == (3000, 2999)
    assert [each["sk"] for each in looked_up(proxy)] == [{"N": "7"}]


@pytest.mark.parametrize("value", [{"S": ""}, {"N": "7"}], ids=["empty", "wrong type"])
@pytest.mark.parametrize(("flags", "code"), [((), 3), (("--allow-invalid",), 0)])
def test_invalid_items_are_named(db, tool, value, flags, code):
    db.create("orders", [*map(order, range(9)), order(9, customer=value)])
    report = tool.run(*ADD, *flags, code=code).json
    assert (report["indexes"][0]["eligible"], report["indexes"][0]["invalid"]) == (9, 1)
    assert named(report, "left_out_of_index") == [key(9)]


def run_next(tool, report):
    return tool.run(*shlex.split(report["next"])[1:], "--json").json


def test_the_next_command_finishes_a_stopped_count(db, tool, proxy):
    db.create("orders", 10)
    hold = faults.Hold()
    proxy.on("Scan", hold)
    run = tool.start(*ADD)
    hold.wait(run)
    run.signal(signal.SIGINT)
    report = run.wait(130).json
    hold.release()
    assert report["state"] == "unverified" and "--verify content" in report["error"]["message"]
    tool.new_machine()
    assert run_next(tool, report)["indexes"][0]["indexed"] == 10


def test_the_next_command_counts_after_no_wait_and_after_exit_3(db, tool):
    db.create("orders", [order(0), order(1, customer={"N": "7"})])
    report = tool.run(*ADD, "--no-wait").json
    report = tool.run(*shlex.split(report["next"])[1:], "--json", code=3).json
    db.put("orders", order(1))
    report = run_next(tool, report)
    assert (report["state"], report["indexes"][0]["indexed"], report.get("next")) == ("done", 2, None)


def test_no_wait_does_not_spare_the_count_before_a_drop(db, tool):
    db.create("orders", [order(0), order(1, customer={"N": "7"})], gsis=[index("old", "status:S")])
    report = tool.run(*ADD, "--drop-gsi", "old", "--no-wait", "--yes", code=3).json
    assert "old" in db.indexes("orders") and "--verify content" in report["next"]


@pytest.mark.parametrize("flags", [("--drop-gsi", "old"), ("--verify", "content")])
def test_the_plan_shows_the_count_of_a_built_index(db, tool, proxy, flags):
    db.create("orders", 10, gsis=[index("old", "status:S"), index("by-customer", "customer:S")])
    plan = ("plan", *ADD[1:], *flags)
    proxy.on("DescribeTable", faults.describe_as(ItemCount=1000, TableSizeBytes=4096000), table="orders")
    report = tool.run(*plan).json
    assert report["steps"][0]["action"] == "count" and report["estimate"]["read_units"] >= 1500
    policy = tool.run(*plan, "--iam-policy").json["iam_policy"]
    assert any(
        "dynamodb:Scan" in each["Action"] and "/index/" in each["Resource"] for each in policy["Statement"]
    )


def test_a_lagging_item_costs_a_few_entries_however_many_share_its_key(new_world):
    for world in (new_world(), new_world("dynalite")):
        items = [order(number, customer={"S": "one"}) for number in range(200)]
        world.db.create("orders", items, gsis=[index("by-customer", "customer:S")])
        world.proxy.on("Scan", without(*range(0, 200, 25), 199), when=of_index)
        assert world.tool.run(*ADD, "--verify", "content").json["indexes"][0]["indexed"] == 191
        assert 9 <= sum(call.reply.json["Count"] for call in world.proxy.select("Query")) <= 9 * 18


def test_an_item_is_missing_only_if_its_neighbours_meet(db, tool, proxy):
    items = [order(number, customer={"S": "one"}) for number in range(60)]
    db.create("orders", items)
    proxy.on(("Scan", "Query"), without(30), when=of_index)
    report = tool.run(*ADD, "--time-limit", "20s", code=3).json
    assert named(report, "missing_from_index") == [key(30)]
    assert all("Limit" in call.json for call in proxy.select("Query"))


@pytest.mark.parametrize("stopped_in", ["table", "index"])
@pytest.mark.parametrize("minutes", [0, 20])
def test_a_count_goes_on_in_the_next_run_unless_it_is_stale(db, tool, proxy, stopped_in, minutes):
    command = (*ADD, "--verify", "content", "--state", "dynamodb:jobs")
    db.create("orders", 40)
    proxy.capacity.page_items = 10
    stop_at_third_page(tool, proxy, command, when=lambda call: of_index(call) == (stopped_in == "index"))
    proxy.clock.advance(minutes * 60)
    counted = tool.run(*command, "--time-limit", "5m").json["indexes"][0]
    assert (counted["eligible"], counted["indexed"]) == (40, 40)
    assert items_scanned(proxy) == (80 if minutes else 60 if stopped_in == "table" else 20)
    assert not db.records("jobs")


@pytest.mark.parametrize("state", [(), ("--state", "dynamodb:jobs")], ids=["file", "table"])
def test_a_count_that_failed_is_made_again_until_it_passes(db, tool, proxy, state):
    db.create("orders", [order(1), order(7, customer={"N": "1"})])
    for _ in range(2):
        assert "order#00007" in tool.run(*ADD, *state, code=3).out
    db.put("orders", order(7))
    assert tool.run(*ADD, *state).json["indexes"][0]["indexed"] == 2
    proxy.calls.clear()
    assert tool.run(*ADD, *state).json["state"] == "up_to_date" and not proxy.count("Scan")


def test_so_is_one_that_a_kill_prevented(aws, db, tool):
    db.create("orders", [order(1), order(7, customer={"N": "1"})])
    kill_held(aws, *start_and_hold(aws, ADD, "UpdateTable", nth=1, applied=True))
    tool.run(*ADD, code=3)


def test_and_one_that_no_wait_left_out(db, tool):
    db.create("orders", [order(1), order(7, customer={"N": "1"})])
    for _ in range(2):
        tool.run(*ADD, "--no-wait")
    tool.run(*ADD, code=3)


def test_a_count_needs_no_folder_for_state(db, tool):
    db.create("orders", 3)
    (tool.home / "taken").write_text("")
    tool.env["XDG_STATE_HOME"] = str(tool.home / "taken")
    assert [tool.run(*ADD).json["state"] for _ in range(2)] == ["done", "up_to_date"]
