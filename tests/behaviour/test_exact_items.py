"""Items pass through untouched, however awkward, and a change to any of them is seen."""

import pytest
from support import key, order
from support.scenes import COPY, CUTOVER, LIVE, OFFLINE, differences, rebuild_until_in_sync


def nested(levels, leaf):
    for level in range(levels - 1):
        leaf = {"L": [leaf]} if level % 2 else {"M": {"inner": leaf}}
    return leaf


# Pairs of values that differ as little as they can.
NEAR_TWINS = [
    ({"N": "1234567890123456789012345678901234567.8"}, {"N": "1234567890123456789012345678901234567.9"}),
    ({"N": "-" + "9" * 38 + "0" * 88}, {"N": "-" + "9" * 38 + "0" * 87}),
    ({"N": "0." + "0" * 129 + "1"}, {"N": "0"}),
    ({"NS": ["9007199254740993", "0.1"]}, {"NS": ["9007199254740992", "0.1"]}),
    (nested(8, {"B": bytes(range(256))}), nested(8, {"B": bytes(range(255))})),
    (nested(5, {"BS": [b"\0", b"\0\0"]}), nested(5, {"BS": [b"\0"]})),
    ({"S": ""}, {"B": b""}),
    ({"L": []}, {"M": {}}),
    ({"NULL": True}, {"BOOL": False}),
    ({"S": "before\0after"}, {"S": "before\0later"}),
    ({"M": {"a\0b": {"N": "1"}, "a\0c": {"N": "2"}}}, {"M": {"a\0b": {"N": "2"}, "a\0c": {"N": "1"}}}),
    (
        {"S": 'quote " slash \\ / tab \t \x7f \u2028 é 😀'},
        {"S": 'quote " slash \\ / tab \t \x7f \u2028 é 😁'},
    ),
    ({"S": '"}},{"pk":{"S":"x"}}],"LastEvaluatedKey":{'}, {"S": '"}}'}),
    ({"SS": ["ab", "c"]}, {"SS": ["a", "bc"]}),
    ({"L": [{"S": "a"}, {"S": "b"}]}, {"L": [{"S": "b"}, {"S": "a"}]}),
    (nested(32, {"S": "bottom"}), nested(32, {"S": "Bottom"})),
    ({"S": "x" * 400_000}, {"S": "x" * 399_999 + "y"}),
    ({"S": "\x01" * 300_000}, {"S": "\x01" * 299_999}),
]
AWKWARD = [order(number, value=value) for number, (value, _) in enumerate(NEAR_TWINS)] + [
    order(100, pk={"S": 'a "key"\0\n\\ 😀'}, sk={"N": "1" * 38}),
    order(101, pk={"S": "p" * 2048}, sk={"N": "-0.5"}),
    {**key(102), "a.b[0] #c :d": {"S": "odd name"}, "Items": {"L": []}, "名前": {"S": "値"}},
    key(103),
]


@pytest.fixture(params=["moto", "dynalite"])
def world(request, new_world):
    return new_world(request.param)


def test_copy(world):
    world.db.create("orders", AWKWARD)
    world.db.create("copy")
    world.proxy.capacity.unprocessed = 0.3
    world.tool.run(*COPY, "--verify", "none")
    world.db.assert_holds("copy", AWKWARD)


def test_rebuild(world):
    items = [
        item for item in AWKWARD if len(item.get("value", {}).get("S", "")) < 200_000
    ]  # an LSI doubles them
    world.db.create("orders", items)
    assert world.tool.run(*OFFLINE).json["verification"]["target_items"] == len(items)
    world.db.assert_holds("orders_v2", items)


def test_live_changes(aws):
    rebuild_until_in_sync(aws, 3, command=(*LIVE, "--project", "by-time=keys-only"))
    aws.db.put("orders", *AWKWARD)
    aws.tool.run(*CUTOVER)
    aws.db.assert_holds("orders_v2", AWKWARD)


def test_the_smallest_differences_are_seen_and_repaired(world):
    world.db.create("orders", AWKWARD)
    world.db.create("copy", AWKWARD)
    world.db.put("copy", *(order(number, value=twin) for number, (_, twin) in enumerate(NEAR_TWINS)))
    report = world.tool.run("verify", "orders", "copy", "--json", code=3).json
    assert differences(report) == (0, 0, len(NEAR_TWINS))
    world.tool.run("verify", "orders", "copy", "--repair", "--overwrite", "--yes")
    world.db.assert_holds("copy", AWKWARD)


@pytest.mark.parametrize("type_", ["B", "N"])
def test_other_key_types_page_and_compare(dynalite, type_):
    items = [
        {"id": {"B": bytes([0, n, 255])} if type_ == "B" else {"N": f"{10**37 + n}"}} for n in range(200)
    ]
    dynalite.db.create("orders", items, keys=f"id:{type_}")
    dynalite.db.create("copy", keys=f"id:{type_}")
    dynalite.proxy.capacity.page_items = 3
    dynalite.tool.run(*COPY)
    dynalite.db.assert_holds("copy", items)
