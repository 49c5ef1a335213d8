"""Groups, paths, functions and removals: as flags, in a file and in a saved plan, on either route."""

import shlex
import zlib

import pytest
from support import faults, index, key, order
from support.scenes import CUTOVER, REVERT, SWITCH, SYNC, finding, named_keys

FLAGS = (
    *("--derive", "city={address.city|upper}", "--where", "pk=order#*"),
    *("--when", "status=OPEN", "--derive", "g=O#{customer|left:4}#{pk|bucket:4}#{sk|pad:3}"),
    *("--when", "status=PAID", "--derive", "g=P#{lines[1]}", "--remove", "lines"),
)
FILE = """
Derive: {city: "{address.city|upper}"}
Where: {pk: "order#*"}
Groups:
  - When: {status: OPEN}
    Derive: {g: "O#{customer|left:4}#{pk|bucket:4}#{sk|pad:3}"}
  - When: {status: PAID}
    Derive: {g: "P#{lines[1]}"}
    Remove: [lines]
"""
APPLY = ("apply", "orders", "--yes", "--json")
PLAN = ("plan", "orders", "--json")
VERIFY = ("verify", "orders", "orders_v2", "--state", "dynamodb:add-gsi-state", "--json")


def nested(number, city="Köln"):
    return order(number, address={"M": {"city": {"S": city}}}, lines={"L": [{"NULL": True}, {"N": "1.50"}]})


def derived(number, city="Köln", upper="KöLN"):
    item = {**nested(number, city), "city": {"S": upper}}
    if item["status"]["S"] == "OPEN":
        item["g"] = {"S": f"O#cust#{zlib.crc32(item['pk']['S'].encode()) % 4}#{number:03}"}
    if item["status"]["S"] == "PAID":
        item["g"] = {"S": "P#1.5"}
        del item["lines"]
    return item


def codes(report):
    return {each["code"] for each in report.get("findings", [])}


@pytest.fixture(params=["flags", "file", "saved plan", "suggested command"])
def command(request, tool):
    """command(*route) gives an apply of the same rules, stated in one of four ways."""

    def make(*route):
        tool.write("rules.yaml", FILE)
        if request.param == "saved plan":
            tool.run(*PLAN, *FLAGS, *route, "--out", "plan.json")
            return ("apply", "--plan", "plan.json", "--yes", "--json")
        if request.param == "suggested command":
            return (*shlex.split(tool.run(*PLAN, *FLAGS, *route).json["next"])[1:], "--yes", "--json")
        return (*APPLY, *route, *(FLAGS if request.param == "flags" else ("-f", "rules.yaml")))

    return make


def test_in_place(db, tool, command):
    db.create("orders", [*map(nested, range(9))])
    assert tool.run(*command("--gsi", "by-g=g")).json["derive"]["written"] == 9
    db.assert_holds("orders", [*map(derived, range(9))])
    assert tool.run(*APPLY, *FLAGS, "--overwrite").json["derive"]["written"] == 0


def test_a_live_rebuild_keeps_the_rules_in_its_state(fenced, db, tool, command):
    db.create("orders", [*map(nested, range(9))])
    assert tool.run(*command("--lsi", "by-g=g")).json["state"] == "in_sync"
    tool.new_machine()
    db.put("orders", nested(9), nested(1, "Bonn"))
    db.delete("orders", key(0))
    tool.run(*SYNC)
    assert tool.run(*VERIFY).json["state"] == "verified"
    db.put("orders", nested(10))
    tool.run(*SWITCH)
    db.assert_holds("orders_v2", [derived(1, "Bonn", "BONN"), *map(derived, range(2, 11))])
    db.assert_holds("orders", [nested(1, "Bonn"), *map(nested, range(2, 11))])
    assert 'removed or replaced "lines"' in tool.run(*REVERT, code=4).err


def test_a_race_on_a_path_or_a_condition_gives_no_wrong_key(db, tool, proxy):
    db.create("orders", [*map(nested, range(3))])
    sent = {**nested(1), "status": {"S": "SENT"}}
    races = {0: nested(0, "Bonn"), 1: sent}

    def race(call):
        for number in [n for n in races if any(key(n).items() <= each.items() for each in call.updated)]:
            db.put("orders", races.pop(number))

    proxy.on(("UpdateItem", "BatchExecuteStatement"), faults.before(race))
    tool.run(*APPLY, *FLAGS)
    assert not races
    db.assert_holds("orders", [derived(0, "Bonn", "BONN"), {**sent, "city": {"S": "KöLN"}}, derived(2)])


