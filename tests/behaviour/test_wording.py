"""What a newcomer reads: each fact once, in the operator's words, and no advice that does harm."""

import collections
import itertools
import math
import re
import signal
import subprocess

import pytest
from support import ROOT, faults, key, order, wait_until
from support.scenes import CUTOVER, LIVE, REVERT, edited, rebuild_until_in_sync, statuses
from support.terminal import COLOUR, Terminal

LSI = ("orders", "--lsi", "by-time=created:N")
GSI = ("orders", "--gsi", "by-customer=customer:S")
INVALID = "the key of the index by-customer is invalid"


def on_a_terminal(tool, *arguments, code=0):
    screen = Terminal(tool, *arguments, columns=400, stdin=subprocess.DEVNULL).wait(code)
    return re.sub(r".*\r\x1b\[K", "", COLOUR.sub("", screen))


def in_one_file(tool, *arguments, code=0):
    return tool.run(*arguments, code=code, stderr=subprocess.STDOUT).out


def in_two_pipes(tool, *arguments, code=0):
    """As a pipeline's runner takes them, to put both in its log."""
    run = tool.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out, err = run.process.communicate()
    run.wait(code)
    return (out + err).decode()


@pytest.fixture(params=[on_a_terminal, in_one_file, in_two_pipes])
def read(request, tool):
    return lambda *arguments, **options: request.param(tool, *arguments, **options)


def repeated_lines(text):
    counts = collections.Counter(line.strip() for line in text.splitlines() if line.startswith("  "))
    return [line for line, count in counts.items() if count > 1]


def phases(run):
    return re.findall(r"^(.*) \.\.\.$", run.err, re.MULTILINE)


def await_line(terminal, pattern):
    def find():
        return re.search(pattern, COLOUR.sub("", terminal.screen))

    wait_until(lambda: find() or not terminal.run.running, pattern)
    assert find(), terminal.screen
    return find()


@pytest.mark.parametrize("change", [GSI, LSI, (*LSI, "--offline")], ids=["in place", "live", "offline"])
def test_apply_does_not_repeat_its_plan(fenced, db, read, change):
    db.create("orders", 10, Tags=[{"Key": "team", "Value": "shop"}])
    text = read("apply", *change, "--yes")
    assert not repeated_lines(text)
    assert text.count("Items checked") == 1
    assert text.count("limited to 10 GB") == text.count("1 tag") == (change != GSI)
    assert ("carried      billing mode, tags" in text) == ("--offline" in change)


@pytest.mark.parametrize("command", ["plan", "apply"])
def test_a_refusal_is_worded_once_beside_its_keys(db, read, command):
    db.create("orders", [order(1), order(2, customer={"N": "1"})])
    text = read(command, *GSI, code=4)
    assert text.count(INVALID) == text.count('pk="order#00002"') == 1
    assert text.lower().count("refused") <= 1 and "Nothing has been changed" in text


@pytest.mark.parametrize("options", [(), ("--format", "markdown")])
def test_a_saved_plan_holds_its_refusal(db, tool, options):
    db.create("orders", [order(1), order(2, customer={"N": "1"})])
    run = tool.run("plan", *GSI, *options, code=4)
    assert run.out.count("is invalid in 1 of the 2 items") == run.err.count(INVALID) == 1


def test_a_difference_is_stated_once(db, tool, read):
    db.create("orders", 3)
    db.create("twin", 2)
    text = read("verify", "orders", "twin", code=3)
    assert text.count("1 missing") == 1 and "does not match" not in text
    assert "Totals" not in read("verify", "twin", "orders", code=3), "the extra item explains them"
    assert "To make twin match, add --repair" in text
    saved = tool.run("verify", "orders", "twin", code=3).out
    assert "1 missing" in saved and "twin does not match orders" in saved


def test_a_foreign_write_is_told_by_its_keys_and_the_error(aws, db, tool):
    rebuild_until_in_sync(aws, 5)
    db.put("orders_v2", order(77))
    text = in_one_file(tool, "sync", "orders", code=4)
    assert text.lower().count("someone else has written to orders_v2") == text.count("order#00077") == 1


