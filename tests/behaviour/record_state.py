"""Stops a release's binary at every stage of each kind of run, and saves the world for test_saved_state.py.

    ADD_GSI=/path/to/add-gsi python tests/behaviour/record_state.py [NAME...]

It writes saved/VERSION/NAME.json. The first word of a name tells the tests how that run must end. Each scene
returns the commands that continue it.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from support import BINARY, emulators, faults, index, key, order, snapshot, wait_until
from support.proxy.call import BATCH_WRITES, ITEM_WRITES
from support.scenes import (
    ABORT,
    COPY,
    CUTOVER,
    LIVE,
    OFFLINE,
    SYNC,
    edited,
    kill_held,
    rebuild_until_in_sync,
    side_by_side,
    start_and_hold,
    terminate_held,
)
from support.world import World

ITEMS, EARLY_ITEMS = 10, 7
IN_FILE, IN_TABLE = ("--state", "state.json"), ("--state", "dynamodb:jobs")
NEW_KEY = ("apply", "orders", "--key", "id:S", "--derive", "id={customer}/{sk}", "--yes", "--json")
DERIVE = ("apply", "orders", "--gsi", "by-owner=owner:S", "--derive", "owner=C#{customer}", "--yes", "--json")
VERIFY = ("verify", "orders", "copy", "--json")
PROVISIONED = {"capacity": (100, 7), "gsis": [index("by-status", "status:S")]}


def kill_after(world, command, op, table):
    kill_held(world, *start_and_hold(world, command, op, nth=1, applied=True, table=table))


def stop_before(world, command, op, table, **narrowing):
    terminate_held(*start_and_hold(world, command, op, nth=1, table=table, **narrowing))
    world.proxy.clear()


def stop_midway(world, command, target, phase="copy"):
    """SIGTERM once the early items are written. In this phase, pages of later ones never arrive."""
    hold, passed = faults.Hold(), set()

    def hold_late_pages(call, forward):
        reply = forward(call)
        numbers = {item["sk"]["N"] for item in reply.json["Items"]}
        if any(int(number) >= EARLY_ITEMS for number in numbers):
            return hold(call, lambda call: reply)
        passed.update(numbers)
        return reply

    def written():
        calls = [call for call in world.proxy.item_writes(target) if call.reply]
        items = [item for call in calls for item in call.items or call.updated]
        return passed and passed <= {item["sk"]["N"] for item in items}

    def in_phase(call):
        return f"{phase} ..." in world.tool.runs[-1].err.splitlines()

    world.proxy.capacity.page_items = 1
    world.proxy.on("Scan", hold_late_pages, table="orders", when=in_phase)
    run = world.tool.start(*command)
    hold.wait(run)
    wait_until(written, "the early items to be written")
    terminate_held(run, hold)


def stop_at_time_limit(world, command, target):
    """The source has been read to its end, and the target in part."""
    world.proxy.capacity.page_items = 2
    hold = faults.Hold()
    world.proxy.on("Scan", hold, table=target, when=lambda call: "ExclusiveStartKey" in call.json)
    world.tool.run(*command, "--time-limit", "20s", code=75)
    hold.discard()
    return [(*command, "--time-limit", "10m")]


def let_a_day_pass(world, table):
    world.proxy.streams.split(table)  # no shard stays open that long
    world.proxy.streams.trim(table)


def killed(world, command, op, table):
    world.db.create("orders", ITEMS)
    kill_after(world, command, op, table)
    return [command]


def copying(world, command, options=(), **table):
    world.db.create("orders", ITEMS, **table)
    stop_midway(world, (*command, *options), "orders_v2")
    return [command]


def verifying(world, command):
    world.db.create("orders", ITEMS)
    stop_before(world, command, "Scan", "orders_v2", when=lambda call: world.proxy.item_writes("orders_v2"))
    return [command]


def comparing(world, command):
    world.db.create("orders", ITEMS)
    return stop_at_time_limit(world, command, "orders_v2")


def in_sync(world, command=LIVE, options=(), **table):
    """After a sync, so with positions in closed and open shards."""
    rebuild_until_in_sync(world, ITEMS, (*command, *options), **table)
    world.db.put("orders", edited(8))
    world.proxy.streams.split("orders")
    world.db.put("orders", edited(9))
    world.tool.run(*SYNC, *options)
    return [(*command, *options)]


def adopted(world):
    world.db.create("orders_v2", lsis=[index("by-time", "pk:S,created:N")])
    return in_sync(world)


def with_journal(world):
    """Only the journal tells that the last write to the target was add-gsi's."""
    in_sync(world)
    world.db.put("orders", edited(6))
    kill_after(world, SYNC, ITEM_WRITES, "orders_v2")
    return [LIVE]


