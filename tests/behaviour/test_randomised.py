"""Live rebuilds under a writer, faults, a turbulent stream and kills, judged by what the writer remembers.

ADD_GSI_SEEDS is how many seeds to run, ADD_GSI_FIRST_SEED the first, and ADD_GSI_SEEDS_AT_ONCE how many run
side by side. A seed fixes the choices, though not how threads and processes interleave.
"""

import os
import random
import signal

from support import faults, wait_until
from support.scenes import CUTOVER, LIVE, SYNC, side_by_side
from support.writer import Writer

FIRST = int(os.environ.get("ADD_GSI_FIRST_SEED", 1))
SEEDS = range(FIRST, FIRST + int(os.environ.get("ADD_GSI_SEEDS", 6)))
AT_ONCE = int(os.environ.get("ADD_GSI_SEEDS_AT_ONCE", 16))
REKEY = ("apply", "orders", "--key", "status:S,created:N", "--yes", "--json")


def stop_somewhere(world, command, choose):
    """Runs the command on a new machine, and stops it some requests after it has got to work."""

    def requests():
        return sum(call.table in ("orders", "orders_v2") for call in world.proxy.select())

    point, stop = (
        requests() + choose.randrange(5, 70),
        choose.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]),
    )
    world.tool.new_machine()
    run = world.tool.start(*command)
    wait_until(lambda: requests() >= point or not run.running)
    run.signal(stop)
    run.wait((0, 128 + stop, -stop))


def let_a_day_pass(streams):
    streams.split("orders")  # no shard stays open that long
    streams.trim("orders")


def migrate(world, seed):
    db, tool, proxy = world.db, world.tool, world.proxy
    choose = random.Random(seed)
    rekey = choose.random() < 0.25
    view = choose.choice([None, None, "NEW_AND_OLD_IMAGES", "OLD_IMAGE" if rekey else "KEYS_ONLY"])
    apply, items = REKEY if rekey else LIVE, choose.randrange(20, 100)
    db.create("orders", items, stream=view)
    proxy.streams.turbulent(seed)
    proxy.capacity.unprocessed, proxy.capacity.page_items = 0.1, choose.randrange(5, 30)
    proxy.on(None, faults.at_random(seed, choose.choice([0.02, 0.05, 0.1])))

    with Writer(db, items, seed, pause_seconds=0.2) as writer:
        for _ in range(choose.randrange(3)):
            stop_somewhere(world, apply, choose)
        if db.stream("orders") and choose.random() < 0.3:
            let_a_day_pass(proxy.streams)
        tool.run(*apply)
        for _ in range(choose.randrange(2)):
            stop_somewhere(world, (*SYNC, "--follow"), choose)
    for _ in range(choose.randrange(20)):
        writer.write()
    if choose.random() < 0.2:
        let_a_day_pass(proxy.streams)
    if choose.random() < 0.5:
        stop_somewhere(world, CUTOVER, choose)
    assert tool.run(*CUTOVER).json["state"] == "done"

    db.assert_holds("orders", writer.items)
    db.assert_holds("orders_v2", writer.items)
    assert db.stream("orders") == db.stream("orders_v2") == view


def test_no_write_is_lost(new_world):
    side_by_side(new_world, SEEDS, migrate, width=AT_ONCE)
    print(f"seeds {SEEDS.start} to {SEEDS.stop - 1} passed")