def test_a_refusal_by_the_rebuilds_stage_tells_that_stage_once(fenced, tool):
    rebuild_until_in_sync(fenced, 5)
    assert "is a copy of" not in in_one_file(tool, "apply", "orders", "--lsi", "other=created:N", code=4)
    tool.run(*CUTOVER)
    assert len(in_one_file(tool, "abort", "orders", "--yes", code=4).splitlines()) == 1


def test_a_busy_table_is_refused_with_one_piece_of_advice(fenced, db, tool, proxy):
    rebuild_until_in_sync(fenced, 5)
    numbers = itertools.count(100)
    proxy.on("GetRecords", faults.before(lambda call: db.put("orders", edited(next(numbers)))))
    text = in_one_file(tool, "cutover", "orders", "--yes", code=4)
    assert "still being written to" in text and "Keep it current" not in text
    assert "add-gsi sync orders --follow" in text and "add-gsi cutover" not in text


def test_a_list_of_keys_keeps_one_order_of_attributes(db, tool, proxy):
    db.create("orders", [order(n, customer={"N": "1"}) for n in range(6)])

    def reverse_every_other(page):
        page["Items"][::2] = [dict(reversed(item.items())) for item in page["Items"][::2]]

    proxy.on("Scan", faults.edit(reverse_every_other), table="orders")
    firsts = re.findall(r"^ +(pk|sk)=", tool.run("plan", *GSI, code=4).out, re.MULTILINE)
    assert len(firsts) == 6 and len(set(firsts)) == 1


def test_a_pause_gives_its_deadline_once(fenced, tool):
    rebuild_until_in_sync(fenced, 5)
    assert len(re.findall(r"\d\dT\d\d:", in_one_file(tool, "pause", "orders"))) == 1


def test_no_usage_error_doubles_its_prefix(offline):
    options = re.findall(r"^  (?:-\w, )?(--[\w-]+) \S", offline.run("apply", "--help").out, re.MULTILINE)
    assert {"--derive", "--where"} < set(options)
    for option in options:
        run = offline.run("apply", *GSI, option, "={", "--time-limit", "1s", code=None)
        assert not re.search(rf"(add-gsi: |{option} \S+: ){{3}}", run.err), run


def test_an_error_in_the_targets_options_is_not_laid_to_the_sources(offline):
    run = offline.run("copy", "orders", "twin", "--target-endpoint-url", "nowhere", code=2)
    assert run.err.startswith("add-gsi: for the target: ")


def test_a_switch_names_each_of_its_phases_once(fenced, db, tool):
    db.create("orders", 10)
    assert phases(tool.run(*LIVE)) == [
        *("check items", "create target", "copy", "check target", "catch up", "verify"),
    ]
    assert phases(tool.run(*CUTOVER, "--switch", "true")) == [
        *("check target", "carry settings", "catch up", "set fences", "wait for fence"),
        *("copy last writes", "final check", "open target", "run --switch", "hand over"),
    ]
    assert not tool.run("schema", "orders", "--json").err


def test_the_manual_explains_every_phase_of_a_migration():
    sources = [*(ROOT / "src/rebuild").glob("*.c"), *(ROOT / "src/engine").glob("*.c")]
    flows = re.findall(r"struct gsi_phase \w+\[\] = \{.*?\};", text_of(sources), re.DOTALL)
    names = set(re.findall(r'\{"([^"]+)",', "".join(flows)))
    manual = text_of((ROOT / "docs").rglob("*.md"))
    assert "wait for fence" in names and not [name for name in names if f"`{name}`" not in manual]


def text_of(paths):
    return "".join(path.read_text() for path in paths)


def test_each_tables_units_are_shown_apart(db, tool, proxy):
    db.create("orders", 200)
    db.create("twin", 200)
    proxy.capacity.page_items = 2
    proxy.on("Scan", hold := faults.Hold(), nth=150, times=math.inf)  # so that it lasts until it is logged
    terminal = Terminal(tool, "verify", "orders", "twin", "--max-rcu", "20", "--log", "run.log", columns=200)
    await_line(terminal, r"items.*  source \S+ RCU  target \S+ RCU")
    wait_until(lambda: "target_read_units" in (tool.home / "run.log").read_text(), "progress in the log")
    terminal.run.signal(signal.SIGTERM)
    terminal.wait(143)
    hold.discard()
    progress = [line["progress"] for line in terminal.run.log if line["event"] == "progress"][-1]
    both = progress["source_read_units_per_s"] + progress["target_read_units_per_s"]
    assert progress["read_units_per_s"] == pytest.approx(both, abs=0.2)