def test_updates_that_read_a_path_go_in_batches_and_lose_no_race(db, tool, proxy):
    db.create("orders", [*map(nested, range(30))])
    moved = {}

    def race(call):
        if len(call.updated) > 1 and not moved:
            number = int(call.updated[0]["sk"]["N"])
            moved[number] = "Bonn"
            db.put("orders", nested(number, "Bonn"))

    def filled(number):
        city = moved.get(number, "Köln")
        return {**nested(number, city), "g": {"S": f"{city}#1.5"}, "h": {"S": city[0]}}

    proxy.on("BatchExecuteStatement", faults.before(race))
    tool.run(*APPLY, "--derive", "g={address.city}#{lines[1]}", "--derive", "h={address.city|left:1}")
    assert moved
    db.assert_holds("orders", [*map(filled, range(30))])
    for each in (each for call in proxy.calls for each in call.statements):
        assert {("address", "city"), ("lines", 1), "address.city", "g", "h"} <= set(each.conditions)


def test_a_map_that_is_removed_is_guarded_as_a_whole(db, tool, proxy):
    db.create("orders", [*map(nested, range(30))])
    tool.run(*APPLY, "--derive", "g={address.city}", "--remove", "address")
    assert proxy.count("UpdateItem", "orders") == 30 and not proxy.count("BatchExecuteStatement")


def test_an_item_that_wins_every_race_is_named(db, tool, proxy):
    db.create("orders", [nested(2)])
    move = faults.before(lambda call: call.updated and db.put("orders", nested(2, str(len(proxy.calls)))))
    proxy.on(("UpdateItem", "BatchExecuteStatement"), move)
    run = tool.run(*APPLY, *FLAGS, code=3)
    assert named_keys(run.json, "derive_missing") == [key(2)] and "In every pass" in run.err


def test_groups_that_disagree_are_refused(db, tool, proxy):
    db.create("orders", 9)
    rules = ("--when", "status=OPEN", "--derive", "g=A", "--when", "customer=customer#3", "--derive")
    assert named_keys(tool.run(*APPLY, *rules, "g=B", "--allow-invalid", code=4).json, "derive_conflict") == [
        key(3)
    ]
    assert not proxy.mutations()
    assert "derive_conflict" in codes(tool.run(*APPLY, *rules, "g=B", "--check-items", "none", code=3).json)
    assert [item["sk"]["N"] for item in db.items("orders") if "g" in item].count("3") == 0
    tool.run(*APPLY, *rules, "g=A")


@pytest.mark.parametrize("route", [(), ("--strategy", "rebuild")], ids=["in place", "rebuild"])
def test_a_value_that_a_function_cannot_take_is_named_and_gets_no_key(db, tool, route):
    unfit = [order(1, n={"N": "-7"}), order(2, n={"N": "1000"}), order(3, n={"S": "private"})]
    db.create("orders", [order(0, n={"N": "7"}), *unfit])
    command = (*APPLY, *route, "--derive", "g={n|pad:3}", "--remove", "n")
    run = tool.run(*command, code=4)
    assert finding(run.json, "derive_unfit")["count"] == 3 and "private" not in run.text
    report = tool.run(*command, "--check-items", "none", code=3).json
    assert len(named_keys(report, "rejected" if route else "derive_unfit")) == 3
    db.assert_holds("orders_v2" if route else "orders", [order(0, g={"S": "007"}), *([] if route else unfit)])


@pytest.mark.parametrize("route", [(), ("--strategy", "rebuild")], ids=["in place", "rebuild"])
def test_a_value_is_not_removed_where_its_rule_gives_nothing(db, tool, route):
    lone = order(1, first={"S": "private"})
    db.create("orders", [order(0, first={"S": "A"}, last={"S": "B"}), lone])
    command = (*APPLY, *route, "--derive", "g={first} {last}", "--remove", "first", "--remove", "last")
    run = tool.run(*command, code=4)
    assert named_keys(run.json, "derive_unfit") == [key(1)]
    assert "first: --remove would lose it" in run.text and "private" not in run.text
    tool.run(*command, "--check-items", "none", code=3)
    db.assert_holds(
        "orders_v2" if route else "orders", [order(0, g={"S": "A B"}), *([] if route else [lone])]
    )


def test_a_misspelt_rename_is_refused_although_some_items_have_the_new_name(db, tool):
    items = [order(0, stage={"S": "OPEN"}), order(1, n={"N": "-1"}), order(2, n={"N": "1"})]
    db.create("orders", items)
    for more in ((), ("--derive", "g={n|pad:3}", "--allow-invalid")):
        report = tool.run(*APPLY, "--derive", "stage={statu}", "--remove", "status", *more, code=4).json
        assert 'did you mean "status"' in finding(report, "derive_erases")["message"]
    db.assert_holds("orders", items)


def test_a_finished_rename_does_not_hold_up_another_removal(db, tool):
    db.create("orders", [order(0, new={"S": "x"}, junk={"S": "y"})])
    tool.run(*APPLY, "--derive", "new={old}", "--remove", "old", "--remove", "junk")
    db.assert_holds("orders", [order(0, new={"S": "x"})])


def test_the_removal_of_a_path_is_explained(db, tool):
    db.create("orders", [nested(0)])
    assert "top-level" in finding(tool.run(*PLAN, "--remove", "address.city").json, "derive_idle")["message"]