def with_gap(world):
    in_sync(world)
    world.db.put("orders", edited(6))
    world.db.delete("orders", key(7))
    let_a_day_pass(world, "orders")
    stop_before(world, SYNC, "Scan", "orders")
    return [LIVE]


def with_gap_in_the_watch(world):
    in_sync(world)
    world.db.put("orders_v2", edited(6))
    world.db.put("orders_v2", order(6))
    let_a_day_pass(world, "orders_v2")
    stop_before(world, SYNC, "Scan", "orders")
    return [SYNC]


def refused(world, table, item, code):
    in_sync(world)
    world.db.put(table, item)
    world.tool.run(*SYNC, code=code)
    return [SYNC]


def stream_off(world):
    in_sync(world)
    kill_after(world, CUTOVER, "UpdateTable", "orders")
    return [CUTOVER]


def denied(world, command, op):
    in_sync(world)
    world.proxy.on(op, faults.denied, table="orders_v2")
    world.tool.run(*command, code=1)
    return [command]


def target_deleted(world):
    in_sync(world)
    kill_after(world, ABORT, "DeleteTable", "orders_v2")
    return [ABORT]


def live_done(world):
    in_sync(world)
    world.tool.run(*CUTOVER)
    return [CUTOVER, LIVE]


def offline_done(world):
    world.db.create("orders", ITEMS)
    world.tool.run(*OFFLINE)
    return [OFFLINE]


def handing_over(world):
    world.db.create("orders", ITEMS, DeletionProtectionEnabled=True)
    stop_before(world, OFFLINE, "UpdateTable", "orders_v2")
    return [OFFLINE]


def differed(world):
    world.db.create("orders", ITEMS)
    late = faults.before(lambda call: world.db.put("orders", edited(int(call.items[0]["sk"]["N"]))))
    world.proxy.on(BATCH_WRITES, late, table="orders_v2", nth=1)
    world.tool.run(*OFFLINE, code=3)
    return [OFFLINE]


def sharded(world, command, target):
    """The first share is finished, the second was stopped at work, and the third has not begun."""
    world.db.create("orders", ITEMS)
    if target == "copy":
        world.db.create("copy")
    shares = [(*command, "--shard", f"{number}/3") for number in range(3)]
    world.tool.run(*shares[0])
    stop_before(world, shares[1], ITEM_WRITES, target)
    return [*shares[1:], command]


def copy(world, command, held=(), options=(), **target):
    world.db.create("orders", ITEMS)
    world.db.create("copy", held, **target)
    stop_midway(world, (*command, *options), "copy")
    return [command]


def verify(world, command):
    world.db.create("orders", ITEMS)
    world.db.create("copy", ITEMS)
    return stop_at_time_limit(world, command, "copy")


def derive(world, command):
    world.db.create("orders", ITEMS)
    stop_midway(world, command, "orders", "derive")
    return [command]


def plan(world, command):
    world.db.create("orders", ITEMS)
    world.tool.run("plan", *(word for word in command[1:] if word != "--yes"), "--out", "plan.json")
    return [("apply", "--plan", "plan.json", "--yes", "--json")]


