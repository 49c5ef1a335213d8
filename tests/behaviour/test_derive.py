"""--derive in place, beside an application. Races run on dynalite, whose conditional writes are atomic."""

import signal

import pytest
from support import faults, index, key, order, wait_until
from support.scenes import AS_AWS, kill_held, start_and_hold
from support.writer import Writer

DERIVE = ("apply", "orders", "--derive", "owner=C#{customer}", "--yes", "--json")
BATCH = "BatchExecuteStatement"
UPDATES = ("UpdateItem", BATCH)


def owned(item):
    return {**item, "owner": {"S": "C#" + item["customer"]["S"]}}


def named(report, code):
    (finding,) = (each for each in report["findings"] if each["code"] == code)
    return sorted(int(item["key"]["sk"]["N"]) for item in finding["items"])


def updates(number):
    return lambda call: any(key(number).items() <= each.items() for each in call.updated)


@pytest.fixture(params=["batches", "one at a time"])
def either_way(request, dynalite):
    """dynalite, with AWS's trust in statements or without statements."""
    if request.param == "batches":
        dynalite.tool.env["ADD_GSI_SERVICE"] = "aws"
    else:
        dynalite.proxy.on(BATCH, faults.unknown_operation)
    return dynalite


def update_requests(world):
    return world.proxy.count("UpdateItem", "orders"), world.proxy.count(BATCH)


def test_it_fills_what_is_due_and_then_adds_the_index(db, tool, proxy):
    db.create("orders", [*map(order, range(20)), order(20, customer=None)])
    command = (*DERIVE, "--gsi", "by-owner=owner")
    assert tool.run(*command).json["derive"] == {"scanned": 21, "written": 20, "missing": 0, "different": 0}
    db.assert_holds("orders", [*(owned(order(n)) for n in range(20)), order(20, customer=None)])
    *writes, last = (call.op for call in proxy.mutations())
    assert set(writes) == set(UPDATES) and last == "UpdateTable"
    assert not list(tool.home.glob(".local/state/add-gsi/*.json"))

    db.put("orders", order(21))
    assert tool.run(*command).json["derive"]["written"] == 1


def test_it_needs_consent(db, tool, proxy):
    db.create("orders", 3)
    tool.run("apply", "orders", "--derive", "owner=C#{customer}", code=4)
    assert not proxy.mutations()


def test_where_selects_and_one_number_keeps_its_type(db, tool):
    db.create("orders", 9)
    rules = ("--derive", "rank={created}", "--where", "status=OPEN", "--where", "pk=order#*")
    tool.run("apply", "orders", "--gsi", "by-rank=rank", *rules, "--yes")
    db.assert_holds("orders", [order(n, rank=None if n % 3 else order(n)["created"]) for n in range(9)])
    assert {"AttributeName": "rank", "AttributeType": "N"} in db.describe("orders")["AttributeDefinitions"]


@pytest.mark.parametrize("odd", ["a.b[0] #x :y '?", 'a" REMOVE "created', "back\\slash"])
def test_names_and_values_stay_out_of_expressions(either_way, odd):
    item = order(1, **{odd: {"S": "v, REMOVE pk"}})
    either_way.db.create("orders", [item])
    either_way.tool.run("apply", "orders", "--derive", f"SET size={{{odd}}}!", "--yes")
    either_way.db.assert_holds("orders", [{**item, "SET size": {"S": "v, REMOVE pk!"}}])


def test_updates_go_in_batches(dynalite):
    theirs = [order(100, owner={"S": "theirs"}), order(101, customer=None, owner={"S": "stale"})]
    dynalite.db.create("orders", [*map(order, range(100)), *theirs, order(102, owner={"NULL": True})])
    assert dynalite.tool.run(*DERIVE, "--overwrite", env=AS_AWS).json["derive"]["written"] == 103
    expected = [owned(order(n)) for n in (*range(101), 102)]
    dynalite.db.assert_holds("orders", [*expected, order(101, customer=None)])
    alone, batches = update_requests(dynalite)
    assert alone == 1 and batches < 20  # the null goes alone