def test_catch_up_names_an_unfit_value_and_cutover_waits_for_it(db, tool):
    db.create("orders", [order(0, n={"S": "07"})])
    assert tool.run(*APPLY, "--derive", "n={n|number}", "--strategy", "rebuild").json["state"] == "in_sync"
    db.put("orders", order(0, n={"S": "seven"}))
    assert named_keys(tool.run(*CUTOVER, code=3).json, "rejected") == [key(0)]
    db.put("orders", order(0, n={"S": "8.0"}))
    tool.run(*CUTOVER)
    db.assert_holds("orders_v2", [order(0, n={"N": "8"})])


def test_in_place_cannot_replace_an_input(db, tool):
    db.create("orders", 1)
    run = tool.run(*APPLY, "--derive", "created={created|string}", "--strategy", "in-place", code=2)
    assert "both derived and read" in run.err


@pytest.mark.parametrize(
    ("change", "name", "value"),
    [
        (("--derive", "sk={sk|string}"), "sk", "{}"),
        (("--key", "pk,id", "--derive", "id=N#{sk|pad:4}", "--remove", "sk"), "id", "N#{:04}"),
    ],
    ids=["another type", "another name"],
)
def test_a_rebuild_changes_the_primary_key_itself(fenced, db, tool, change, name, value):
    def moved(number, **more):
        return order(number, **{"sk": None, name: {"S": value.format(number)}}, **more)

    db.create("orders", 6, gsis=[index("by-status", "status:S")])
    tool.run(*APPLY, *change)
    db.delete("orders", key(0))
    db.put("orders", order(1, note={"S": "edited"}), order(6))
    tool.run(*SYNC)
    tool.run(*VERIFY)
    tool.run(*SWITCH)
    db.assert_holds("orders_v2", [moved(1, note={"S": "edited"}), *map(moved, range(2, 7))])


def test_the_plan_warns_of_a_number_that_sorts_as_text(db, tool):
    db.create("orders", 3)

    def warns(keys, template):
        return "number_sorts_as_text" in codes(
            tool.run(*PLAN, "--gsi", f"new={keys}", "--derive", f"g={template}").json
        )

    assert warns("status,g", "T#{created}") and warns("status,g", "{created|string}")
    assert not any(
        [warns("status,g", "T#{created|pad:12}"), warns("status,g", "{created}"), warns("g", "T#{created}")]
    )


def test_the_plan_warns_of_a_rule_that_changes_when_items_expire(db, tool):
    db.create("orders", [order(0, expires={"N": "4000000000"})])
    db.enable_ttl("orders")

    def warning(*rules):
        return finding(tool.run(*PLAN, *rules).json, "derive_changes_ttl")["message"]

    assert "will delete" in warning("--derive", "expires={created}")
    assert "no longer expire" in warning("--derive", "ttl={expires}", "--remove", "expires")
    assert "no longer expire" in warning("--derive", "expires={expires|string}", "--strategy", "rebuild")
    assert "derive_changes_ttl" not in codes(tool.run(*PLAN, "--derive", "g={expires}").json)


def test_a_misspelt_function_is_named(db, tool):
    db.create("orders", 3)
    assert '"lowr" is not a function' in tool.run(*APPLY, "--derive", "g={status|lowr}", code=2).err


def test_a_preview_shows_values_and_the_heaviest_keys(db, tool):
    db.create("orders", [*map(nested, range(12))])
    command = ("plan", "orders", "--gsi", "by-g=g", *FLAGS)
    assert "KöLN" not in tool.run(*command).text
    assert "P#1.5" in tool.run(*command, "--preview", "3").out
    preview = tool.run(*command, "--preview", "3", "--json").json["preview"]
    wanted = [derived(int(each["key"]["sk"]["N"])) for each in preview["items"]]
    assert {item["status"]["S"] for item in wanted} == {"OPEN", "PAID", "SENT"}
    for shown, item in zip(preview["items"], wanted, strict=True):
        assert shown["values"] == {name: item.get(name) for name in shown["values"]} != {}
    assert preview["heaviest"][0]["keys"][0] == {"key": {"g": {"S": "P#1.5"}}, "items": 4, "share": 0.5}


def test_an_existing_index_that_the_rules_fill_is_judged_like_a_new_one(db, tool):
    db.create("orders", 120, gsis=[index("by-g", "g:S"), index("by-status", "status:S")])
    report = tool.run(*PLAN, "--derive", "g=ALL", "--preview", "1").json
    assert "by-g is skewed: 100%" in finding(report, "skewed_key")["message"]
    assert [(each["index"], each["keys"][0]["items"]) for each in report["preview"]["heaviest"]] == [
        ("by-g", 120)
    ]


@pytest.mark.parametrize(("units", "skewed"), [(2000, False), (4000, True)])
def test_skew_is_judged_by_the_write_rate(db, tool, units, skewed):
    db.create("orders", 120, capacity=(1000, units))
    assert ("skewed_key" in codes(tool.run(*PLAN, "--gsi", "new=status").json)) == skewed