LOAD = {"options": ("--load-wcu", "900"), **PROVISIONED}
SCENES = {
    "live-creating-stream": partial(killed, command=LIVE, op="UpdateTable", table="orders"),
    "live-creating-target": partial(killed, command=LIVE, op="CreateTable", table="orders_v2"),
    "live-copying": partial(copying, command=LIVE),
    "live-copying-killed": partial(killed, command=LIVE, op=BATCH_WRITES, table="orders_v2"),
    "live-copying-in-file": partial(copying, command=(*LIVE, *IN_FILE)),
    "live-copying-load-wcu": partial(copying, command=LIVE, **LOAD),
    "live-copying-sharded": partial(sharded, command=LIVE, target="orders_v2"),
    "live-copying-new-key": partial(copying, command=NEW_KEY),
    "live-verifying": partial(verifying, command=LIVE),
    "live-verifying-comparison": partial(comparing, command=LIVE),
    "live-in-sync": in_sync,
    "live-in-sync-in-file": partial(in_sync, options=IN_FILE),
    "live-in-sync-owners-stream": partial(in_sync, stream="NEW_IMAGE"),
    "live-in-sync-new-key": partial(in_sync, command=NEW_KEY),
    "live-in-sync-adopted": adopted,
    "live-in-sync-journal": with_journal,
    "live-in-sync-gap": with_gap,
    "live-planned": partial(plan, command=LIVE),
    "unwatched-in-sync": with_gap_in_the_watch,
    "foreign-in-sync": partial(refused, table="orders_v2", item=order(900), code=4),
    "rejected-in-sync": partial(refused, table="orders", item=order(700, created={"S": "yesterday"}), code=3),
    "unproved-stream-off": stream_off,
    "proved-cutting-over": partial(denied, command=CUTOVER, op="UpdateTable"),
    "proved-offline-cutting-over": handing_over,
    "done-live": live_done,
    "done-offline": offline_done,
    "aborting-target-stands": partial(denied, command=ABORT, op="DeleteTable"),
    "aborting-target-deleted": target_deleted,
    "offline-creating": partial(killed, command=OFFLINE, op="CreateTable", table="orders_v2"),
    "offline-copying": partial(copying, command=OFFLINE),
    "offline-copying-in-file": partial(copying, command=(*OFFLINE, *IN_FILE)),
    "offline-copying-sharded": partial(sharded, command=OFFLINE, target="orders_v2"),
    "offline-verifying": partial(verifying, command=OFFLINE),
    "offline-verifying-comparison": partial(comparing, command=OFFLINE),
    "offline-differed": differed,
    "copy-empty": partial(copy, command=COPY),
    "copy-empty-in-table": partial(copy, command=(*COPY, *IN_TABLE)),
    "copy-used": partial(copy, command=COPY, held=[order(900)]),
    "copy-used-in-table": partial(copy, command=(*COPY, *IN_TABLE), held=[order(900)]),
    "copy-load-wcu": partial(copy, command=COPY, **LOAD),
    "copy-sharded": partial(sharded, command=(*COPY, *IN_TABLE), target="copy"),
    "verify": partial(verify, command=VERIFY),
    "verify-in-table": partial(verify, command=(*VERIFY, *IN_TABLE)),
    "derive": partial(derive, command=DERIVE),
    "derive-in-table": partial(derive, command=(*DERIVE, *IN_TABLE)),
    "derive-sharded": partial(sharded, command=(*DERIVE, *IN_TABLE), target="orders"),
    "derive-planned": partial(plan, command=DERIVE),
}


def record(world, name):
    commands = SCENES[name](world)
    folder = Path(__file__).with_name("saved") / world.tool.run("--version").out.split()[1]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(
        snapshot.dumps({"commands": commands, **snapshot.save(world)}) + "\n"
    )


if __name__ == "__main__":
    emulators.forget_own_identity()
    with tempfile.TemporaryDirectory() as scratch, emulators.moto(Path(scratch)) as moto:
        print(f"Recording {BINARY}")
        side_by_side(
            lambda: World("moto", moto, Path(tempfile.mkdtemp(dir=scratch))),
            sys.argv[1:] or SCENES,
            record,
            width=4,
        )