def statements_answer(response):
    return lambda call, forward: faults.answer({"Responses": [response] * len(call.statements)})(
        call, forward
    )


@pytest.mark.parametrize(
    ("fault", "env", "most_batches"),
    [
        (faults.denied, AS_AWS, 9),
        (statements_answer({}), {}, 1),
        (statements_answer({"Error": {"Code": "ConditionalCheckFailed"}}), AS_AWS, 200),
        (statements_answer({"Error": {"Code": "ValidationError"}}), AS_AWS, 200),
    ],
    ids=["denied", "an emulator ignores conditions", "no condition holds", "not understood"],
)
def test_where_statements_fail_each_item_gets_an_update_item(dynalite, fault, env, most_batches):
    dynalite.db.create("orders", 200)
    dynalite.proxy.on(BATCH, fault)
    run = dynalite.tool.run(*DERIVE, env=env)
    dynalite.db.assert_holds("orders", [owned(order(n)) for n in range(200)])
    alone, batches = update_requests(dynalite)
    assert alone == 200 and 1 <= batches <= most_batches
    assert ("dynamodb:PartiQLUpdate" in run.err) == (fault is faults.denied)


def test_a_table_that_throttles_gets_lone_updates_whose_answers_say_why(dynalite):
    dynalite.db.create("orders", 100)
    refused = []

    def throttle(call, forward):
        refused.extend(call.statements)
        return statements_answer({"Error": {"Code": "ThrottlingError"}})(call, forward)

    dynalite.proxy.on(BATCH, throttle, nth=1)
    dynalite.tool.run(*DERIVE, env=AS_AWS)
    dynalite.db.assert_holds("orders", [owned(order(n)) for n in range(100)])
    assert update_requests(dynalite)[0] >= len(refused) > 0


@pytest.mark.parametrize("kind", ["bare-moto", "bare-dynalite"])
def test_plain_emulators_are_filled_too(new_world, kind):
    world = new_world(kind)
    world.db.create("orders", 40)
    world.tool.run(*DERIVE)
    world.db.assert_holds("orders", [owned(order(n)) for n in range(40)])


def test_only_overwrite_replaces_or_removes_and_the_index_is_added_anyway(db, tool):
    theirs = [order(1, owner={"S": "theirs"}), order(2, customer=None, owner={"S": "stale"})]
    db.create("orders", [order(0), *theirs])
    report = tool.run(*DERIVE, "--gsi", "by-owner=owner", code=3).json
    assert named(report, "derive_different") == [1, 2] and "by-owner" in db.indexes("orders")
    db.assert_holds("orders", [owned(order(0)), *theirs])
    tool.run(*DERIVE, "--overwrite")
    db.assert_holds("orders", [owned(order(0)), owned(order(1)), order(2, customer=None)])


def test_races_lose_no_update_and_revive_no_item(either_way):
    db = either_way.db
    db.create("orders", 5)
    moved, noted = order(1, customer={"S": "moved"}), order(2, note={"S": "new"})
    races = {
        0: lambda call: db.delete("orders", key(0)),
        1: lambda call: db.put("orders", moved),
        2: lambda call: db.put("orders", noted),
        3: lambda call: db.put("orders", order(3, customer=None)),
    }

    def race_first(call):
        for number in range(5):
            if updates(number)(call) and number in races:
                races.pop(number)(call)

    either_way.proxy.on(UPDATES, faults.before(race_first))
    either_way.tool.run(*DERIVE)
    assert not races
    db.assert_holds("orders", [owned(moved), owned(noted), order(3, customer=None), owned(order(4))])


def test_an_application_that_does_not_write_the_value_yet(either_way):
    db = either_way.db
    db.create("orders", 5)
    either_way.proxy.on(UPDATES, faults.after(lambda call: db.put("orders", order(2))), when=updates(2))
    report = either_way.tool.run(*DERIVE, code=3).json
    assert named(report, "derive_missing") == [2] and report["state"] == "different"