def test_the_result_gives_each_tables_units(db, tool):
    db.create("orders", 30)
    db.create("twin")
    usage = tool.run("copy", "orders", "twin", "--json").json["usage"]
    assert (
        usage["source"]["write_units"] == 0 and usage["target"]["write_units"] == usage["write_units"] >= 30
    )
    used = r"Used +source: \d+ read units?; target: \d+ read unit"
    assert re.search(used, tool.run("verify", "orders", "twin").out)


def test_a_second_pass_says_so_and_goes_on_counting(db, tool, proxy, dynalite):
    """The tables hash differently, so the shares tell only that they differ, and not where."""
    db.create("orders", 800)
    dynalite.db.create("twin", [edited(0), *map(order, range(1, 800))])
    verify = ("verify", "orders", "twin", "--target-endpoint-url", dynalite.proxy.url)
    verify += ("--state", "dynamodb:jobs", "--max-rcu", "unlimited")
    for share in ("0/2", "1/2"):
        tool.run(*verify, "--shard", share)
    proxy.on("Scan", hold := faults.Hold(), when=lambda call: "Select" not in call.json)
    terminal = Terminal(tool, *verify, columns=200)
    assert int(await_line(terminal, r"verify, pass 2  \S+ of \S+ items \((\d+)%\)")[1]) >= 50
    hold.release()
    terminal.wait(3)


def test_nothing_is_carried_before_it_is_set(fenced, db, tool):
    db.create("orders", 5, DeletionProtectionEnabled=True)
    assert not re.search(r"^ +carried", tool.run("plan", *LSI).out, re.MULTILINE)
    for command in (("plan", *LSI, "--json"), LIVE):
        found = statuses(tool.run(*command).json)
        assert found["deletion protection"] == "to_carry" and "carried" not in found.values()
    found = statuses(tool.run(*CUTOVER).json)
    assert found["deletion protection"] == "carried" and "to_carry" not in found.values()


def test_totals_that_differ_with_nothing_missing_are_explained(db, tool, proxy):
    db.create("orders", 10)
    db.create("twin", 10)
    assert "Totals" not in tool.run("verify", "orders", "twin").out
    db.put("orders", order(10))
    proxy.on("BatchGetItem", faults.before(lambda call: db.delete("orders", key(10))))
    result = tool.run("verify", "orders", "twin").out
    assert "11 items in the source, 10 in the target" in result and "0 missing" in result
    assert "are 1 apart, because items were added, deleted or expired" in result


def test_a_copy_explains_the_targets_extra_items(db, tool):
    db.create("orders", 2)
    db.create("twin", 3)
    result = tool.run("copy", "orders", "twin").out
    assert "1 extra" in result and "a copy deletes nothing" in result and "Totals" not in result


def test_verify_advises_by_which_table_is_in_service(fenced, db, tool):
    def advice(source, target):
        return tool.run("verify", source, target, code=3).err

    def check_retired(old, new):
        forward, backward = advice(old, new), advice(new, old)
        assert f"{old} was retired" in forward and "Do not repair" in forward and "--repair" not in forward
        assert f"{old} was retired" in backward and "use revert" in backward and "--repair" not in backward

    rebuild_until_in_sync(fenced, 5)
    db.put("orders", order(100))
    assert "Run sync" in advice("orders", "orders_v2")
    backward = advice("orders_v2", "orders")
    assert "orders is still in service" in backward and "--repair" not in backward
    tool.run(*CUTOVER)
    db.put("orders_v2", order(101))
    check_retired("orders", "orders_v2")
    tool.run(*REVERT)
    tool.run("cutover", "orders_v2", "--yes")
    db.put("orders", order(102))
    check_retired("orders_v2", "orders")


def test_verify_does_not_guess_the_direction_without_the_state(db, tool, proxy):
    db.create("orders", 3)
    db.create("twin", 2)
    proxy.on("GetItem", faults.error("AccessDeniedException"), table="add-gsi-state")
    assert "make sure that orders is the one to believe" in tool.run("verify", "orders", "twin", code=3).err