def test_beside_a_writer_and_through_faults(dynalite):
    db, tool = dynalite.db, dynalite.tool
    db.create("orders", 150)
    dynalite.proxy.on(("Scan", *UPDATES), faults.at_random(seed=5, chance=0.05))
    with Writer(db, 150, pause_seconds=0.002) as writer:
        tool.run(*DERIVE, code=(0, 3))
    tool.run(*DERIVE)
    db.assert_holds("orders", map(owned, writer.items))


def test_an_item_that_the_table_refuses_is_named_and_the_rest_go_on(dynalite):
    dynalite.db.create("orders", 5)
    refusal = faults.error("ValidationException", "Item size to update has exceeded the maximum allowed size")
    dynalite.proxy.on(UPDATES, refusal, when=updates(3))
    report = dynalite.tool.run(*DERIVE, code=3).json
    assert named(report, "derive_rejected") == named(report, "derive_missing") == [3]
    assert report["derive"]["written"] == 4


@pytest.mark.parametrize("stop", ["kill", "interrupt"])
def test_a_stopped_derive_continues_and_runs_only_once_at_a_time(dynalite, stop):
    db, tool = dynalite.db, dynalite.tool
    db.create("orders", 200)
    run, hold = start_and_hold(dynalite, DERIVE, BATCH, nth=6)
    tool.run(*DERIVE, code=4)
    if stop == "kill":
        kill_held(dynalite, run, hold)
    else:
        run.signal(signal.SIGINT)
        hold.release()
        run.wait(130)
    tool.run(*DERIVE)
    db.assert_holds("orders", [owned(order(n)) for n in range(200)])
    assert dynalite.proxy.capacity.items_written["orders"] == 200


def test_a_checkpoint_is_not_used_for_a_table_that_was_made_anew(dynalite):
    db, tool = dynalite.db, dynalite.tool
    db.create("orders", 100)
    run, hold = start_and_hold(dynalite, DERIVE, BATCH, nth=3)
    run.signal(signal.SIGTERM)
    hold.release()
    run.wait((143, 0))
    db.drop("orders")
    db.create("orders", 100)
    assert tool.run(*DERIVE).json["derive"]["written"] == 100


def test_a_rebuild_derives_in_the_copies_only(db, tool, proxy):
    db.create("orders", 10)
    tool.run(*DERIVE, "--key", "owner,sk", "--offline")
    db.assert_holds("orders_v2", [owned(order(n)) for n in range(10)])
    assert not proxy.item_writes("orders")


def test_a_rebuild_rejects_an_item_whose_value_differs_until_overwrite_is_given(db, tool):
    items = [order(1), order(2, owner={"S": "mine"})]
    command = (*DERIVE, "--lsi", "by-owner=owner:S", "--offline", "--check-items", "none")
    db.create("orders", items)
    run = tool.run(*command, code=3)
    assert "order#00002" in run.out and "--overwrite" in run.text
    db.assert_holds("orders_v2", [owned(order(1))])
    assert tool.run(*command, "--overwrite").json["state"] == "done"
    db.assert_holds("orders_v2", [owned(order(1)), owned(order(2))])
    db.assert_holds("orders", items)


def test_a_fallback_after_the_derive_ends_with_a_verified_table(dynalite):
    dynalite.db.create("orders", 10)
    report = dynalite.tool.run(*DERIVE, "--gsi", "by-owner=owner", "--offline").json
    assert (report["strategy"], report["state"]) == ("rebuild", "done")
    dynalite.db.assert_holds("orders_v2", [owned(order(n)) for n in range(10)])
    assert dynalite.tool.run(*DERIVE, "--gsi", "by-owner=owner").json["state"] == "done"


@pytest.mark.parametrize("gsis", [[], [index("by-owner", "owner:S")]], ids=["no index", "live index"])
def test_a_misspelt_input_does_not_wipe_the_attribute(db, tool, proxy, gsis):
    db.create("orders", [owned(order(n)) for n in range(5)], gsis=gsis)
    command = (
        "apply",
        "orders",
        "--derive",
        "a={status}",
        "--derive",
        "owner=C#{custmer}",
        "--overwrite",
        "--yes",
    )
    report = tool.run(*command, "--json", code=4).json
    assert 'did you mean "customer"' in report["error"]["message"] and not proxy.mutations()
    assert ("empty_index" in [each["code"] for each in report["findings"]]) == bool(gsis)
    tool.run(*command, "--allow-empty-index")
    assert "owner" not in db.get("orders", key(0))


@pytest.mark.parametrize("name", ["new", "old"])
def test_no_drop_follows_a_failed_derive(db, tool, name):
    db.create("orders", [order(0), order(1, owner={"S": "theirs"})], gsis=[index("old", "status:S")])
    before = db.indexes("orders")["old"]["KeySchema"]
    command = (*DERIVE, "--gsi", f"{name}=owner", "--drop-gsi", "old")
    tool.run(*command, code=3)
    assert set(db.indexes("orders")) == {"old", name} and db.indexes("orders")["old"]["KeySchema"] == before
    tool.run(*command, "--overwrite")
    assert list(db.indexes("orders")) == [name]


def test_an_index_that_would_refuse_the_values_has_to_be_dropped_first(db, tool, proxy):
    db.create("orders", [order(0, owner={"N": "1"})], gsis=[index("old", "owner:N")])
    command = (*DERIVE, "--gsi", "new=owner:S", "--drop-gsi", "old", "--overwrite", "--check-items", "none")
    assert "Drop it first" in tool.run(*command, code=4).json["error"]["message"]
    assert not proxy.mutations()
    tool.run("apply", "orders", "--drop-gsi", "old", "--yes")
    assert tool.run(*command).json["indexes"][0]["indexed"] == 1


@pytest.mark.parametrize("checks", ["sample", "none"])
def test_a_check_for_drift_reads_past_the_sample(db, tool, proxy, checks):
    """The pages are made up, to hold more items than any sample."""

    def page(call, forward):
        numbers = range(call.json.get("Segment", 0), 25000, call.json.get("TotalSegments", 1))
        start = int(call.json.get("ExclusiveStartKey", {"sk": {"N": -1}})["sk"]["N"])
        numbers = [n for n in numbers if n > start][: call.json["Limit"]]
        items = [owned({**key(n), "customer": {"S": "c"}}) for n in numbers]
        cursor = {"LastEvaluatedKey": key(numbers[-1])} if items else {}
        return faults.answer({"Items": items, "Count": len(items), **cursor})(call, forward)

    db.create("orders")
    proxy.on("Scan", page)
    report = tool.run("plan", *DERIVE[1:], "--check", "--check-items", checks).json
    assert report["state"] == "up_to_date"


@pytest.mark.parametrize("writes", [False, True], ids=["first pass", "final pass"])
def test_a_check_that_has_stood_still_is_made_afresh(dynalite, writes):
    db, tool, proxy = dynalite.db, dynalite.tool, dynalite.proxy

    def is_of_the_last_pass(call):
        has_begun = any(tool.home.glob(".local/state/add-gsi/lock"))
        return has_begun and "Select" not in call.json and bool(proxy.item_writes("orders")) == writes

    def hold_after_some(call):
        if is_of_the_last_pass(call):
            pages.append(call)
        return len(pages) > 8

    pages = []
    db.create("orders", [order(0) if writes else owned(order(0)), *(owned(order(n)) for n in range(1, 100))])
    proxy.capacity.page_items = 2
    run, hold = start_and_hold(dynalite, DERIVE, "Scan", nth=1, when=hold_after_some)
    wait_until(lambda: all(call.reply for call in pages[:8]))
    run.signal(signal.SIGTERM)
    run.wait(143)
    proxy.clear()
    hold.discard()
    proxy.clock.advance(3600)
    db.put("orders", *map(order, range(100)))
    result = tool.run(*DERIVE, code=None)
    assert result.json["derive"]["missing"] == sum("owner" not in item for item in db.items("orders")) > 0
